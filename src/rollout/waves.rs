//! The sizes of a rollout's waves.

use std::str::FromStr;

use crate::model::Diagnostic;

/// The sizes of the first waves of a rollout.
#[derive(Clone)]
pub struct Waves(Vec<WaveSize>);

#[derive(Clone, Copy)]
enum WaveSize {
    Instances(usize),
    Percent(usize),
}

impl Waves {
    /// The size of every wave for so many instances, the last one included. A resumed trial stands
    /// in for the first.
    pub fn sizes(&self, instances: usize, is_resumed: bool) -> Vec<usize> {
        let mut left = instances;
        let first = self.0.iter().skip(is_resumed.into()).map(|size| match size {
            WaveSize::Instances(count) => *count,
            WaveSize::Percent(percent) => (instances * percent).div_ceil(100),
        });
        let sizes = first.chain([instances]).map(|size| {
            let size = size.min(left);
            left -= size;
            size
        });
        sizes.filter(|size| *size > 0).collect()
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
