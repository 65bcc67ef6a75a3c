//! The main job: compare, show, ask, apply. Rollback and `--plan` take the same road.

use std::collections::BTreeSet;

use crate::{
    cli::{
        app::{App, who},
        apply_args::ApplyArgs,
        plan_file,
        progress::Reporter,
        question, warnings,
    },
    model::{Diagnostic, Exit, Outcome, RunId, State, text},
    notify::Notifier,
    plan::{Rules, saved::Undoes},
    profile::DesiredField,
    report::{
        self, Page, Tone,
        groups::{self, Grouping},
        json::{Document, HealthOf},
        run::Targets,
    },
    rollout::Policy,
    run::{self, Review, RunRequest, Scope, ServicePreview, Session, announce_failure},
    store::Run,
};

/// What the instances are made to match.
pub enum Direction {
    /// The portal, with the values of `--set`.
    Portal(Vec<DesiredField>),
    /// Their values before these runs.
    Back(Undoes, Vec<Run>),
}

/// One run on its way from the scan to the summary.
struct Apply<'a> {
    app: &'a App,
    args: &'a ApplyArgs,
    review: Review<'a>,
    targets: Targets,
    notifier: Option<Notifier>,
}

pub async fn run(app: &App, args: &ApplyArgs, direction: Direction) -> Result<Exit, Diagnostic> {
    if args.will_ask() && !app.ui.is_interactive() {
        return Err(
            Diagnostic::new("there is no terminal to ask on").hint("pass --diff to only look, or --yes to apply")
        );
    }
    args.save.iter().try_for_each(|path| app.check_output(path))?;
    let undoes = match &direction {
        Direction::Back(undoes, _) => Some(undoes.clone()),
        Direction::Portal(_) => None,
    };
    let notifier = if args.diff { None } else { notifier(app) };
    let reviewed = async {
        let mut review = review(app, args, direction, undoes.as_ref()).await?;
        if !args.diff {
            review.lock().await?;
        }
        Ok(review)
    };
    let review = match reviewed.await {
        Ok(review) => review,
        Err(failure) => {
            // Whoever is at a terminal, or has a plan or a rollback to apply, sees the error.
            let is_routine = undoes.is_none() && args.plan.is_none() && !app.ui.is_interactive();
            if let Some(notifier) = notifier.filter(|_| is_routine)
                && let Ok(mut store) = app.store_of_portal().await
            {
                announce_failure(&notifier, &mut store, &args.selectors.to_string(), &failure).await;
                notifier.failure().inspect(|why| app.ui.warning(why));
            }
            return Err(failure);
        }
    };
    let targets = Targets::of(&review.session, !args.no_dry_run);
    let mut apply = Apply { app, args, review, targets, notifier };
    apply.show();
    if let Some(path) = &args.save {
        app.ui.aside(&plan_file::save(path, &apply.review, undoes.clone())?);
    }
    if args.diff {
        return Ok(apply.conclude(None));
    }
    // A no to one instance can make others wait, which the result has to say.
    let shown = apply.review.outcomes().map(|outcome| (outcome.state, outcome.reason.clone())).collect();
    if args.will_ask() && !apply.ask().await {
        return Ok(apply.conclude(None));
    }
    apply.execute(undoes.map(|undoes| undoes.run), shown).await
}

/// A bad URL must not stand in the way of a repair or an undo.
fn notifier(app: &App) -> Option<Notifier> {
    let webhook = app.webhook()?.inspect_err(|mistake| app.ui.warning(mistake)).ok()?;
    Some(Notifier::new(webhook, app.limits.timeout))
}

