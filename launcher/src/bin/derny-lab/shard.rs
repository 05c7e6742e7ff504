//! `--shard I/N`: one of several jobs that share a sweep or an exploration.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    /// From one.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard.filter(|it| (1..=it.count).contains(&it.index)).ok_or("write I/N with I from 1 to N, as in 2/8")
    }

    /// Its part of the numbers from 1 to `total`, which `flag` has given. It is an error if there are none.
    pub fn numbers(self, total: u32, flag: &str) -> Result<impl ExactSizeIterator<Item = u32> + Clone, String> {
        let all = (self.index - 1..total).step_by(self.count as usize).map(|from_zero| from_zero + 1);
        if all.len() > 0 { Ok(all) } else { Err(format!("{flag} {total} leaves nothing for the shard {self}")) }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
