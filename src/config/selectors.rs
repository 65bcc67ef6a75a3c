//! Picking instances, on the command line and in the config file.

use std::{collections::BTreeSet, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatchPattern;

use super::StageRule;
use crate::model::{Column, Diagnostic, InstanceName, Row, text};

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
    pub conditions: Vec<Condition>,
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

/// One `--where`. A NULL column is empty.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    pub column: String,
    pub is_negated: bool,
    pub pattern: String,
}

/// A selector that compares one text of a row with its patterns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Facet {
    ControlPlane,
    Service,
    Organization,
    Kind,
    Namespace,
    Stage,
}

/// A value of a selector that fits no instance.
pub struct Unmatched {
    pub diagnostic: Diagnostic,
    /// It names one instance, or each value fits on its own. That is also what a deletion leaves.
    pub may_be_deleted: bool,
}

pub(super) fn glob(pattern: &str, text: &str) -> bool {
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
    fn meets(&self, condition: &Condition, row: &Row) -> bool {
        let mut alternatives = self.conditions.iter().filter(|it| !it.is_negated && it.column == condition.column);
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

    pub fn check_unambiguous<'a>(&self, rows: impl Iterator<Item = &'a Row> + Clone) -> Result<(), Diagnostic> {
        self.instance.iter().filter(|instance| !instance.has_glob()).try_for_each(|instance| {
            let found = rows.clone().filter(|row| names(instance, row) && self.matches(row));
            let candidates: BTreeSet<_> = found.map(|row| &row.id).collect();
            if candidates.len() > 1 { Err(instance.ambiguity(candidates)) } else { Ok(()) }
        })
    }

    /// Fails on a column that the `instances` query does not return.
    pub fn check_columns(&self, columns: &[String], prefix: &str) -> Result<(), Diagnostic> {
        let is_known = |name: &str| name == "service" || columns.iter().any(|column| column.eq_ignore_ascii_case(name));
        let Some(unknown) = self.conditions.iter().find(|condition| !is_known(&condition.column)) else {
            return Ok(());
        };
        let nearest = text::did_you_mean(&unknown.column, columns.iter().map(String::as_str));
        Err(Diagnostic::new(format!("{prefix}where {unknown}: queries.instances returns no column {}", unknown.column))
            .hint(nearest.unwrap_or_else(|| format!("choose from: {}", text::list(columns)))))
    }

    /// Fails on a value that matches nothing, as a typo would. `prefix` goes before a flag's name.
    pub fn verify(&self, known: &Known, prefix: &str) -> Result<(), Unmatched> {
        let rows = || known.rows.iter().map(Arc::as_ref);
        for facet in Facet::ALL {
            let without_rows: Vec<_> = match facet {
                Facet::ControlPlane => known.control_planes.to_vec(),
                Facet::Service => known.services.to_vec(),
                Facet::Stage => self.stages.iter().map(|rule| rule.stage.name.as_str()).collect(),
                _ => Vec::new(),
            };
            for pattern in self.patterns(facet) {
                if !without_rows.iter().any(|name| glob(pattern, name))
                    && !rows().any(|row| self.accepts(facet, pattern, row))
                {
                    let values = rows().map(|row| self.value(facet, row)).chain(without_rows);
                    return Err(unmatched(&format!("{prefix}{} {pattern}", facet.flag()), pattern, values, false));
                }
            }
        }
        if let Some(condition) = self.conditions.iter().find(|it| !it.is_negated && !rows().any(|row| it.fits(row))) {
            let values = rows().map(|row| row.column(&condition.column).unwrap_or_default());
            // A column such as `hardcoded` can hold a secret.
            let is_private = crate::model::redact::is_sensitive_key(&condition.column);
            let values = values.filter(|value| !is_private && value.len() <= 60 && !value.contains(['{', ':', '=']));
            return Err(unmatched(&format!("{prefix}where {condition}"), &condition.pattern, values, false));
        }
        if let Some(instance) = self.instance.iter().find(|instance| !rows().any(|row| names(instance, row))) {
            let values = rows().map(|row| &*row.id.name);
            return Err(unmatched(&format!("{prefix}instance {instance}"), &instance.name, values, true));
        }
        if self.is_by_control_plane() || self.is_by_service() || rows().any(|row| self.matches(row)) {
            return Ok(());
        }
        let diagnostic = Diagnostic::new("no instance matches all of the selectors together")
            .hint("each one matches on its own; leave one out");
        Err(Unmatched { diagnostic, may_be_deleted: true })
    }
}

