//! `-XX:PrintAssemblyOptions`.

use std::fmt::Write;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
}

/// Declares each switch once: its field, name, default and help text.
macro_rules! switches {
    ($($field:ident: $name:literal = $default:literal, $help:literal;)*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct AssemblyOptions {
            $(pub $field: bool,)*
            pub syntax: Syntax,
            /// [`Self::help_text`] is to be printed.
            pub help: bool,
        }

        impl Default for AssemblyOptions {
            fn default() -> Self {
                Self { $($field: $default,)* syntax: Syntax::Att, help: false }
            }
        }

        impl AssemblyOptions {
            const SWITCH_NAMES: &[&str] = &[$($name,)*];

            fn switch(&mut self, name: &str) -> Option<&mut bool> {
                match name {
                    $($name => Some(&mut self.$field),)*
                    _ => None,
                }
            }

            fn switches(&self) -> Vec<(&'static str, &'static str, bool)> {
                vec![$(($name, $help, self.$field),)*]
            }
        }
    };
}

switches! {
    show_pc: "show-pc" = true, "printing current pc";
    show_offset: "show-offset" = false, "printing current offset";
    show_bytes: "show-bytes" = false, "printing instruction bytes";
    show_data_hex: "show-data-hex" = true, "formatting data as hex";
    show_data_int: "show-data-int" = false, "formatting data as int";
    show_data_float: "show-data-float" = false, "formatting data as float";
    show_structs: "show-structs" = true, "compiler data structures";
    show_comment: "show-comment" = true, "instruction comments";
    show_block_comment: "show-block-comment" = true, "block comments";
    align_instr: "align-instr" = true, "instruction alignment";
    show_source: "show-source" = false, "Java source lines";
    stable: "stable" = false, "output that can be diffed";
    hex: "hex" = false, "hex dump for disassembly";
}

/// The names that take no value, with their help texts.
const WORDS: [(&str, &str); 4] = [
    ("att", "AT&T syntax"),
    ("intel", "Intel syntax"),
    ("minimal", "start without comments, data structures and alignment"),
    ("help", "print this table"),
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("unknown assembly option '{0}'; the options are {names}", names = all_names())]
    UnknownName(String),
    #[error("the assembly option {name} is 'on' or 'off', not '{value}'")]
    BadValue { name: String, value: String },
    #[error("the assembly option {0} takes no value")]
    UnexpectedValue(String),
}

fn all_names() -> String {
    [AssemblyOptions::SWITCH_NAMES, &WORDS.map(|word| word.0)].concat().join(", ")
}

impl AssemblyOptions {
    /// Reads a list such as `intel,show-bytes,show-comment=off`. Join repeated flags with commas first.
    pub fn parse(list: &str) -> Result<Self, OptionError> {
        let items = list.split([',', ' ']).filter(|item| !item.is_empty());
        let items = items.map(|item| item.strip_prefix("hsdis-").unwrap_or(item));
        let mut defaults = Self::default();
        if items.clone().any(|item| item == "minimal") {
            defaults = Self {
                show_structs: false,
                show_comment: false,
                show_block_comment: false,
                align_instr: false,
                ..defaults
            };
        }
        let mut options = defaults.clone();
        for item in items {
            let (name, value) = item.split_once('=').map_or((item, None), |(name, value)| (name, Some(value)));
            let name = match name {
                "print-pc" => "show-pc",
                "print-bytes" => "show-bytes",
                name => name,
            };
            if let (Some(switch), Some(default)) = (options.switch(name), defaults.switch(name)) {
                *switch = match value {
                    None => !*default,
                    Some("on") => true,
                    Some("off") => false,
                    Some(value) => return Err(OptionError::BadValue { name: name.into(), value: value.into() }),
                };
                continue;
            }
            match name {
                "att" => options.syntax = Syntax::Att,
                "intel" => options.syntax = Syntax::Intel,
                "help" => options.help = true,
                // The last two tested HotSpot's plug-in.
                "minimal" | "print-raw" | "print-raw-xml" => {}
                _ => return Err(OptionError::UnknownName(name.into())),
            }
            if value.is_some() {
                return Err(OptionError::UnexpectedValue(name.into()));
            }
        }
        Ok(options)
    }

    /// The table that `help` prints, with the present state of each switch.
    pub fn help_text(&self) -> String {
        let mut text = String::from("PrintAssemblyOptions help:\n");
        for (name, help, is_on) in self.switches() {
            let state = if is_on { "ON" } else { "OFF" };
            _ = writeln!(text, "  {name:<18} toggle {:<27} currently {state}", format!("{help},"));
        }
        for (name, help) in WORDS {
            _ = writeln!(text, "  {name:<18} {help}");
        }
        text + "A name alone toggles the default; NAME=on and NAME=off set it.\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_toggles_the_default_wherever_minimal_stands() {
        let options = AssemblyOptions::parse("show-comment,hsdis-print-bytes,show-pc=on,print-raw").unwrap();
        assert_eq!(options, AssemblyOptions { show_comment: false, show_bytes: true, ..AssemblyOptions::default() });
        let options = AssemblyOptions::parse("show-comment,minimal").unwrap();
        assert!(options.show_comment && !options.show_structs);
        assert!(options.help_text().contains("  show-pc            toggle printing current pc,        currently ON\n"));
    }

    #[test]
    fn mistakes_are_named() {
        let message = |list| AssemblyOptions::parse(list).unwrap_err().to_string();
        assert_eq!(message("hex=yes"), "the assembly option hex is 'on' or 'off', not 'yes'");
        assert_eq!(message("intel=on"), "the assembly option intel takes no value");
        assert!(message("bytes").ends_with("stable, hex, att, intel, minimal, help"));
    }
}