async fn review<'a>(
    app: &'a App,
    args: &ApplyArgs,
    direction: Direction,
    undoes: Option<&Undoes>,
) -> Result<Review<'a>, Diagnostic> {
    let saved = args.plan.as_deref().map(|path| plan_file::load(path, undoes)).transpose()?;
    let policy = if undoes.is_some() { Policy::Rollback } else { Policy::Forward };
    let mut session = Session::open(app.settings()?, &args.selectors, policy).await?;
    if let Some(failure) = session.store.as_ref().err().filter(|_| !args.diff) {
        return Err(failure.clone().about("nothing is applied"));
    }
    let checked = match run::check_config_rules(&session) {
        // A mistake in the config file must not stand in the way of an undo.
        Err(mistake) if policy == Policy::Rollback => {
            app.ui.warning(&mistake);
            Default::default()
        }
        checked => checked?,
    };
    let warnings = warnings::about_session(app, &session);
    warnings.iter().chain(&checked.warnings).for_each(|warning| app.ui.warning(warning));

    let only = saved.as_ref().map_or_else(|| args.only.sources(), |saved| saved.only.clone());
    let (mut scope, set) = match direction {
        Direction::Portal(set) => (Scope::of_rows(session.selected()), set),
        Direction::Back(_, mut runs) => {
            run::check_selectors_for_undoing(&session)?;
            if args.yes && saved.is_none() {
                run::stop_runs(&mut session, &mut runs, &only).await?;
            }
            (Scope::of_rollback(&session, &runs, &only), Vec::new())
        }
    };
    saved.iter().for_each(|saved| scope.limit_to(saved, &session));
    if scope.is_empty() && (saved.is_some() || undoes.is_some()) && !args.selectors.is_by_control_plane() {
        return Err(Diagnostic::new("the selectors match no instance of that run or plan")
            .hint("leave them out to see its instances"));
    }

    let options = args.options(app);
    let (allow, retry_failed, timeout) = (args.allowances(), args.retry_failed, options.timeout);
    let request = RunRequest {
        rules: Rules { only, allow, retry_failed, timeout, set, ..Rules::default() },
        options,
        max_changes: args.max_changes.or(app.defaults().max_changes),
        validates: !args.no_dry_run,
        is_applying: !args.diff,
        saved,
        unmanaged: None,
        who: if args.diff { String::new() } else { who() },
        checked,
    };
    Review::new(session, scope, request, &|total| app.ui.ticker("comparing", total)).await
}

