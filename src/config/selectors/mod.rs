//! Picking instances, on the command line and in the config file.

mod condition;
mod verify;
mod written;

use std::{borrow::Cow, fmt, sync::Arc};

pub use condition::ColumnFilter;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
pub use verify::{Selectable, Unmatched};
use wildmatch::WildMatchPattern;
pub(super) use written::with_selectors;

use super::StageRule;
use crate::model::{Column, InstanceName, Row, text};

/// What `--stage` calls the instances that fit no stage.
pub const LAST_STAGE: &str = "rest";

/// An instance is selected if it matches at least one value of each flag that is given.
#[derive(Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[command(next_help_heading = "Selectors (repeatable, * matches anything)")]
pub struct Selectors {
    /// Only instances of this service
    #[arg(long, value_name = "NAME")]
    pub service: Vec<String>,
    /// Only instances on this control plane
    #[arg(long, value_name = "NAME")]
    pub control_plane: Vec<String>,
    /// Only instances of this organization
    #[arg(long, value_name = "NAME")]
    pub organization: Vec<String>,
    /// Only this instance, as NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME
    #[arg(long, value_name = "INSTANCE")]
    pub instance: Vec<InstanceName>,
    /// Only instances in this stage of the config file; rest for those in none
    #[arg(long, value_name = "NAME")]
    pub stage: Vec<String>,
    /// Only instances whose row has COLUMN=GLOB, or COLUMN!=GLOB
    #[arg(long = "where", value_name = "CONDITION")]
    #[serde(rename = "where")]
    pub conditions: Vec<ColumnFilter>,
    /// Only instances of this kind, as Kind or Kind.group
    #[arg(long, value_name = "KIND")]
    pub kind: Vec<String>,
    /// Only instances in this namespace; - for cluster-scoped ones
    #[arg(long, short, value_name = "NAME")]
    pub namespace: Vec<String>,
    /// What `stage` refers to. See `with_stages`.
    #[arg(skip)]
    #[serde(skip)]
    pub stages: Arc<[StageRule]>,
}

/// A selector that compares one text of a row with its patterns.
#[derive(Clone, Copy, PartialEq)]
enum Facet {
    ControlPlane,
    Service,
    Organization,
    Kind,
    Namespace,
    Stage,
}

/// One spelling for letters with accents, which some editors save as two characters.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

fn glob(pattern: &str, text: &str) -> bool {
    let text = if pattern.is_ascii() { text.into() } else { composed(text) };
    let (pattern, text) = (&*composed(pattern), &*text);
    pattern == text || (pattern.contains('*') && WildMatchPattern::<'*', '\0'>::new(pattern).matches(text))
}

fn any_glob(patterns: &[String], text: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| glob(pattern, text))
}

fn names(instance: &InstanceName, row: &Row) -> bool {
    glob(&instance.name, &row.id.name)
        && any_glob(instance.namespace.as_slice(), row.id.namespace_or_dash())
        && any_glob(instance.control_plane.as_slice(), &row.id.control_plane)
}

impl Facet {
    const ALL: [Self; 6] =
        [Self::ControlPlane, Self::Service, Self::Organization, Self::Kind, Self::Namespace, Self::Stage];

    fn flag(self) -> &'static str {
        match self {
            Self::ControlPlane => "control-plane",
            Self::Service => "service",
            Self::Organization => "organization",
            Self::Kind => "kind",
            Self::Namespace => "namespace",
            Self::Stage => "stage",
        }
    }
}

impl Selectors {
    pub fn with_stages(&self, stages: &Arc<[StageRule]>) -> Self {
        Self { stages: stages.clone(), ..self.clone() }
    }

    fn patterns(&self, facet: Facet) -> &[String] {
        match facet {
            Facet::ControlPlane => &self.control_plane,
            Facet::Service => &self.service,
            Facet::Organization => &self.organization,
            Facet::Kind => &self.kind,
            Facet::Namespace => &self.namespace,
            Facet::Stage => &self.stage,
        }
    }

