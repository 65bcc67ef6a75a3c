//! The main job: compare, show, ask, apply. Rollback and `--plan` take the same road.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    cli::{
        app::{App, who},
        apply_args::ApplyArgs,
        plan_file,
        progress::Progress,
        question,
        scope::Scope,
        session::{self, Session},
        warnings,
    },
    executor,
    model::{Diagnostic, Exit, InstanceId, Outcome, State, text},
    plan::{InstancePlan, Rules, saved::SavedPlan},
    portal::LockKey,
    report::{
        self, Tone, groups,
        json::{Document, HealthOf},
        run::Targets,
    },
    rollout::{Action, RolloutOptions, fleet},
    scan::Scanner,
    store::{Header, Run, RunKind, new_run_id},
};

/// One run on its way from the scan to the summary.
struct Review<'a> {
    app: &'a App,
    args: &'a ApplyArgs,
    scanner: Arc<Scanner>,
    options: RolloutOptions,
    saved: Option<SavedPlan>,
    plans: Vec<InstancePlan>,
    /// Outside the saved plan, and read only for their marks.
    bystanders: BTreeSet<InstanceId>,
}

pub async fn run(app: &App, args: &ApplyArgs, undone: Option<Run>) -> Result<Exit, Diagnostic> {
    let will_ask = !args.diff && !args.yes;
    if will_ask && !app.ui.is_interactive() {
        return Err(
            Diagnostic::new("there is no terminal to ask on").hint("pass --diff to only look, or --yes to apply")
        );
    }
    args.save.iter().try_for_each(|path| app.check_output(path))?;
    let undoes = undone.as_ref().map(|run| run.listed.header.id.clone());
    let saved = args.plan.as_deref().map(|path| plan_file::load(path, undoes.as_ref())).transpose()?;
    let mut session = Session::open(app, &args.selectors).await?;
    match session.verify_holds(app) {
        // A hold on an instance that has since gone must not stand in the way of an undo.
        Err(diagnostic) if undone.is_some() => app.ui.warning(&diagnostic),
        verified => verified?,
    }
    warnings::about_portal(app, &session).iter().for_each(|warning| app.ui.warning(warning));
    let mut review = Review::scan(app, args, &session, saved, undone.as_ref()).await;
    if review.outcomes().next().is_none() && !args.selectors.is_by_control_plane() {
        return Err(Diagnostic::new("the selectors match no instance of that run or plan")
            .hint("leave them out to see its instances"));
    }
    let targets = session.targets(!args.no_dry_run);

    let run = new_run_id();
    review.guard();
    if !args.diff {
        review.lock(&mut session, &run).await?;
    }
    review.show(&targets, will_ask);
    if let Some(path) = &args.save {
        let saved = plan_file::save(path, &review.plans, undoes.clone(), &review.scanner.planner.rules.only)?;
        app.ui.aside(&saved);
    }

    let is_going_ahead = !args.diff && (!will_ask || review.ask().await);
    if !is_going_ahead || !review.plans.iter().any(|plan| review.action(plan).is_some()) {
        return Ok(review.conclude(&targets, None));
    }
    let command = if undone.is_some() { RunKind::Rollback } else { RunKind::Apply };
    let header = Header::new(run.clone(), who(), command, undoes, session.label.clone());
    let trouble = review.roll_out(session, header).await?;
    let exit = review.conclude(&targets, Some(&run));
    Ok(trouble.inspect(|diagnostic| app.ui.error(diagnostic)).map_or(exit, |_| Exit::Trouble))
}

