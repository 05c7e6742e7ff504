//! The names under which a library exports native methods.

use std::fmt::Write;

use derny_classfile::text;

fn mangle(name: &str) -> String {
    let mut mangled = String::with_capacity(name.len() + 8);
    for unit in text::name_to_utf16(name) {
        match u8::try_from(unit) {
            Ok(letter) if letter.is_ascii_alphanumeric() => mangled.push(letter.into()),
            Ok(b'/') => mangled.push('_'),
            Ok(b'_') => mangled.push_str("_1"),
            Ok(b';') => mangled.push_str("_2"),
            Ok(b'[') => mangled.push_str("_3"),
            _ => _ = write!(mangled, "_0{unit:04x}"),
        }
    }
    mangled
}

/// The short name, then the long one, which tells overloads apart.
pub fn symbol_names(class: &str, method: &str, descriptor: &str) -> [String; 2] {
    let short = format!("Java_{}_{}", mangle(class), mangle(method));
    let parameters = descriptor.rsplit_once(')').map_or("", |(parameters, _)| &parameters[1..]);
    let long = format!("{short}__{}", mangle(parameters));
    [short, long]
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_what_c_cannot_spell() {
        let [short, long] = super::symbol_names("p/A$B", "é_f", "([Ljava/lang/String;I)V");
        assert_eq!(short, "Java_p_A_00024B__000e9_1f");
        assert_eq!(long, format!("{short}___3Ljava_lang_String_2I"));
    }
}
