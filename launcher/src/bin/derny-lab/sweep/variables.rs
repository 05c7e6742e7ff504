//! `--vary`: the names in the Java arguments that take another value in each setting.

use serde::{Deserialize, Serialize};

/// It stands for the trial's seed, without being declared.
const SEED: &str = "seed";
const MOST_SETTINGS: usize = 10_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub values: Vec<String>,
}

/// A name and a value for each variable.
pub type Assignment = Vec<(String, String)>;

impl Variable {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        let (name, values) = text.split_once('=').filter(|it| is_name(it.0)).ok_or("write NAME=VALUE,VALUE...")?;
        let values = Vec::from_iter(values.split(',').map(String::from));
        match values.iter().enumerate().find(|&(index, value)| values[..index].contains(value)) {
            _ if name == SEED => Err("{seed} always stands for the trial's seed; choose another name".into()),
            Some((_, value)) => Err(format!("the value '{value}' is given twice")),
            None => Ok(Self { name: name.into(), values }),
        }
    }
}

pub fn check(variables: &[Variable], arguments: &[String]) -> Result<(), String> {
    for (index, Variable { name, .. }) in variables.iter().enumerate() {
        if variables[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(format!("--vary names {name} twice"));
        }
        if !arguments.iter().any(|argument| argument.contains(&format!("{{{name}}}"))) {
            return Err(format!("--vary {name} has no effect; write {{{name}}} in the arguments after --"));
        }
    }
    let settings = variables.iter().fold(1_usize, |count, variable| count.saturating_mul(variable.values.len()));
    if settings > MOST_SETTINGS {
        Err(format!("--vary gives {settings} settings, and at most {MOST_SETTINGS} can be swept"))
    } else {
        Ok(())
    }
}

/// Every combination, with the first variable changing fastest.
pub fn assignments(variables: &[Variable]) -> Vec<Assignment> {
    variables.iter().fold(vec![Vec::new()], |earlier, Variable { name, values }| {
        let with = |value: &String| {
            Vec::from_iter(earlier.iter().map(|it| [&it[..], &[(name.clone(), value.clone())]].concat()))
        };
        values.iter().flat_map(with).collect()
    })
}

pub fn describe(assignment: &[(String, String)]) -> String {
    Vec::from_iter(assignment.iter().map(|(name, value)| format!("{name}={value}"))).join(" ")
}

/// An argument of which nothing is left is dropped, so that an empty value can switch a flag off.
pub fn fill_in(arguments: &[String], assignment: &Assignment, seed: u64) -> Vec<String> {
    let fill = |argument: &String| {
        let filled =
            assignment.iter().fold(argument.clone(), |text, (name, value)| text.replace(&format!("{{{name}}}"), value));
        (argument.is_empty() || !filled.is_empty()).then(|| filled.replace(&format!("{{{SEED}}}"), &seed.to_string()))
    };
    arguments.iter().filter_map(fill).collect()
}
