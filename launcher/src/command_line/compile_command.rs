//! The values of `-XX:CompileCommand` and `-XX:ValueClasses`.

use derny_vm::options::{Directive, MethodPattern, Tier};

const VALID_FORMS: &str = "the forms are exclude,PATTERN  compileonly,PATTERN  dontinline,PATTERN  inline,PATTERN  \
    printir,PATTERN  print,PATTERN  show,PATTERN  tier,PATTERN,N (N from 0 to 4) and quiet, \
    where PATTERN is pkg.Class::method or pkg/Class.method, and either name may start or end with *";

/// `None` for `quiet`: Derny never echoes its commands. The error lists the valid forms.
pub fn parse(text: &str) -> Result<Option<(Directive, MethodPattern)>, &'static str> {
    let (directive, pattern) = match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        ["quiet"] => return Ok(None),
        ["exclude", pattern] => (Directive::Exclude, pattern),
        ["compileonly", pattern] => (Directive::CompileOnly, pattern),
        ["printir", pattern] => (Directive::PrintIr, pattern),
        ["dontinline", pattern] => (Directive::DontInline, pattern),
        ["inline", pattern] => (Directive::Inline, pattern),
        ["print", pattern] => (Directive::Print, pattern),
        ["show", pattern] => (Directive::Show, pattern),
        ["tier", pattern, level] => (Directive::Hold(tier_at_level(level).ok_or(VALID_FORMS)?), pattern),
        _ => return Err(VALID_FORMS),
    };
    Ok(Some((directive, method_pattern(pattern).ok_or(VALID_FORMS)?)))
}

/// The tier that stands for one of HotSpot's compilation levels.
pub fn tier_at_level(level: &str) -> Option<Tier> {
    match level {
        "0" => Some(Tier::Interpreter),
        "1" | "2" | "3" => Some(Tier::Baseline),
        "4" => Some(Tier::Optimized),
        _ => None,
    }
}

/// The value of `-XX:ValueClasses`: names of classes, each as a pattern for all its methods.
pub fn class_patterns(list: &str) -> Result<Vec<MethodPattern>, &'static str> {
    let patterns = list.split(',').map(|class| method_pattern(&format!("{}::*", class.trim())));
    patterns
        .collect::<Option<_>>()
        .ok_or("write names such as pkg.Class with commas between; each may start or end with *")
}

fn method_pattern(text: &str) -> Option<MethodPattern> {
    let (class, method) = match text.split_once("::") {
        Some((class, method)) => (class.replace('.', "/"), method),
        None => text.split_once('.').map(|(class, method)| (class.to_owned(), method))?,
    };
    let is_name = |name: &str| !name.is_empty() && !name.trim_matches('*').contains(['*', '.', ':', '(', ';', ' ']);
    (is_name(&class) && is_name(method) && !method.contains('/')).then(|| MethodPattern::new(class, method))
}