/// What selectors can name.
pub struct Known<'a> {
    pub rows: &'a [Arc<Row>],
    pub control_planes: &'a [&'a str],
    /// Services that have a rollout, and may have no rows.
    pub services: &'a [&'a str],
}

fn unmatched<'a>(
    selector: &str,
    typed: &str,
    values: impl Iterator<Item = &'a str>,
    may_be_deleted: bool,
) -> Unmatched {
    let known: BTreeSet<_> = values.filter(|name| !name.is_empty()).collect();
    let in_other_case =
        known.iter().find(|name| name.to_lowercase().contains(&typed.to_lowercase()) && **name != typed);
    let nearest = text::did_you_mean(typed, known.iter().copied().filter(|name| *name != typed));
    let hint = match nearest.or(in_other_case.map(|name| format!("did you mean {name}?"))) {
        _ if known.is_empty() || known.contains(typed) => "reconcile status lists the instances".into(),
        Some(nearest) => nearest,
        None => format!("choose from: {}", text::some_of(known, 10)),
    };
    Unmatched { diagnostic: Diagnostic::new(format!("{selector} matches nothing")).hint(hint), may_be_deleted }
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

impl Condition {
    /// Whether the column has the value, which is the opposite of what a negated condition wants.
    fn fits(&self, row: &Row) -> bool {
        glob(&self.pattern, row.column(&self.column).unwrap_or_default())
    }
}

impl FromStr for Condition {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let (column, pattern) = text.split_once('=').unwrap_or_default();
        let (column, is_negated) = column.strip_suffix('!').map_or((column, false), |column| (column, true));
        if column.trim().is_empty() {
            let text = text::shortened(text, 60);
            return Err(Diagnostic::new(format!("{text:?} is not COLUMN=GLOB or COLUMN!=GLOB, as in tier=free")));
        }
        // `==` means the same, as in kubectl's selectors.
        let pattern = pattern.strip_prefix('=').unwrap_or(pattern).trim();
        Ok(Self { column: column.trim().to_owned(), is_negated, pattern: pattern.to_owned() })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}={}", self.column, if self.is_negated { "!" } else { "" }, self.pattern)
    }
}

impl TryFrom<String> for Condition {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.to_string()
    }
}

/// Declares an entry of the config file that has selectors beside keys of its own. serde's `flatten`
/// would let a misspelt key through, and lose the line of an error.
macro_rules! with_selectors {
    ($expecting:literal, struct $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields, expecting = $expecting)]
        struct $name {
            #[serde(default, deserialize_with = "read::one_or_many")]
            control_plane: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            service: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            organization: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            kind: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            namespace: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            instance: Vec<crate::model::InstanceName>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            stage: Vec<String>,
            #[serde(default, rename = "where", deserialize_with = "read::one_or_many")]
            conditions: Vec<super::selectors::Condition>,
            $($(#[$attribute])* $field: $type,)*
        }

        impl $name {
            fn take_selectors(&mut self) -> Selectors {
                use std::mem::take;
                Selectors {
                    control_plane: take(&mut self.control_plane),
                    service: take(&mut self.service),
                    organization: take(&mut self.organization),
                    kind: take(&mut self.kind),
                    namespace: take(&mut self.namespace),
                    instance: take(&mut self.instance),
                    stage: take(&mut self.stage),
                    conditions: take(&mut self.conditions),
                    stages: Default::default(),
                }
            }
        }
    };
}
pub(super) use with_selectors;
