//! Plans one instance with the server's help: its Secrets, and a dry run of its change.

use std::sync::Arc;

use jiff::Timestamp;

use super::Scanner;
use crate::{
    cluster::{Api, Error},
    model::{Diagnostic, Object, Row, State},
    plan::{Blocker, InstancePlan, LiveInstance, Moment, ProposedChange},
};

/// How often a request is tried on an object that keeps changing under it.
pub const CONFLICT_TRIES: usize = 10;

/// An instance whose plan takes another request.
pub(super) struct Unplanned {
    row: Arc<Row>,
    live: Result<Object, Error>,
    /// For that object, if it has been made already.
    proposal: Option<ProposedChange>,
}

impl Scanner {
    /// The plan, if it takes no further request.
    pub(super) fn classify_offline(
        &self,
        row: Arc<Row>,
        live: Result<Object, Error>,
        now: Timestamp,
    ) -> Result<InstancePlan, Box<Unplanned>> {
        let instance = match live {
            Ok(live) if self.planner.profile(&row).platform().secret_keys(&live).is_empty() => {
                LiveInstance { row, live, secrets: Vec::new() }
            }
            live => return Err(Unplanned { row, live, proposal: None }.into()),
        };
        let proposal = self.planner.propose(&instance, None, now);
        match self.needs_dry_run(&instance, &proposal) {
            true => Err(Unplanned { row: instance.row, live: Ok(instance.live), proposal: Some(proposal) }.into()),
            false => Ok(self.planner.classify(instance, proposal, None, Moment::BeforeApproval, now)),
        }
    }

    /// Plans an instance anew, when it has changed since its approval.
    pub async fn plan_again(&self, api: &Api, row: Arc<Row>, live: Result<Object, Error>) -> InstancePlan {
        self.plan_online(api, Unplanned { row, live, proposal: None }, Moment::AfterApproval).await
    }

    pub(super) async fn plan_online(&self, api: &Api, unplanned: Unplanned, moment: Moment) -> InstancePlan {
        let Unplanned { row, mut live, proposal: mut first_proposal } = unplanned;
        let mut tries = 1;
        loop {
            let mut instance = match live {
                Ok(live) => LiveInstance { row: row.clone(), live, secrets: Vec::new() },
                Err(error) => return self.unread(row, &error),
            };
            let unreadable = self.read_secrets(api, &mut instance).await.err();
            let now = Timestamp::now();
            let mut proposal = first_proposal.take().unwrap_or_else(|| self.planner.propose(&instance, None, now));
            let blocker = match unreadable {
                Some(blocker) => {
                    // Without the Secrets, what the platform made of the parameters is wrong.
                    proposal.change.fields.retain(|field| field.is_intended());
                    proposal.notes.clear();
                    Some(blocker)
                }
                None => match self.validate(api, &instance, &mut proposal, now).await {
                    Ok(refusal) => refusal.map(Blocker::Refused),
                    Err(Error::Conflict | Error::NotFound) if tries < CONFLICT_TRIES => {
                        (live, tries) = (api.get(&row.id).await, tries + 1);
                        continue;
                    }
                    Err(error) => Some(self.blocker(&instance, &proposal.change, &error)),
                },
            };
            return self.planner.classify(instance, proposal, blocker, moment, now);
        }
    }

    pub fn unread(&self, row: Arc<Row>, error: &Error) -> InstancePlan {
        match error {
            Error::NotFound => {
                let diagnostic = Diagnostic::new("it is in the portal, but not on its control plane")
                    .hint("reconcile never creates instances; create it through the portal, or remove its row");
                self.planner.absent(row, State::Missing, diagnostic)
            }
            _ => self.planner.absent(row, State::Unknown, error.diagnostic()),
        }
    }

    pub async fn read_secrets(&self, api: &Api, instance: &mut LiveInstance) -> Result<(), Blocker> {
        let keys = self.planner.profile(&instance.row).platform().secret_keys(&instance.live);
        for (name, key) in keys {
            let missing = |what: String| {
                Blocker::Refused(Diagnostic::new(what).hint("restore it, or take it out of spec.parametersFrom"))
            };
            instance.secrets.push(match api.cluster.secret(&instance.row.id.namespace, &name, &key).await {
                Ok(Some(secret)) => secret,
                Ok(None) => return Err(missing(format!("its Secret {name} has no key {key}"))),
                Err(Error::NotFound) => return Err(missing(format!("its Secret {name} does not exist"))),
                Err(error) => {
                    return Err(Blocker::Unknown(error.diagnostic().about(format_args!("cannot read Secret {name}"))));
                }
            });
        }
        Ok(())
    }
}