impl<'a> Review<'a> {
    async fn scan(
        app: &'a App,
        args: &'a ApplyArgs,
        session: &Session,
        saved: Option<SavedPlan>,
        undone: Option<&Run>,
    ) -> Self {
        let only = saved.as_ref().map_or_else(|| args.only.sources(), |saved| saved.only.clone());
        let scope = match (undone, &saved) {
            (Some(run), _) => Scope::of_rollback(session, &args.selectors, run, &only),
            (None, Some(saved)) => Scope::of_plan(session, &args.selectors, saved),
            (None, None) => Scope::of_portal(session, &args.selectors),
        };
        let options = args.options(app);
        let rules = Rules { only, allow: args.allowances(), retry_failed: args.retry_failed, timeout: options.timeout };
        let scanner = session.scanner(app, rules, scope.goal, !args.no_dry_run);
        let mut plans = session::scan(app, &scanner, &scope.rows, None).await;
        let bystanders = saved.as_ref().map(|saved| saved.retain_concerned(&mut plans)).unwrap_or_default();
        plans.extend(scope.gone);
        Self { app, args, scanner, options, saved, plans, bystanders }
    }

    fn action(&self, plan: &InstancePlan) -> Option<Action> {
        self.options.action(&self.scanner.planner, plan)
    }

    fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        let is_reported = |it: &&Outcome| it.state == State::Failed || !self.bystanders.contains(&it.row.id);
        self.plans.iter().map(|plan| &plan.outcome).filter(is_reported)
    }

    /// Withholds what the saved plan, `--max-changes` or a halt rules out.
    fn guard(&mut self) {
        if let Some(saved) = &self.saved {
            saved.narrow(&mut self.plans);
        }
        let planner = &self.scanner.planner;
        let halt =
            |plans: &mut [InstancePlan]| fleet::halt_followers(planner, plans, |it| self.options.settles(planner, it));
        halt(&mut self.plans);
        if let Some(most) = self.args.max_changes.or(self.app.defaults().max_changes) {
            fleet::limit_changes(planner, &mut self.plans, most);
            halt(&mut self.plans);
        }
    }

    async fn lock(&mut self, session: &mut Session, run: &str) -> Result<(), Diagnostic> {
        let due = self.plans.iter().filter(|plan| self.action(plan).is_some());
        let keys: BTreeSet<_> = due.map(|plan| LockKey::of(&plan.outcome.row)).collect();
        if keys.is_empty() {
            return Ok(());
        }
        let holder = format!("{run} pid {} {}", std::process::id(), who());
        let others: HashMap<_, _> =
            session.portal.lock(keys.into_iter().collect(), &holder).await?.into_iter().collect();
        for plan in self.plans.iter_mut().filter(|plan| plan.detail.is_some() && !others.is_empty()) {
            if let Some(holder) = others.get(&LockKey::of(&plan.outcome.row)) {
                let action = self.options.action(&self.scanner.planner, plan);
                plan.lock_out(
                    holder,
                    action.is_some_and(|action| action != Action::Tidy || self.scanner.planner.is_undoing()),
                );
            }
        }
        let is_settled_here = |plan: &InstancePlan| self.options.settles(&self.scanner.planner, plan);
        self.scanner.notice_new_marks(&mut self.plans, is_settled_here).await;
        self.guard();
        Ok(())
    }

    fn has_news(&self) -> bool {
        !self.app.ui.is_quiet || self.outcomes().any(|outcome| outcome.state.exit() != Exit::Fine || outcome.is_written)
    }

    fn show(&self, targets: &Targets, will_ask: bool) {
        if !self.has_news() {
            return;
        }
        self.app.ui.review(will_ask, |page| {
            report::run::targets(page, targets);
            groups::draw_notable(
                page,
                self.outcomes(),
                groups::Grouping { expand: self.app.expand, shows_changes: true },
            );
            report::run::summary(page, self.outcomes(), "to update");
            if self.only_marked() > 0 {
                let instances = text::count(self.only_marked(), "instance");
                page.note(&format!(
                    "{instances} with nothing to restore will be marked, so that no run applies the change again"
                ));
            }
            let forecasts = self.options.forecast(&self.scanner.planner, &self.plans);
            let is_direct = |plan: &&InstancePlan| plan.is_writable() && self.action(plan) != Some(Action::InWave);
            let direct = self.plans.iter().filter(is_direct).count();
            if !self.args.diff && (direct > 0 || !forecasts.is_empty()) {
                page.blank();
                report::run::forecast(page, &forecasts, direct, &self.options);
                page.blank();
            }
        });
    }

    /// How many instances a rollback has nothing to restore on, and marks all the same.
    fn only_marked(&self) -> usize {
        let is_undoing = self.scanner.planner.is_undoing();
        self.plans.iter().filter(|plan| is_undoing && self.action(plan) == Some(Action::Tidy)).count()
    }

    /// Whether to go ahead. With no change to approve, open trials are taken up without a question.
    async fn ask(&mut self) -> bool {
        let patience = self.app.answer_timeout(self.args.answer_timeout);
        if !self.plans.iter().any(InstancePlan::is_writable) {
            return self.only_marked() == 0 || question::confirm(self.app, patience, "Mark them?").await;
        }
        let approved = question::choose(self.app, patience, &self.plans).await;
        if approved.is_empty() {
            self.app.ui.show(|page| page.line(&[(Tone::Plain, "Nothing was applied.")]));
            return false;
        }
        let declined =
            self.plans.iter_mut().enumerate().filter(|(place, it)| it.is_writable() && !approved.contains(place));
        declined.for_each(|(_, plan)| plan.withhold(State::Drifted, None));
        self.guard();
        true
    }

    /// Returns what stopped the run as a whole, if anything did.
    async fn roll_out(&mut self, session: Session, header: Header) -> Result<Option<Diagnostic>, Diagnostic> {
        let (app, state, run) = (self.app, self.app.state()?, header.id.clone());
        let has_news = self.has_news();
        let is_visible = |plan: &InstancePlan| {
            self.action(plan).is_some_and(|action| action != Action::Tidy || header.undoes.is_some())
        };
        let visible: BTreeSet<_> =
            self.plans.iter().filter(|it| is_visible(it)).map(|it| it.outcome.row.id.clone()).collect();
        let resumed = self.plans.iter().filter(|plan| self.action(plan) == Some(Action::Resume));
        let earlier: BTreeSet<_> =
            resumed.filter_map(|it| Some(it.detail.as_ref()?.standing.run().to_owned())).collect();
        let (due, rest) = std::mem::take(&mut self.plans).into_iter().partition(|plan| self.action(plan).is_some());

        app.is_writing.set(true);
        let progress = Progress::new(&app.ui, &visible);
        let listener = &|event: executor::Event| progress.handle(event);
        let (scanner, options, interrupt) = (&*self.scanner, &self.options, &app.interrupt);
        let setup =
            executor::Setup { scanner, options, portal: session.portal, state: &state, header, interrupt, listener };
        let finished = executor::run(setup, due).await?;
        drop(progress);

        self.plans = rest;
        self.plans.extend(finished.plans);
        self.plans.sort_by(|a, b| a.outcome.row.id.cmp(&b.outcome.row.id));
        if has_news && !visible.is_empty() {
            app.ui.result(|page| {
                page.blank();
                let troubled = self
                    .outcomes()
                    .filter(|it| (it.reason.is_some() || !it.notes.is_empty()) && visible.contains(&it.row.id));
                groups::draw_notable(page, troubled, groups::Grouping { expand: false, shows_changes: false });
                report::run::summary(page, self.outcomes(), "drifted");
                if self.outcomes().any(|outcome| outcome.is_written) {
                    report::run::how_to_undo(page, &run, &earlier);
                }
            });
        }
        Ok(finished.trouble)
    }

    fn conclude(&self, targets: &Targets, run: Option<&str>) -> Exit {
        let outcomes: Vec<_> = self.outcomes().collect();
        if self.app.ui.is_json {
            let run = run.filter(|_| outcomes.iter().any(|outcome| outcome.is_written));
            self.app.ui.json(&Document::new(targets, run, &outcomes, HealthOf::Written));
        }
        session::conclude(self.app, &outcomes)
    }
}
