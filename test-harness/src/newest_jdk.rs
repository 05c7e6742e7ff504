//! JDK 25, on which the programs, the command lines and the agents are tried a second time.

use libtest_mimic::{Failed, Trial};

use crate::{jdk, releases};

/// Ends the names of those tests.
pub const NAME: &str = "jdk25";

pub fn run(test: impl FnOnce() -> Result<(), Failed>) -> Result<(), Failed> {
    jdk::with_home(releases::home_of(25)?, test)
}

/// One test on the usual JDK, and one on 25.
pub fn on_both(name: String, test: impl Fn() -> Result<(), Failed> + Clone + Send + 'static) -> [Trial; 2] {
    [Trial::test(&name, test.clone()), Trial::test(format!("{name}::{NAME}"), move || run(test))]
}
