//! Draws estimates as SVG: square panels, three in a row, which share their horizontal axis and their series.

use std::fmt::Write;

use html_escape::{encode_quoted_attribute, encode_text};

use super::percent;
use super::statistics::Estimate;

/// In pixels. A panel is a square with room for its labels around it.
const SIDE: f64 = 270.0;
const PANEL_WIDTH: f64 = 350.0;
const LEFT: f64 = 55.0;
const TOP: f64 = 64.0;
const BOTTOM: f64 = TOP + SIDE;
const ROW_HEIGHT: f64 = SIDE + 80.0;
const PANELS_IN_ROW: usize = 3;
/// These stay apart for readers with a colour vision deficiency.
const COLORS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const STYLE: &str = "text { font: 12px system-ui, sans-serif; fill: #566275; text-anchor: middle } \
    .title { font-size: 14px; font-weight: 600; fill: #1c2430 } .value { text-anchor: end } \
    .key { text-anchor: start; fill: #1c2430 } .grid { stroke: #e4e8ee } \
    .guide { stroke: #566275; stroke-dasharray: 5 4 } polyline, .interval { fill: none; stroke: currentColor; \
    stroke-width: 1.5 } circle { fill: currentColor }";

/// Maps values to the range from 0 to 1.
#[derive(Clone)]
pub struct Axis {
    start: f64,
    /// It is logarithmic from this far above its start and linear below, so that it has a place for zero.
    knee: f64,
    end: f64,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Keeps the labels that do not run into each other.
    fn with_ticks(mut self, ticks: impl Iterator<Item = (f64, String)>) -> Self {
        for (value, label) in ticks {
            let room = |last: &str| (0.11_f64).max((last.chars().count() + label.chars().count()) as f64 * 3.5 / SIDE);
            if self.ticks.last().is_none_or(|(last, text)| self.place(value) - self.place(*last) > room(text)) {
                self.ticks.push((value, label));
            }
        }
        self
    }

    pub fn of_rates(rates: &[f64]) -> Self {
        let knee = rates.iter().copied().filter(|&rate| rate > 0.0).fold(1.0, f64::min) / 2.0;
        Self { start: 0.0, knee, end: 1.3, ticks: Vec::new() }
            .with_ticks(rates.iter().map(|&rate| (rate, percent(rate))))
    }

    /// The names stand for 0, 1 and so on.
    pub fn of_names(names: &[String]) -> Self {
        let ticks = names.iter().enumerate().map(|(index, name)| (index as f64, name.clone()));
        Self { start: -0.5, knee: 1e9, end: names.len() as f64 - 0.5, ticks: Vec::new() }.with_ticks(ticks)
    }

    /// Linear, with round ticks that take in zero and both bounds.
    pub fn linear(least: f64, largest: f64, label: fn(f64) -> String) -> Self {
        let (least, largest) =
            if least == 0.0 && largest == 0.0 { (0.0, 1.0) } else { (least.min(0.0), largest.max(0.0)) };
        let rough = largest / 6.0 - least / 6.0;
        let steps = [1.0, 2.0, 5.0, 10.0].map(|digit| digit * 10_f64.powf(rough.log10().floor()));
        let step = steps.into_iter().find(|&step| step >= rough).unwrap_or(rough);
        let [first, last] =
            [(least / step).floor(), (largest / step).ceil()].map(|index| index.clamp(-8.0, 8.0) as i32);
        let ticks = (first..=last).map(|index| f64::from(index) * step).map(|tick| (tick, label(tick))).collect();
        let (start, length) = (f64::from(first) * step, 1.04 * f64::from(last - first) * step);
        Self { start, knee: 1e6 * length, end: start + length, ticks }
    }

    fn place(&self, value: f64) -> f64 {
        let distance = |value: f64| ((value - self.start).max(0.0) / self.knee).ln_1p();
        (distance(value) / distance(self.end)).clamp(0.0, 1.0)
    }
}

pub struct Point {
    pub x: f64,
    /// What a pointer over it shows, before the mean.
    pub name: String,
    pub estimate: Estimate,
}

pub struct Panel {
    pub title: String,
    pub values: Axis,
    /// For each of the chart's series.
    pub points: Vec<Vec<Point>>,
    /// A dashed line to compare with: its values at 0 and at 1, and its name.
    pub guide: Option<(f64, f64, &'static str)>,
}

pub struct Chart {
    pub description: String,
    pub x_title: String,
    pub x: Axis,
    /// One without a name is left out of the legend.
    pub series: Vec<String>,
    pub panels: Vec<Panel>,
}

fn color(series: usize) -> &'static str {
    COLORS[series % COLORS.len()]
}

