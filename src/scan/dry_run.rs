//! Plans one instance with the server's help: its Secrets, and a dry run of its change.

use std::sync::Arc;

use jiff::Timestamp;

use super::Scanner;
use crate::{
    cluster::{Api, Error, Patched},
    model::{Change, Diagnostic, Object, ROLLOUT_ANNOTATION, Row, State},
    plan::{Blocker, InstancePlan, LiveInstance, Moment, ProposedChange, diff, patch, served},
};

/// How often a request is tried on an object that keeps changing under it.
pub const CONFLICT_TRIES: usize = 10;

impl Scanner {
    /// The plan, if it takes no further request; otherwise the object back.
    pub(super) fn classify_offline(
        &self,
        row: &Arc<Row>,
        live: Object,
        now: Timestamp,
    ) -> Result<InstancePlan, Box<Object>> {
        if !self.planner.profile(row).platform().secret_keys(&live).is_empty() {
            return Err(live.into());
        }
        let instance = LiveInstance { row: row.clone(), live, secrets: Vec::new() };
        let proposal = self.planner.propose(&instance, None, now);
        match self.needs_dry_run(&instance, &proposal) {
            true => Err(instance.live.into()),
            false => Ok(self.planner.classify(instance, proposal, None, Moment::BeforeApproval, now)),
        }
    }

    pub async fn plan_instance(
        &self,
        api: &Api,
        row: Arc<Row>,
        mut live: Result<Object, Error>,
        moment: Moment,
    ) -> InstancePlan {
        let mut tries = 1;
        loop {
            let mut instance = match live {
                Ok(live) => LiveInstance { row: row.clone(), live, secrets: Vec::new() },
                Err(error) => return self.unread(row, &error),
            };
            let unreadable = self.read_secrets(api, &mut instance).await.err();
            let now = Timestamp::now();
            let mut proposal = self.planner.propose(&instance, None, now);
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

    /// What a failed patch or dry run means for the instance.
    pub fn blocker(&self, instance: &LiveInstance, change: &Change, error: &Error) -> Blocker {
        let secrets = self.planner.secrets(instance, change);
        match error {
            Error::Rejected(rejection) => Blocker::Refused(served::rejection(change, rejection.redacted(&secrets))),
            Error::Forbidden(diagnostic) => Blocker::Refused(
                diagnostic.clone().hint("add that to their role; to see a diff without it, pass --diff --no-dry-run"),
            ),
            Error::Conflict => Blocker::Busy(error.diagnostic()),
            _ => Blocker::Unknown(error.redacted(&secrets)),
        }
    }

    fn needs_dry_run(&self, instance: &LiveInstance, proposal: &ProposedChange) -> bool {
        self.validates
            && !proposal.change.is_empty()
            && proposal.refusal.is_none()
            && instance.live.deleted_at.is_none()
    }

    /// Replaces the proposal's change by the server's version of it, or returns why that would not stick.
    async fn validate(
        &self,
        api: &Api,
        instance: &LiveInstance,
        proposal: &mut ProposedChange,
        now: Timestamp,
    ) -> Result<Option<Diagnostic>, Error> {
        let LiveInstance { row, live, .. } = instance;
        let profile = self.planner.profile(row);
        let mut may_propose_again = !profile.annotations.is_empty() && proposal.change.touches_spec();
        while self.needs_dry_run(instance, proposal) {
            let Some(dry_run) = api.dry_run() else {
                proposal.is_validated = false;
                let kind = &row.id.kind.name;
                proposal
                    .notes
                    .push(format!("not validated: the API for {kind} may carry out a dry run, so none was sent"));
                break;
            };
            let patch = patch::for_change(live, &proposal.change, live.annotation(ROLLOUT_ANNOTATION));
            let Patched { object: result, warnings } = match dry_run.patch(&row.id, &patch).await {
                Err(Error::Rejected(_)) if proposal.health.is_in_progress() && profile.platform().freezes_spec() => {
                    break;
                }
                patched => patched?,
            };
            // Templates see the object as the run will leave it, with the server's defaults.
            if std::mem::take(&mut may_propose_again) {
                let second = self.planner.propose(instance, Some(&result), now);
                if second.change != proposal.change {
                    *proposal = second;
                    continue;
                }
            }
            if let Err(refusal) = served::check_kept(profile, &row.id.kind, &proposal.change, &result, &warnings) {
                return Ok(Some(refusal));
            }
            let change = diff::as_served(profile, live, &proposal.change, &result);
            if change != proposal.change {
                proposal.change = self.planner.concealed(instance, change);
            }
            break;
        }
        Ok(None)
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
