//! The sizes of a rollout's waves.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::Diagnostic;

/// The sizes of the first waves of a rollout.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Waves(Vec<WaveSize>);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WaveSize {
    Instances(usize),
    Percent(usize),
}

impl Waves {
    /// How many of `total` instances may have been written by the end of the wave that follows
    /// `judged` of them.
    pub fn end_of_wave(&self, judged: usize, total: usize) -> usize {
        let mut end = 0_usize;
        for size in &self.0 {
            end = end.saturating_add(match size {
                WaveSize::Instances(count) => *count,
                WaveSize::Percent(percent) => (total * percent).div_ceil(100),
            });
            if end > judged {
                return end;
            }
        }
        total
    }
}

impl Default for Waves {
    fn default() -> Self {
        Self(vec![WaveSize::Instances(1), WaveSize::Percent(10)])
    }
}

impl FromStr for Waves {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let sizes = text.split(',').map(str::trim).map(|size| match size.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|percent| (1..=100).contains(percent)).map(WaveSize::Percent),
            None => size.parse().ok().filter(|count| *count > 0).map(WaveSize::Instances),
        });
        let sizes = sizes.collect::<Option<_>>();
        sizes.map(Self).ok_or_else(|| Diagnostic::new("expected counts or percentages above zero, such as 1,10%"))
    }
}