impl Chart {
    pub fn svg(&self) -> String {
        let (width, mut legend, mut x, mut top) = (PANELS_IN_ROW as f64 * PANEL_WIDTH, String::new(), LEFT, 0.0);
        for (index, name) in self.series.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let length = 40.0 + 7.0 * name.chars().count() as f64;
            if x > LEFT && x + length > width {
                (x, top) = (LEFT, top + 20.0);
            }
            _ = writeln!(legend, "<circle cx='{x}' cy='{}' r='4' color='{}'/>", top + 16.0, color(index));
            _ = writeln!(legend, "<text class='key' x='{}' y='{}'>{}</text>", x + 10.0, top + 20.0, encode_text(name));
            x += length;
        }
        let height = top + BOTTOM + 50.0 + ROW_HEIGHT * (self.panels.len().saturating_sub(1) / PANELS_IN_ROW) as f64;
        let mut out = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' viewBox='0 0 {width} {height}' \
             role='img' aria-label='{}'>\n<style>{STYLE}</style>\n<rect width='100%' height='100%' fill='#fff'/>\n{legend}",
            encode_quoted_attribute(&self.description)
        );
        for (index, panel) in self.panels.iter().enumerate() {
            let (column, row) = ((index % PANELS_IN_ROW) as f64, (index / PANELS_IN_ROW) as f64);
            let (x, y) = (LEFT + column * PANEL_WIDTH, top + row * ROW_HEIGHT);
            _ = writeln!(out, "<g class='panel' transform='translate({x} {y})'>");
            panel.write_frame(&mut out, self);
            (0..panel.points.len()).for_each(|series| panel.write_series(&mut out, &self.x, series));
            out.push_str("</g>\n");
        }
        out + "</svg>\n"
    }
}

impl Panel {
    fn y(&self, value: f64) -> f64 {
        BOTTOM - SIDE * self.values.place(value)
    }

    fn write_frame(&self, out: &mut String, chart: &Chart) {
        let middle = SIDE / 2.0;
        _ = writeln!(out, "<text class='title' x='{middle}' y='{}'>{}</text>", TOP - 14.0, encode_text(&self.title));
        _ = writeln!(out, "<text x='{middle}' y='{}'>{}</text>", BOTTOM + 38.0, encode_text(&chart.x_title));
        for (value, label) in &chart.x.ticks {
            let x = SIDE * chart.x.place(*value);
            _ = writeln!(out, "<path class='grid' d='M{x:.1} {TOP}V{BOTTOM}'/>");
            _ = writeln!(out, "<text x='{x:.1}' y='{}'>{}</text>", BOTTOM + 18.0, encode_text(label));
        }
        for (value, label) in &self.values.ticks {
            let y = self.y(*value);
            _ = writeln!(out, "<path class='grid' d='M0 {y:.1}H{SIDE}'/>");
            _ = writeln!(out, "<text class='value' x='-8' y='{:.1}'>{label}</text>", y + 4.0);
        }
        if let Some((first, last, name)) = self.guide {
            let (x, from, to) = (SIDE * chart.x.place(1.0), self.y(first), self.y(last));
            _ = writeln!(out, "<path class='guide' d='M0 {from:.1}L{x:.1} {to:.1}'/>");
            _ = writeln!(out, "<path class='guide' d='M8 {}h22'/>", TOP + 28.0);
            _ = writeln!(out, "<text class='key' x='36' y='{}'>{name}</text>", TOP + 32.0);
        }
    }

    fn write_series(&self, out: &mut String, axis: &Axis, series: usize) {
        let points = self.points[series].iter().map(|point| (SIDE * axis.place(point.x), point));
        let corners = points.clone().map(|(x, point)| format!("{x:.1},{:.1} ", self.y(point.estimate.mean)));
        _ = writeln!(
            out,
            "<g color='{}'><polyline points='{}'/>",
            color(series),
            String::from_iter(corners).trim_end()
        );
        for (x, Point { name, estimate: Estimate { mean, interval }, .. }) in points {
            if let Some((low, high)) = interval.map(|(low, high)| (self.y(low), self.y(high))) {
                _ = writeln!(out, "<path class='interval' d='M{x:.1} {low:.1}h4h-8h4V{high:.1}h4h-8'/>");
            }
            let tip = format!("{}: {mean:.4}", encode_text(name));
            _ = writeln!(out, "<circle cx='{x:.1}' cy='{:.1}' r='3.5'><title>{tip}</title></circle>", self.y(*mean));
        }
        out.push_str("</g>\n");
    }
}
