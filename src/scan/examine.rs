//! Plans one instance with the server's help: its Secrets, and a dry run of its change.

use std::sync::Arc;

use jiff::Timestamp;

use super::Surveyor;
use crate::{
    cluster::{Api, Error, Patched},
    model::{Change, Object, Problem, ROLLOUT_ANNOTATION, Row, State},
    plan::{Draft, Finding, Moment, Obstacle, Subject, diff, patch, served},
};

/// How often a request is tried on an object that keeps changing under it.
pub const CONFLICT_TRIES: usize = 10;

impl Surveyor {
    /// The finding, if it takes no further request; otherwise the object back.
    pub(super) fn judge_unaided(&self, row: &Arc<Row>, live: Object, now: Timestamp) -> Result<Finding, Box<Object>> {
        if !self.planner.profile(row).platform().secret_keys(&live).is_empty() {
            return Err(live.into());
        }
        let subject = Subject { row: row.clone(), live, secrets: Vec::new() };
        let draft = self.planner.draft(&subject, None, now);
        match self.needs_dry_run(&subject, &draft) {
            true => Err(subject.live.into()),
            false => Ok(self.planner.judge(subject, draft, None, Moment::BeforeApproval, now)),
        }
    }

    pub async fn examine(&self, api: &Api, row: Arc<Row>, mut live: Result<Object, Error>, moment: Moment) -> Finding {
        let mut tries = 1;
        loop {
            let mut subject = match live {
                Ok(live) => Subject { row: row.clone(), live, secrets: Vec::new() },
                Err(error) => return self.unread(row, &error),
            };
            let unreadable = self.read_secrets(api, &mut subject).await.err();
            let now = Timestamp::now();
            let mut draft = self.planner.draft(&subject, None, now);
            let obstacle = match unreadable {
                Some(obstacle) => {
                    // Without the Secrets, what the platform made of the parameters is wrong.
                    draft.change.fields.retain(|field| field.is_intended());
                    draft.notes.clear();
                    Some(obstacle)
                }
                None => match self.validate(api, &subject, &mut draft, now).await {
                    Ok(refusal) => refusal.map(Obstacle::Refused),
                    Err(Error::Conflict | Error::NotFound) if tries < CONFLICT_TRIES => {
                        (live, tries) = (api.get(&row.id).await, tries + 1);
                        continue;
                    }
                    Err(error) => Some(self.obstacle(&subject, &draft.change, &error)),
                },
            };
            return self.planner.judge(subject, draft, obstacle, moment, now);
        }
    }

    pub fn unread(&self, row: Arc<Row>, error: &Error) -> Finding {
        match error {
            Error::NotFound => {
                let problem = Problem::new("it is in the portal, but not on its control plane")
                    .hint("reconcile never creates instances; create it through the portal, or remove its row");
                self.planner.absent(row, State::Missing, problem)
            }
            _ => self.planner.absent(row, State::Unknown, error.problem()),
        }
    }

    /// What a failed patch or dry run means for the instance.
    pub fn obstacle(&self, subject: &Subject, change: &Change, error: &Error) -> Obstacle {
        let secrets = self.planner.secrets(subject, change);
        match error {
            Error::Rejected(rejection) => Obstacle::Refused(served::rejection(change, rejection.scrubbed(&secrets))),
            Error::Forbidden(problem) => Obstacle::Refused(
                problem.clone().hint("add that to their role; to see a diff without it, pass --diff --no-dry-run"),
            ),
            Error::Conflict => Obstacle::Busy(error.problem()),
            _ => Obstacle::Unknown(error.scrubbed(&secrets)),
        }
    }

    fn needs_dry_run(&self, subject: &Subject, draft: &Draft) -> bool {
        self.validates && !draft.change.is_empty() && draft.refusal.is_none() && subject.live.deleted_at.is_none()
    }

    /// Replaces the draft's change by the server's version of it, or returns why that would not stick.
    async fn validate(
        &self,
        api: &Api,
        subject: &Subject,
        draft: &mut Draft,
        now: Timestamp,
    ) -> Result<Option<Problem>, Error> {
        let Subject { row, live, .. } = subject;
        let profile = self.planner.profile(row);
        let mut may_redraft = !profile.annotations.is_empty() && draft.change.touches_spec();
        while self.needs_dry_run(subject, draft) {
            let Some(dry_run) = api.dry_run() else {
                draft.is_validated = false;
                let kind = &row.id.kind.name;
                draft
                    .notes
                    .push(format!("not validated: the API for {kind} may carry out a dry run, so none was sent"));
                break;
            };
            let patch = patch::for_change(live, &draft.change, live.annotation(ROLLOUT_ANNOTATION));
            let Patched { object: result, warnings } = match dry_run.patch(&row.id, &patch).await {
                Err(Error::Rejected(_)) if draft.health.is_working() && profile.platform().freezes_spec() => break,
                patched => patched?,
            };
            // Templates see the object as the run will leave it, with the server's defaults.
            if std::mem::take(&mut may_redraft) {
                let redrafted = self.planner.draft(subject, Some(&result), now);
                if redrafted.change != draft.change {
                    *draft = redrafted;
                    continue;
                }
            }
            if let Err(refusal) = served::check_kept(profile, &row.id.kind, &draft.change, &result, &warnings) {
                return Ok(Some(refusal));
            }
            let change = diff::as_served(profile, live, &draft.change, &result);
            if change != draft.change {
                draft.change = self.planner.concealed(subject, change);
            }
            break;
        }
        Ok(None)
    }

    pub async fn read_secrets(&self, api: &Api, subject: &mut Subject) -> Result<(), Obstacle> {
        let keys = self.planner.profile(&subject.row).platform().secret_keys(&subject.live);
        for (name, key) in keys {
            let missing = |what: String| {
                Obstacle::Refused(Problem::new(what).hint("restore it, or take it out of spec.parametersFrom"))
            };
            subject.secrets.push(match api.cluster.secret(&subject.row.id.namespace, &name, &key).await {
                Ok(Some(secret)) => secret,
                Ok(None) => return Err(missing(format!("its Secret {name} has no key {key}"))),
                Err(Error::NotFound) => return Err(missing(format!("its Secret {name} does not exist"))),
                Err(error) => {
                    return Err(Obstacle::Unknown(error.problem().about(format_args!("cannot read Secret {name}"))));
                }
            });
        }
        Ok(())
    }
}
