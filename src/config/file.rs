//! The config file.

use std::{
    collections::BTreeMap,
    num::{NonZeroU16, NonZeroUsize},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use secrecy::SecretString;
use serde::Deserialize;

use super::{ColorChoice, ConfiguredHold, Selectors, StageRule, WindowRule, values::read, yaml};
use crate::{
    model::Diagnostic,
    profile::{AnnotationTemplates, Pods, Probe, Profile, Profiles, Templates},
    rollout::Waves,
};

/// The file, with its profiles and templates ready to use.
pub struct Config {
    pub path: Option<PathBuf>,
    pub file: ConfigFile,
    pub profiles: Arc<Profiles>,
    pub templates: Arc<Templates>,
    pub stages: Arc<[StageRule]>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "keys with their values, as in `key: value`")]
pub struct ConfigFile {
    pub database_url: Option<SecretString>,
    pub kubeconfig: Option<PathBuf>,
    pub state_url: Option<SecretString>,
    pub state_dir: Option<PathBuf>,
    pub encryption: Encryption,
    pub queries: Queries,
    pub control_planes: BTreeMap<String, ControlPlaneEntry>,
    pub kinds: BTreeMap<String, Profile>,
    annotations: AnnotationTemplates,
    pub holds: Vec<ConfiguredHold>,
    stages: Vec<StageRule>,
    pub windows: Vec<WindowRule>,
    pub notify: Notify,
    pub defaults: Defaults,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the key url")]
pub struct Notify {
    pub url: Option<SecretString>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the keys secret_keys and salt_keys")]
pub struct Encryption {
    #[serde(deserialize_with = "read::one_or_many")]
    pub secret_keys: Vec<SecretString>,
    #[serde(deserialize_with = "read::one_or_many")]
    pub salt_keys: Vec<SecretString>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the keys control_planes and instances")]
pub struct Queries {
    pub control_planes: Option<String>,
    pub instances: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "the key context")]
pub struct ControlPlaneEntry {
    pub context: String,
}

/// Defaults for flags. Those that skip a guard are left out, so that each use of one is deliberate.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "flags with their values")]
pub struct Defaults {
    #[serde(deserialize_with = "read::positive_duration")]
    pub request_timeout: Option<Duration>,
    #[serde(deserialize_with = "read::above_zero")]
    pub concurrency: Option<NonZeroU16>,
    #[serde(deserialize_with = "read::waves")]
    pub waves: Option<Waves>,
    #[serde(deserialize_with = "read::above_zero")]
    pub max_in_flight: Option<NonZeroUsize>,
    #[serde(deserialize_with = "read::count")]
    pub max_failures: Option<usize>,
    #[serde(deserialize_with = "read::count")]
    pub max_changes: Option<usize>,
    #[serde(deserialize_with = "read::positive_duration")]
    pub timeout: Option<Duration>,
    #[serde(deserialize_with = "read::duration")]
    pub soak: Option<Duration>,
    #[serde(deserialize_with = "read::positive_duration")]
    pub answer_timeout: Option<Duration>,
    #[serde(deserialize_with = "read::duration")]
    pub grace: Option<Duration>,
    pub events: bool,
    pub expand: bool,
    pub color: Option<ColorChoice>,
}

impl Config {
    /// Without a path, everything is as built in.
    pub fn load(path: Option<PathBuf>) -> Result<Self, Diagnostic> {
        let Some(path) = path else { return Self::parse("") };
        let folder = std::path::absolute(&path).unwrap_or_else(|_| path.clone()).with_file_name("");
        let config = yaml::read_text(&path).and_then(|yaml| Self::parse_in(&yaml, &folder));
        let config = config.map_err(|diagnostic| diagnostic.about(format_args!("config file {}", path.display())))?;
        Ok(Self { path: Some(path), ..config })
    }

    pub fn parse(yaml: &str) -> Result<Self, Diagnostic> {
        Self::parse_in(yaml, Path::new("."))
    }

    fn parse_in(yaml: &str, folder: &Path) -> Result<Self, Diagnostic> {
        let mut file = yaml::parse::<Option<ConfigFile>>(yaml)?.unwrap_or_default();
        for probe in file.kinds.values_mut().filter_map(|profile| profile.probe.as_mut()) {
            probe.folder = folder.to_owned();
        }
        let profiles = Profiles::new(&file.kinds, file.annotations.clone())?;
        let templates = Templates::compile(profiles.annotation_templates())?;
        StageRule::check(&file.stages)?;
        let stages: Arc<[_]> = std::mem::take(&mut file.stages).into();
        for window in &mut file.windows {
            window.selectors.stages = stages.clone();
        }
        Ok(Self { path: None, stages, file, profiles: profiles.into(), templates: templates.into() })
    }

    /// Whether any template or selector may use this column.
    pub fn mentions(&self, column: &str) -> bool {
        let pods = self.file.kinds.values().flat_map(|profile| &profile.pods).flat_map(Pods::templates);
        let probes = self.file.kinds.values().flat_map(|profile| &profile.probe).flat_map(Probe::templates);
        let windows = self.file.windows.iter().flat_map(WindowRule::templates);
        let mut conditions = self.selectors().flat_map(|(_, selectors)| &selectors.conditions);
        self.templates.mention(column)
            || pods.chain(probes).chain(windows).any(|template| template.source().contains(column))
            || conditions.any(|condition| condition.column.eq_ignore_ascii_case(column))
    }

    /// The selectors of every hold, stage and window, each with its name for messages.
    pub fn selectors(&self) -> impl Iterator<Item = ((&'static str, usize), &Selectors)> {
        let holds = self.file.holds.iter().zip(1..).map(|(hold, number)| (("hold", number), &hold.0.selectors));
        let stages = self.stages.iter().zip(1..).map(|(stage, number)| (("stage", number), &stage.selectors));
        let windows = self.file.windows.iter().zip(1..).map(|(window, number)| (("window", number), &window.selectors));
        holds.chain(stages).chain(windows)
    }

    /// A path in the file starts from the file's folder, so that it means the same under cron.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(path),
        }
    }
}