impl Apply<'_> {
    fn dismissals(&self) -> Vec<&String> {
        self.review.services().iter().flat_map(|service| &service.dismissals).collect()
    }

    fn has_news(&self) -> bool {
        let is_news = |outcome: &Outcome| outcome.state.exit() != Exit::Fine || outcome.is_written;
        !self.app.ui.is_quiet || self.review.outcomes().any(is_news) || !self.dismissals().is_empty()
    }

    fn show(&self) {
        if !self.has_news() {
            return;
        }
        let review = &self.review;
        self.app.ui.review(self.args.will_ask(), |page| {
            report::run::targets(page, &self.targets);
            groups::draw_notable(page, review.outcomes(), Grouping { expand: self.app.expand, shows_changes: true });
            // A halt that this run may be about to end is no news yet.
            self.draw_halts(page, |service| self.args.diff || service.work.forecast.instances() == 0);
            report::run::summary(page, review.outcomes(), "to update");
            if review.only_annotated() > 0 {
                let instances = text::count(review.only_annotated(), "instance");
                page.note(&format!(
                    "{instances} with nothing to restore will be marked, so that no run applies the change again"
                ));
            }
            report::forecast::dismissals(page, &self.dismissals());
            if !self.args.diff {
                report::forecast::draw(page, review.services(), &review.unverifiable());
            }
        });
    }

    fn draw_halts(&self, page: &mut Page, is_shown: impl Fn(&&ServicePreview) -> bool) {
        let services = self.review.services().iter().filter(|_| self.review.session.policy == Policy::Forward);
        let halts: Vec<_> = services.filter(is_shown).filter_map(ServicePreview::halt).collect();
        report::run::halts(page, &halts, self.review.outcomes());
    }

    /// Whether to go ahead. With nothing to approve, pending instances are watched without a question.
    async fn ask(&mut self) -> bool {
        let (app, patience) = (self.app, self.app.answer_timeout(self.args.answer_timeout));
        let approvable: Vec<_> = self.review.approvable().collect();
        if approvable.is_empty() {
            return match () {
                () if !self.dismissals().is_empty() => question::confirm(app, patience, "Dismiss them?").await,
                () if self.review.only_annotated() > 0 => question::confirm(app, patience, "Mark them?").await,
                () => true,
            };
        }
        let approved = question::choose(app, patience, &approvable).await;
        if approved.is_empty() {
            app.ui.show(|page| page.line(&[(Tone::Plain, "Nothing was applied.")]));
            return false;
        }
        let declined = approvable.iter().enumerate().filter(|(place, _)| !approved.contains(place));
        let declined = declined.map(|(_, outcome)| outcome.row.id.clone()).collect();
        self.review.decline(&declined);
        true
    }

    async fn execute(
        mut self,
        undoes: Option<RunId>,
        shown: Vec<(State, Option<Diagnostic>)>,
    ) -> Result<Exit, Diagnostic> {
        let (app, had_news) = (self.app, self.has_news());
        let members = self.review.services().iter().flat_map(|service| service.rollout.members());
        let resumed =
            members.filter(|(_, member)| member.is_pending() && self.review.session.policy == Policy::Forward);
        let earlier: BTreeSet<_> = resumed.map(|(_, member)| member.write.run.clone()).collect();

        app.is_writing.set(self.review.has_work());
        let patience = self.args.will_ask().then(|| app.answer_timeout(self.args.answer_timeout));
        let progress = Reporter::new(app, patience);
        let notifier = self.notifier.as_ref();
        let finished =
            run::execute(&mut self.review, undoes, self.args.will_ask(), &app.interrupt, &progress, notifier).await?;
        drop(progress);

        let outcomes = self.review.outcomes().zip(shown);
        let changed =
            outcomes.filter(|(now, (state, reason))| now.is_written || now.state != *state || now.reason != *reason);
        let changed: Vec<_> = changed.map(|(now, _)| now).collect();
        if (had_news || self.has_news()) && !changed.is_empty() {
            app.ui.result(|page| self.draw_result(page, &changed, finished.run.as_ref(), &earlier));
        }
        let exit = self.conclude(finished.run.as_ref());
        finished.trouble.iter().for_each(|trouble| app.ui.error(trouble));
        if let Some(notifier) = &self.notifier {
            run::announce(&mut self.review, notifier, finished.trouble.is_none() && !app.interrupt.is_cancelled())
                .await;
            notifier.failure().inspect(|why| app.ui.warning(why));
        }
        Ok(if finished.trouble.is_some() { Exit::Trouble } else { exit })
    }

    fn draw_result(&self, page: &mut Page, changed: &[&Outcome], run: Option<&RunId>, earlier: &BTreeSet<RunId>) {
        page.blank();
        groups::draw_notable(page, changed.iter().copied(), Grouping { expand: false, shows_changes: false });
        self.draw_halts(page, |_| true);
        report::run::summary(page, self.review.outcomes(), "drifted");
        if changed.iter().any(|outcome| outcome.state == State::Scheduled) {
            page.note("the approval is stored, and a later run with --yes goes on when their time has come");
            warnings::about_private_store(&self.review.session, "the approval").iter().for_each(|note| page.note(note));
        }
        // A Secret that was delivered to a broker cannot be taken back.
        let can_be_undone = |outcome: &&Outcome| outcome.is_written && outcome.change.intended().next().is_some();
        if let Some(run) = run.filter(|_| changed.iter().any(can_be_undone)) {
            report::run::how_to_undo(page, run, earlier);
        }
    }

    fn conclude(&self, run: Option<&RunId>) -> Exit {
        let outcomes: Vec<_> = self.review.outcomes().collect();
        if self.app.ui.is_json {
            let run = run.filter(|_| outcomes.iter().any(|outcome| outcome.is_written));
            self.app.ui.json(&Document::new(&self.targets, run.map(|run| &**run), &outcomes, HealthOf::Written));
        }
        self.app.conclude(&self.review, &outcomes)
    }
}
