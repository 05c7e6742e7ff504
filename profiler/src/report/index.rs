//! `index.html`: the overview, above the table of the compilations that have a page.

use std::io;

use derny_listing::pages::html::{self, escape, page_name};

use super::flame_graph::{COLOURS, flame_graph};
use super::profile::Profile;

const MOST_METHODS: usize = 12;

/// A row with a bar behind it. `content` is markup.
fn bar(percent: f64, content: &str) -> String {
    format!("<li style='--share:{percent:.1}%'><b>{percent:.1}%</b>{content}\n")
}

pub fn index(profile: &Profile) -> io::Result<String> {
    let categories =
        profile.categories().into_iter().map(|(category, count)| bar(profile.percent(count), category.name()));
    let pages = profile.best_pages(|frame| &*frame.name);
    let methods = profile.methods().into_iter().take(MOST_METHODS).map(|row| {
        let name = escape(row.name);
        let link = pages.get(row.name).map(|&id| format!("<a href='{}'>{name}</a>", page_name(id)));
        bar(profile.percent(row.own), link.as_deref().unwrap_or(&name))
    });
    let legend = COLOURS.map(|(kind, [red, green, blue])| {
        format!("<span style='background:rgb({red} {green} {blue})'>{}</span>", kind.name())
    });
    let overview = format!(
        "<div class='overview'><section><h2>Where the time went</h2><ol>\n{}</ol></section>\n\
         <section><h2>Hottest methods, inlined or not</h2><ol>\n{}</ol></section></div>\n\
         <h2>Flame graph</h2><p class='legend'>{} Click a compiled frame to open its code. Ctrl-click any frame to zoom.</p>\n\
         <div id='flames'>{}</div>\n",
        String::from_iter(categories),
        String::from_iter(methods),
        legend.concat(),
        flame_graph(profile)?
    );
    let rows = profile.compilations.iter().map(|compilation| {
        let summary = &compilation.page.summary;
        html::index_row(summary)
            + &String::from_iter(profile.events_of(summary.id).map(|it| html::index_event(summary.id, it)))
    });
    Ok(html::profile_start(&profile.headline(), &overview) + &String::from_iter(rows))
}
