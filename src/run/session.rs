//! The portal, the state store and the control planes, opened for one command.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    cluster::{AuthConfig, ControlPlanes},
    config::{Config, Holds, Selectable, Selectors, StageRule},
    model::{Diagnostic, InstanceId, Row, RunId},
    plan::{Goal, Known, Planner, Rules},
    portal::{Address, Portal},
    rollout::Policy,
    scan::{Scanner, SignalReader},
    store::{Clock, Location, RunHeader, RunKind, Shared, Store},
};

pub struct Settings<'a> {
    pub config: &'a Config,
    pub address: Address,
    pub auth: AuthConfig,
    /// An error if the user has neither named a store nor a home for the default one.
    pub store: Result<Location, Diagnostic>,
}

pub struct Session<'a> {
    pub config: &'a Config,
    /// A rollback must work when the `instances` query fails, and its selectors may name rows that have gone.
    pub policy: Policy,
    pub portal: Portal,
    /// Looking goes on without it.
    pub store: Result<Store, Diagnostic>,
    pub selectors: Selectors,
    /// In the order of their ids.
    pub rows: Vec<Arc<Row>>,
    /// False while only the rows of the named instances have been read.
    pub has_all_rows: bool,
    /// Why a rollback has to do without the rows.
    pub rows_failure: Option<Diagnostic>,
    pub control_planes: Arc<ControlPlanes>,
    /// The database's URL, without its password.
    pub label: String,
    pub run: RunId,
    /// A moment before the portal was read.
    pub(super) read_at: Timestamp,
    pub(super) clock: Clock,
    empty: Shared,
}

impl<'a> Session<'a> {
    /// Fails if a selector or a configured control plane matches nothing.
    pub async fn open(settings: Settings<'a>, selectors: &Selectors, policy: Policy) -> Result<Self, Diagnostic> {
        let Settings { config, address, auth, store } = settings;
        let (timeout, began) = (auth.limits.timeout, Instant::now());
        let names = selectors.exact_names().filter(|_| config.selectors().next().is_none());
        let (opened, store) =
            tokio::join!(Portal::open(&address, &config.file.queries, names.as_deref(), timeout), async {
                Store::open(store?, Some(&address), timeout).await
            });
        let ((portal, snapshot), rows_failure) = match opened {
            Err(failure) if policy == Policy::Rollback => {
                let opened = Portal::open_without_instances(&address, &config.file.queries, timeout).await;
                (opened?, Some(failure))
            }
            opened => (opened?, None),
        };
        let in_portal: Vec<_> = snapshot.control_planes.iter().map(|plane| plane.name.clone()).collect();
        let clock = store.as_ref().map_or_else(|_| Clock::local(), Store::clock);
        let mut session = Self {
            config,
            policy,
            portal,
            store,
            selectors: selectors.with_stages(&config.stages),
            rows: snapshot.rows,
            has_all_rows: names.is_none(),
            rows_failure,
            control_planes: Arc::new(ControlPlanes::new(snapshot.control_planes, auth)),
            label: address.to_string(),
            run: RunId::new(clock.now(), fastrand::u32(..)),
            read_at: clock.time_of(began),
            clock,
            empty: Shared::default(),
        };
        // What a clock that was ahead has written is still older than this reading.
        let latest = session.shared().rollouts.values().filter_map(|rollout| rollout.latest()).max();
        session.read_at = latest.filter(|latest| *latest > clock.now()).unwrap_or(session.read_at);

        let in_portal: Vec<_> = in_portal.iter().map(|name| &**name).collect();
        if session.verify(&in_portal).is_err() {
            // The verdict, and the nearest name, may rest on rows that were left out.
            session.read_all_rows().await?;
            session.verify(&in_portal)?;
        }
        Ok(session)
    }

    pub(super) async fn read_all_rows(&mut self) -> Result<(), Diagnostic> {
        if !self.has_all_rows {
            (self.rows, self.has_all_rows) = (self.portal.read_again(None).await?.rows, true);
        }
        Ok(())
    }

    fn verify(&self, in_portal: &[&str]) -> Result<(), Diagnostic> {
        let services: Vec<_> = self.shared().rollouts.keys().map(|name| &**name).collect();
        let known = Selectable { rows: &self.rows, control_planes: in_portal, services: &services };
        // With a typo there, the run would go to the server that the portal names.
        let control_plane = self.config.file.control_planes.keys().cloned().collect();
        let configured = Selectors { control_plane, ..Selectors::default() }.verify(&known, "");
        configured.map_err(|unmatched| unmatched.diagnostic.about("control_planes in the config file"))?;
        if self.rows_failure.is_none() {
            self.selectors.check_columns(self.portal.instance_columns(), "--")?;
        }
        if self.policy == Policy::Forward {
            self.selectors.verify(&known, "--").map_err(|unmatched| unmatched.diagnostic)?;
        }
        self.selectors.check_unambiguous(self.rows.iter().map(Arc::as_ref))
    }

    /// What the store holds. It is empty if the store cannot be read.
    pub fn shared(&self) -> &Shared {
        self.store.as_ref().map_or(&self.empty, Store::state)
    }

    pub fn store_mut(&mut self) -> Result<&mut Store, Diagnostic> {
        self.store.as_mut().map_err(|failure| failure.clone())
    }

    /// By the store's clock.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// The journal's header for a run that starts now.
    pub fn header(&self, command: RunKind, who: String) -> RunHeader {
        let (id, portal) = (self.run.clone(), self.label.clone());
        RunHeader { id, started: self.now(), who, command, undoes: None, portal, dismissed: Vec::new() }
    }

    pub fn row(&self, id: &InstanceId) -> Option<&Arc<Row>> {
        Row::find(&self.rows, id)
    }

    pub fn selected(&self) -> Vec<Arc<Row>> {
        self.rows.iter().filter(|row| self.selectors.matches(row)).cloned().collect()
    }

    /// The row's place among the stages.
    pub(super) fn stage_of(&self, row: &Row) -> usize {
        StageRule::place_of(&self.config.stages, row)
    }

    /// `rows` are those that it is going to scan.
    pub fn scanner(&self, rows: &[Arc<Row>], rules: Rules, goal: Goal, validates: bool) -> Scanner {
        let holds = Holds::new(&self.config.file.holds, &self.shared().holds, &self.config.stages, self.now());
        let holds = if self.policy == Policy::Rollback { holds.for_rollback() } else { holds };
        let known =
            Known { holds: holds.on_each(rows), ..super::known::of(self.shared(), &rules, self.policy, self.now()) };
        let (profiles, templates) = (self.config.profiles.clone(), self.config.templates.clone());
        let planner = Planner { profiles, templates, known, rules, goal };
        Scanner {
            planner,
            control_planes: self.control_planes.clone(),
            validates,
            holds,
            signals: SignalReader::default(),
        }
    }
}
