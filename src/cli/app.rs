//! The settings that all commands share. A flag beats the environment, which beats the file.

use std::{
    cell::{Cell, RefCell},
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use etcetera::BaseStrategy;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use super::{
    args::{OutputArgs, SettingArgs},
    ui::Ui,
};
use crate::{
    cluster::{AuthConfig, Limits},
    config::{Config, Defaults, Encryption},
    model::{Diagnostic, Exit, Outcome},
    notify::Webhook,
    portal::{Address, Keyring},
    report::{metrics::Metrics, services},
    rollout::RolloutOptions,
    run::{Review, Settings},
    store::{Location, StateDir, Store},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const CONCURRENCY: usize = 32;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub struct App {
    pub config: Config,
    pub ui: Ui,
    pub limits: Limits,
    pub expand: bool,
    pub interrupt: CancellationToken,
    /// Set before the first write.
    pub is_writing: Cell<bool>,
    /// What the metrics file is going to say.
    pub metrics: RefCell<Metrics>,
    pub keeps_metrics: bool,
    database_url: Option<SecretString>,
    state_url: Option<SecretString>,
    kubeconfig: Option<OsString>,
    state_dir: Option<PathBuf>,
}

/// An empty variable counts as unset, as it does for kubectl.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn secret_variable(name: &str) -> Option<SecretString> {
    variable(name).map(|value| value.to_string_lossy().into_owned().into())
}

fn folders() -> Option<impl BaseStrategy> {
    etcetera::base_strategy::Xdg::new().ok()
}

/// `user@host`, for the journal and the lock.
pub fn who() -> String {
    let [user, host] = [whoami::username(), whoami::hostname()].map(|name| name.unwrap_or_else(|_| "unknown".into()));
    // Under sudo, the account says less than the person.
    let person = variable("SUDO_USER").map(|person| person.to_string_lossy().into_owned());
    format!("{}@{host}", person.unwrap_or(user))
}

impl App {
    pub fn new(settings: &SettingArgs, output: &OutputArgs, interrupt: CancellationToken) -> Result<Self, Diagnostic> {
        let usual = || {
            Some(folders()?.config_dir().join("reconcile/config.yaml")).filter(|path| path.symlink_metadata().is_ok())
        };
        let config = Config::load(
            settings.config.clone().or_else(|| variable("RECONCILE_CONFIG").map(Into::into)).or_else(usual),
        )?;
        let defaults = &config.file.defaults;
        Ok(Self {
            ui: Ui::new(output, defaults.color),
            limits: Limits {
                timeout: settings.request_timeout.or(defaults.request_timeout).unwrap_or(REQUEST_TIMEOUT),
                concurrency: settings
                    .concurrency
                    .or(defaults.concurrency)
                    .map_or(CONCURRENCY, |count| count.get().into()),
            },
            expand: output.expand || defaults.expand,
            interrupt,
            is_writing: Cell::new(false),
            metrics: RefCell::default(),
            keeps_metrics: output.metrics_file.is_some(),
            database_url: settings
                .database_url
                .clone()
                .map(Into::into)
                .or_else(|| secret_variable("RECONCILE_DATABASE_URL")),
            state_url: settings.state_url.clone().map(Into::into).or_else(|| secret_variable("RECONCILE_STATE_URL")),
            kubeconfig: settings.kubeconfig.clone().map(Into::into).or_else(|| variable("KUBECONFIG")),
            state_dir: settings.state_dir.clone().or_else(|| variable("RECONCILE_STATE_DIR").map(Into::into)),
            config,
        })
    }

    pub fn defaults(&self) -> &Defaults {
        &self.config.file.defaults
    }

    pub fn timeout(&self, flag: Option<Duration>) -> Duration {
        flag.or(self.defaults().timeout).unwrap_or(RolloutOptions::default().timeout)
    }

    pub fn answer_timeout(&self, flag: Option<Duration>) -> Duration {
        flag.or(self.defaults().answer_timeout).unwrap_or(ANSWER_TIMEOUT)
    }

    pub fn address(&self) -> Result<Address, Diagnostic> {
        match (&self.database_url, &self.config.file.database_url) {
            (Some(url), _) => Address::parse(url, Path::to_owned),
            (None, Some(url)) => Address::parse(url, |path| self.config.resolve(path)),
            (None, None) => Err(Diagnostic::new("no portal database is set").hint(
                "pass --database-url, set RECONCILE_DATABASE_URL, or put database_url in the config file: \
                 postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH",
            )),
        }
    }

    /// `None` if no notifications are wanted.
    pub fn webhook(&self) -> Option<Result<Webhook, Diagnostic>> {
        let url = secret_variable("RECONCILE_NOTIFY_URL");
        url.as_ref().or(self.config.file.notify.url.as_ref()).map(Webhook::new)
    }

    pub fn state_dir(&self) -> Result<StateDir, Diagnostic> {
        let configured = || self.config.file.state_dir.as_ref().map(|path| self.config.resolve(path));
        let usual = || Some(folders()?.state_dir()?.join("reconcile"));
        let folder = self.state_dir.clone().or_else(configured).or_else(usual);
        folder
            .map(StateDir)
            .ok_or_else(|| Diagnostic::new("there is no home folder for the state").hint("pass --state-dir"))
    }

    pub fn store_location(&self) -> Result<Location, Diagnostic> {
        match (&self.state_url, &self.config.file.state_url) {
            (Some(url), _) => Location::parse(url, |path| path.into()),
            (None, Some(url)) => Location::parse(url, |path| self.config.resolve(Path::new(path))),
            (None, None) => self.state_dir().map(Location::Default),
        }
    }

    /// The store alone. With no portal set, the default store shows the runs of all portals.
    pub async fn store(&self) -> Result<Store, Diagnostic> {
        Store::open(self.store_location()?, self.address().ok().as_ref(), self.limits.timeout).await
    }

    /// The same, for what belongs to one portal.
    pub async fn store_of_portal(&self) -> Result<Store, Diagnostic> {
        if self.store_location()?.is_default() {
            self.address()?;
        }
        self.store().await
    }

    pub fn settings(&self) -> Result<Settings<'_>, Diagnostic> {
        let store = self.store_location();
        if let (Err(mistake), Some(_)) = (&store, self.state_url.as_ref().or(self.config.file.state_url.as_ref())) {
            return Err(mistake.clone());
        }
        Ok(Settings { config: &self.config, address: self.address()?, auth: self.auth(), store })
    }

    /// The highest code among the instances. Also notes them for the metrics file.
    pub fn conclude(&self, review: &Review, outcomes: &[&Outcome]) -> Exit {
        if self.keeps_metrics {
            self.metrics.replace(Metrics::of(outcomes, &services::summarize(review)));
        }
        let exits = outcomes.iter().map(|outcome| outcome.state.exit());
        exits.chain(review.session.store.is_err().then_some(Exit::Trouble)).max().unwrap_or(Exit::Fine)
    }

    /// Refuses to let an output replace a file that the run reads.
    pub fn check_output(&self, path: &Path) -> Result<(), Diagnostic> {
        let Ok(target) = path.canonicalize() else { return Ok(()) };
        let database = self.address().ok().and_then(Address::into_file);
        let store = self.store_location().ok().and_then(|store| store.file());
        let mut inputs = self.config.path.iter().cloned().chain(database).chain(store).chain(self.kubeconfigs());
        match inputs.any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
            true => Err(Diagnostic::new(format!("{} is a file that reconcile reads", path.display()))
                .hint("write to another file")),
            false => Ok(()),
        }
    }

    fn kubeconfigs(&self) -> Vec<PathBuf> {
        let configured = self.config.file.kubeconfig.as_deref();
        match &self.kubeconfig {
            Some(list) => env::split_paths(list).filter(|path| !path.as_os_str().is_empty()).collect(),
            None => vec![self.config.resolve(configured.unwrap_or(Path::new("~/.kube/config")))],
        }
    }

    /// It starts to derive the key to the portal's credentials, so that this goes on while the portal is read.
    fn auth(&self) -> AuthConfig {
        let file = &self.config.file;
        let keys =
            |name, listed: &Vec<SecretString>| secret_variable(name).map_or_else(|| listed.clone(), |key| vec![key]);
        let encryption = Encryption {
            secret_keys: keys("RECONCILE_SECRET_KEY", &file.encryption.secret_keys),
            salt_keys: keys("RECONCILE_SALT_KEY", &file.encryption.salt_keys),
        };
        let keyring = Arc::new(Keyring::new(&encryption));
        if !keyring.is_empty() {
            let keyring = keyring.clone();
            std::thread::spawn(move || keyring.prepare());
        }
        AuthConfig {
            decrypt: Box::new(move |stored| keyring.open(stored)),
            contexts: file.control_planes.iter().map(|(name, entry)| (name.clone(), entry.context.clone())).collect(),
            kubeconfigs: self.kubeconfigs(),
            is_interactive: self.ui.is_interactive(),
            limits: self.limits,
        }
    }
}