    fn value<'a>(&'a self, facet: Facet, row: &'a Row) -> &'a str {
        match facet {
            Facet::ControlPlane => &row.id.control_plane,
            Facet::Service => row.service(),
            Facet::Organization => row.get(Column::Organization).unwrap_or_default(),
            Facet::Kind => &row.id.kind.name,
            Facet::Namespace => row.id.namespace_or_dash(),
            Facet::Stage => StageRule::name_of(&self.stages, StageRule::place_of(&self.stages, row)),
        }
    }

    fn accepts(&self, facet: Facet, pattern: &str, row: &Row) -> bool {
        let value = self.value(facet, row);
        if facet != Facet::Kind {
            return glob(pattern, value);
        }
        // As in kubectl, case does not matter, and a group can follow.
        let (kind, group) = pattern.split_once('.').unwrap_or((pattern, "*"));
        glob(&kind.to_lowercase(), &value.to_lowercase()) && glob(group, row.id.kind.group())
    }

    pub fn matches(&self, row: &Row) -> bool {
        let accepts = |facet: Facet| {
            let patterns = self.patterns(facet);
            patterns.is_empty() || patterns.iter().any(|pattern| self.accepts(facet, pattern, row))
        };
        (self.instance.is_empty() || self.instance.iter().any(|instance| names(instance, row)))
            && Facet::ALL.into_iter().all(accepts)
            && self.conditions.iter().all(|condition| self.meets(condition, row))
    }

    /// As with the other selectors, one of the values that are given for a column is enough.
    fn meets(&self, condition: &ColumnFilter, row: &Row) -> bool {
        let mut alternatives =
            self.conditions.iter().filter(|it| !it.is_negated && it.column.eq_ignore_ascii_case(&condition.column));
        match condition.is_negated {
            true => !condition.fits(row),
            false => alternatives.any(|alternative| alternative.fits(row)),
        }
    }

    pub fn allows_control_plane(&self, name: &str) -> bool {
        let allows = |instance: &InstanceName| any_glob(instance.control_plane.as_slice(), name);
        any_glob(&self.control_plane, name) && (self.instance.is_empty() || self.instance.iter().any(allows))
    }

    fn uses_only(&self, allowed: Option<Facet>) -> bool {
        let mut others = Facet::ALL.into_iter().filter(|facet| Some(*facet) != allowed);
        self.conditions.is_empty() && others.all(|facet| self.patterns(facet).is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.instance.is_empty() && self.uses_only(None)
    }

    /// Whether a flag has several values, so that it can fit an instance although one of them is a typo.
    pub fn has_alternatives(&self) -> bool {
        let counts = Facet::ALL.into_iter().map(|facet| self.patterns(facet).len());
        counts.chain([self.instance.len(), self.conditions.len()]).any(|count| count > 1)
    }

    /// Whether it takes or leaves each control plane as a whole.
    pub fn is_by_control_plane(&self) -> bool {
        self.instance.is_empty() && self.uses_only(Some(Facet::ControlPlane))
    }

    /// Whether it takes or leaves each service as a whole.
    pub fn is_by_service(&self) -> bool {
        self.instance.is_empty() && self.uses_only(Some(Facet::Service))
    }

    /// Whether it takes this service as a whole, even if that has no rows.
    pub fn covers_service(&self, service: &str) -> bool {
        self.is_by_service() && any_glob(&self.service, service)
    }

    /// The names that every selected instance is among, if no other row is needed to `verify`.
    pub fn exact_names(&self) -> Option<Vec<String>> {
        let is_exact =
            !self.instance.is_empty() && !self.instance.iter().any(InstanceName::has_glob) && self.uses_only(None);
        is_exact.then(|| self.instance.iter().map(|instance| instance.name.clone()).collect())
    }
}

/// As they would be typed.
impl fmt::Display for Selectors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut flags = Vec::new();
        for facet in Facet::ALL {
            flags.extend(self.patterns(facet).iter().map(|pattern| (facet.flag(), pattern.clone())));
        }
        flags.extend(self.instance.iter().map(|instance| ("instance", instance.to_string())));
        flags.extend(self.conditions.iter().map(|condition| ("where", condition.to_string())));
        let flags: Vec<_> = flags.iter().map(|(flag, value)| format!("--{flag} {}", text::shell_word(value))).collect();
        f.write_str(&flags.join(" "))
    }
}
