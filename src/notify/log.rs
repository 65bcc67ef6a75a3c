//! What the team has been told, and the messages that are on their way.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{rollouts::Announced, troubles::Trouble};
use crate::{
    model::{FieldPath, InstanceId, Outcome, Row, ServiceName, text},
    rollout::Rollout,
};

/// Each poll of the store reads the log, so the oldest messages make way while the chat is down.
const MOST_UNDELIVERED: usize = 20;
/// After this, the run that took a message is presumed dead.
const CLAIM: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NotificationLog {
    pub(super) rollouts: BTreeMap<ServiceName, Announced>,
    pub(super) troubles: Vec<Trouble>,
    outbox: Vec<Notification>,
    last_number: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Notification {
    number: u64,
    text: String,
    at: Timestamp,
    claimed_until: Option<Timestamp>,
}

/// What a run has come to.
#[derive(Clone, Copy)]
pub struct Findings<'a> {
    pub rollouts: &'a BTreeMap<ServiceName, Rollout>,
    pub outcomes: &'a [&'a Outcome],
    /// The changes that `--max-changes` has left for a person, each with the path at fault.
    pub over_limit: &'a BTreeMap<InstanceId, FieldPath>,
    /// Every row of the portal, if the run has read them all.
    pub all_rows: Option<&'a [Arc<Row>]>,
    /// When the instances were read, which may be long before the run ends.
    pub seen_at: Timestamp,
}

impl NotificationLog {
    pub(super) fn post(&mut self, text: String, now: Timestamp) {
        self.last_number += 1;
        self.outbox.push(Notification { number: self.last_number, text, at: now, claimed_until: None });
    }

    /// The number and the text of each message that no other run is delivering, oldest first.
    pub fn claim(&mut self, now: Timestamp) -> Vec<(u64, String)> {
        let mut claimed = Vec::new();
        for message in self.outbox.iter_mut().filter(|it| it.claimed_until.is_none_or(|until| until <= now)) {
            message.claimed_until = Some(now + CLAIM);
            let text = match text::age(message.at, now) >= CLAIM {
                true => format!("{}\nThis message is late. It dates from {}.", message.text, text::time(message.at)),
                false => message.text.clone(),
            };
            claimed.push((message.number, text));
        }
        claimed
    }

    /// Ends a claim. A message that was not delivered is left to the next run.
    pub fn settle(&mut self, number: u64, is_delivered: bool) {
        self.outbox.retain(|message| !(message.number == number && is_delivered));
        for message in self.outbox.iter_mut().filter(|message| message.number == number) {
            message.claimed_until = None;
        }
        let undelivered = self.outbox.iter().filter(|message| message.claimed_until.is_none());
        if let Some(oldest) = undelivered.rev().nth(MOST_UNDELIVERED).map(|message| message.number) {
            self.outbox.retain(|message| message.number > oldest || message.claimed_until.is_some());
        }
    }
}
