//! Counts the interesting cases, since a check that no history reaches proves nothing.

use std::fmt;

macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Case { $($case),* }
        const CASES: &[Case] = &[$(Case::$case),*];
    };
}

cases! {
    Run, NarrowedRun, ConcurrentRun, Rollback, Rescue, Retry,
    KillBeforeSending, KillAfterSending, KillWhileWatching, LostAnswer, Takeover, Adoption, Veto, HeldInMidRun,
    Canary, Wave, Metadata, Correction, BrokenInstance, Failure, Relapse, LostBrokenInstance,
    WaitForHalt, WaitForBlock, WaitForUnverified, WaitForStage, WaitForBake, WaitForWindow,
    WriteInWindow, WriteAfterBake, WriteByApproval, ClockChange, ExactForecast, FinishWithRetry, FinishWithoutRetry,
}

pub struct Tally([u64; CASES.len()]);

impl Default for Tally {
    fn default() -> Self {
        Self([0; CASES.len()])
    }
}

impl Tally {
    pub fn count(&mut self, case: Case) {
        self.count_if(true, case);
    }

    pub fn count_if(&mut self, is_so: bool, case: Case) {
        self.0[case as usize] += u64::from(is_so);
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += other);
    }

    pub fn unreached(&self) -> impl Iterator<Item = Case> {
        CASES.iter().copied().filter(|case| self.0[*case as usize] == 0)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        CASES.iter().zip(self.0).try_for_each(|(case, count)| writeln!(f, "{count:>10} {case:?}"))
    }
}
