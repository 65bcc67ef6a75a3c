//! Has the server validate a change, and explains a refusal.

use jiff::Timestamp;

use super::Scanner;
use crate::{
    cluster::{Api, Error, Patched},
    model::{Change, Diagnostic, ROLLOUT_ANNOTATION},
    plan::{Blocker, LiveInstance, ProposedChange, diff, guard, patch, served},
};

impl Scanner {
    /// What a failed patch or dry run means for the instance.
    pub fn blocker(&self, instance: &LiveInstance, change: &Change, error: &Error) -> Blocker {
        let secrets = self.planner.secrets(instance, change);
        let mut blocker = match error {
            Error::Rejected(rejection) => {
                Blocker::Refused(served::rejection(&instance.live, change, rejection.redacted(&secrets)))
            }
            Error::Forbidden(diagnostic) => Blocker::Refused(
                diagnostic.clone().hint("add that to their role; to see a diff without it, pass --diff --no-dry-run"),
            ),
            Error::Conflict => Blocker::Busy(error.diagnostic()),
            _ => Blocker::Unknown(error.redacted(&secrets)),
        };
        let (Blocker::Refused(why) | Blocker::Busy(why) | Blocker::Unknown(why)) = &mut blocker;
        let platform = self.planner.profile(&instance.row).platform();
        why.hint = platform.webhook_hint(&instance.live, change, &why.message).map(Into::into).or(why.hint.take());
        blocker
    }

    pub(super) fn needs_dry_run(&self, instance: &LiveInstance, proposal: &ProposedChange) -> bool {
        let (LiveInstance { row, live, .. }, change) = (instance, &proposal.change);
        let is_open = |refusal| guard::may_be_lifted_by_server(self.planner.profile(row), live, change, refusal);
        self.validates
            && !change.is_empty()
            && proposal.refusal.as_ref().is_none_or(is_open)
            && live.deleted_at.is_none()
    }

    /// Replaces the proposal's change by the server's version of it, or returns why that would not stick.
    pub(super) async fn validate(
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
                let kind = &row.id.kind.name;
                not_validated(proposal, &format!("the API for {kind} may carry out a dry run, so none was sent"));
                break;
            };
            let patch = patch::for_change(live, &proposal.change, live.annotation(ROLLOUT_ANNOTATION));
            let Patched { object: result, warnings } = match dry_run.patch(&row.id, &patch).await {
                Err(error) if error.is_dry_run_unsupported() => {
                    not_validated(proposal, "an admission webhook does not support dry runs");
                    break;
                }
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
            proposal.notes.extend(served::put_back_notes(&proposal.change, &result));
            let change = diff::as_served(profile, live, &proposal.change, &result);
            if change != proposal.change {
                self.adopt_served(instance, proposal, change);
            }
            if !proposal.change.is_empty() && !warnings.is_empty() {
                proposal
                    .notes
                    .extend(served::warning_notes(&warnings, &self.planner.secrets(instance, &proposal.change)));
            }
            break;
        }
        Ok(None)
    }

    /// The guards judge what will happen, so they and their notes follow the server's version.
    fn adopt_served(&self, instance: &LiveInstance, proposal: &mut ProposedChange, served: Change) {
        let (LiveInstance { row, live, .. }, planner) = (instance, &self.planner);
        let notes =
            |change| guard::notes(planner.profile(row), &row.id.kind, live, change, planner.allowances(&row.id));
        let (outdated, current) = (notes(&proposal.change), notes(&served));
        proposal.notes.retain(|note| !outdated.contains(note));
        proposal.notes.extend(current);
        proposal.change = planner.concealed(instance, served);
        proposal.refusal = planner.check_guards(instance, proposal).err();
    }
}

fn not_validated(proposal: &mut ProposedChange, why: &str) {
    proposal.is_validated = false;
    proposal.notes.push(format!("not validated: {why}"));
}
