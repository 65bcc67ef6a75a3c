//! What the words in phases, condition types and reasons mean. They come from operators' API types.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// It works.
    Working,
    /// A step is done, which does not say that the whole works.
    StepDone,
    /// An operation is running.
    Busy,
    /// It does not work, with no error to show for it.
    Idle,
    Trouble,
}

/// A name or a phrase as lower-case words, so that `UpdateFailed`, `UPDATE_FAILED` and `update failed` are the same.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let mut words = Vec::new();
        for run in text.split(|c: char| !c.is_ascii_alphabetic()).filter(|run| !run.is_empty()) {
            let is_upper = |index: usize| run.as_bytes().get(index).map(u8::is_ascii_uppercase);
            let mut start = 0;
            for index in 1..run.len() {
                // The second case ends an acronym, as in TLSError.
                let is_boundary = is_upper(index - 1) == Some(false) || is_upper(index + 1) == Some(false);
                if is_upper(index) == Some(true) && is_boundary {
                    words.push(run[start..index].to_ascii_lowercase());
                    start = index;
                }
            }
            words.push(run[start..].to_ascii_lowercase());
        }
        Self(words)
    }

    pub fn has_any(&self, wanted: &[&str]) -> bool {
        self.0.iter().any(|word| wanted.contains(&word.as_str()))
    }

    pub fn ends_with_any(&self, wanted: &[&str]) -> bool {
        self.0.last().is_some_and(|word| wanted.contains(&word.as_str()))
    }

    /// Whether all the words, run together, are one of these.
    pub fn is_any(&self, wanted: &[&str]) -> bool {
        wanted.contains(&self.0.concat().as_str())
    }

    /// Whether it reads as an activity, such as `Rebalancing`.
    pub fn sounds_busy(&self) -> bool {
        self.0.iter().any(|word| word.ends_with("ing"))
    }

    /// Whether it is the name of an activity and no more, as `Updating`, `ScalingUp` and `UpgradeInProgress` are.
    pub fn names_activity(&self) -> bool {
        self.0.last().is_some_and(|word| word.ends_with("ing"))
            || self.ends_with_any(&["progress", "up", "down", "out", "in", "restart", "update", "nodes", "volumes"])
    }

    /// The worst meaning among the words.
    pub fn meaning(&self) -> Option<Meaning> {
        let mut found = Vec::new();
        let mut is_negated = false;
        let mut words = self.0.iter().peekable();
        while let Some(word) = words.next() {
            // Two words can mean what neither does, as in ScalingDown and InProgress.
            let pair = words.peek().and_then(|next| meaning_of(&format!("{word}{next}")));
            if pair.is_some() {
                words.next();
            }
            match (pair.or_else(|| meaning_of(word)), is_negated) {
                (Some(meaning), false) => found.push(meaning),
                (Some(Meaning::Working | Meaning::StepDone), true) => found.push(Meaning::Idle),
                // NoErrors and NotPaused do not say that it works.
                _ => {}
            }
            is_negated |= matches!(word.as_str(), "not" | "no" | "non" | "without" | "never");
        }
        let worst_first = [Meaning::Trouble, Meaning::Idle, Meaning::Busy, Meaning::Working, Meaning::StepDone];
        worst_first.into_iter().find(|meaning| found.contains(meaning))
    }
}

#[rustfmt::skip]
fn meaning_of(word: &str) -> Option<Meaning> {
    Some(match word {
        "ready" | "available" | "healthy" | "running" | "active" | "online" | "operational" | "green" | "ok" | "okay"
        | "serving" | "succeeded" | "succeed" | "success" | "successful" | "successfully" | "complete" | "completed"
        | "deployed" | "established" | "connected" | "bound" | "programmed" | "reconciled" | "synced" | "synchronized"
        | "insync" | "uptodate" | "provisioned" | "reachable" | "stable" | "accepted" | "admitted" => Meaning::Working,

        "created" | "initialized" | "initialised" | "installed" | "applied" | "configured" | "valid" | "validated"
        | "resolved" | "released" | "scheduled" | "started" | "updated" | "finished" | "done" | "promoted"
        | "approved" => Meaning::StepDone,

        "progressing" | "inprogress" | "reconciling" | "updating" | "upgrading" | "scaledown" | "creating" | "provisioning"
        | "initializing" | "initialising" | "init" | "installing" | "deploying" | "starting" | "restarting"
        | "scaling" | "scalingdown" | "shuttingdown" | "resizing" | "expanding" | "migrating" | "applying" | "configuring"
        | "reconfiguring" | "modifying" | "rolling" | "rollingout" | "restoring" | "recovering" | "resuming"
        | "promoting" | "replacing" | "processing" | "preparing" | "bootstrap" | "bootstrapping" | "settingup"
        | "switchover" | "failover" | "failingover" | "rebooting" | "stopping" | "suspending" | "terminating"
        | "deleting" | "decommissioning" | "finalizing" | "finalising" | "issuing" | "syncing" => Meaning::Busy,

        "pending" | "waiting" | "unknown" | "paused" | "suspended" | "stopped" | "halted" | "hibernated"
        | "hibernating" | "inactive" | "offline" | "terminated" | "deleted" | "cancelled" | "canceled" | "unready"
        | "outofsync" | "outdated" | "incomplete" | "inconclusive" | "partial" | "partially" | "missing" | "notfound"
        | "scaleddown" | "shutdown" | "disconnected" | "yellow" | "warn" | "warning" | "blocked" => Meaning::Idle,

        "fail" | "failed" | "failing" | "failure" | "failures" | "error" | "errors" | "errored" | "err" | "fatal"
        | "degraded" | "unhealthy" | "unavailable" | "unreachable" | "unrecoverable" | "unschedulable" | "unable"
        | "cannot" | "invalid" | "misconfigured" | "abnormal" | "aborted" | "stalled" | "stuck" | "terminal"
        | "broken" | "crash" | "crashed" | "backoff" | "retry" | "retrying" | "red" | "critical" | "down" | "lost"
        | "timeout" | "timedout" | "exceeded" | "expired" | "denied" | "rejected" | "refused" | "forbidden"
        | "unauthorized" | "insufficient" | "conflict" | "conflicted" | "exception" | "rolledback"
        | "unsupported" | "unsuccessful" => Meaning::Trouble,

        _ => return None,
    })
}
