//! HotSpot's options that Derny does not act on. `hotspot_flags.txt` says of each `-XX:` flag whether it only tunes
//! HotSpot, so that scripts which have it can run, or why it is refused.
//! A flag that Derny has is looked up first, so implementing one needs no change here.

use super::sizes::parse_size;
use super::xx_flags::Setting;

const TABLE: &str = include_str!("hotspot_flags.txt");

/// The ignored options that do not start with `-XX:`.
const OPTIONS: &str = "-server -client -d64 -native -debug -checksource -cs -noasyncgc -Xdebug -Xincgc -Xnoagent -Xprof
    -Xshare:auto -Xshare:on -Xshare:off";
const OPTION_PREFIXES: &[&str] = &["-Xmn", "-Xmaxf", "-Xminf", "--illegal-access="];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Ignored,
    /// With the reason why it has no effect.
    Warned(&'static str),
    Refused(&'static str),
}

pub struct HotSpotFlag {
    /// As the table has it.
    form: &'static str,
    fate: Fate,
}

impl HotSpotFlag {
    pub fn name(&self) -> &'static str {
        let form = self.form.trim_start_matches(['+', '-']);
        form.split_once('=').map_or(form, |(name, _)| name)
    }

    /// Fails if the setting does not suit the flag's type.
    pub fn fate_of(&self, setting: Setting<'_>) -> Result<Fate, String> {
        let asks_for_nothing = match self.form.split_once('=') {
            None => self.form.starts_with(if setting.switch(self.name())? { '-' } else { '+' }),
            Some((name, "N")) => match setting.value(name)? {
                text if parse_size(text.strip_prefix('-').unwrap_or(text)).is_ok() => parse_size(text) == Ok(0),
                text => text.parse::<f64>().map_err(|_| "expected a number")? == 0.0,
            },
            Some((name, _)) => setting.value(name)?.is_empty(),
        };
        Ok(if asks_for_nothing { Fate::Ignored } else { self.fate })
    }
}

pub fn all() -> impl Iterator<Item = HotSpotFlag> {
    TABLE.split("\n[").skip(1).filter_map(|section| section.split_once("]\n")).flat_map(|(heading, body)| {
        let fate = match heading.split_once(": ") {
            Some(("warned", reason)) => Fate::Warned(reason),
            Some((_, reason)) => Fate::Refused(reason),
            None => Fate::Ignored,
        };
        let lines = body.lines().filter(|line| !line.starts_with('#'));
        lines.flat_map(str::split_ascii_whitespace).map(move |form| HotSpotFlag { form, fate })
    })
}

/// Whether this is an ignored option that does not start with `-XX:`.
pub fn is_ignored_option(option: &str) -> bool {
    OPTIONS.split_ascii_whitespace().any(|known| known == option)
        || OPTION_PREFIXES.iter().any(|prefix| option.starts_with(prefix))
}
