//! Picking instances, on the command line and for holds.

use std::collections::BTreeSet;

use serde::Deserialize;
use wildmatch::WildMatchPattern;

use super::values::read::one_or_many;
use crate::model::{Column, Diagnostic, InstanceName, Row, text};

/// An instance is selected if it matches at least one value of each flag that is given.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Selectors (repeatable, * matches anything)")]
pub struct Selectors {
    /// Only instances on this control plane
    #[arg(long, value_name = "NAME")]
    pub control_plane: Vec<String>,
    /// Only instances of this service
    #[arg(long, value_name = "NAME")]
    pub service: Vec<String>,
    /// Only instances of this organization
    #[arg(long, value_name = "NAME")]
    pub organization: Vec<String>,
    /// Only instances of this kind, as Kind or Kind.group
    #[arg(long, value_name = "KIND")]
    pub kind: Vec<String>,
    /// Only instances in this namespace; - for cluster-scoped ones
    #[arg(long, short, value_name = "NAME")]
    pub namespace: Vec<String>,
    /// Only this instance, as NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME
    #[arg(long, value_name = "INSTANCE")]
    pub instance: Vec<InstanceName>,
}

/// One selector other than `--instance`.
struct Facet<'a> {
    name: &'static str,
    patterns: &'a [String],
    value: fn(&Row) -> &str,
}

fn glob(pattern: &str, text: &str) -> bool {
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

impl Facet<'_> {
    fn accepts(&self, pattern: &str, row: &Row) -> bool {
        let value = (self.value)(row);
        if self.name != "kind" {
            return glob(pattern, value);
        }
        // As in kubectl, case does not matter, and a group can follow.
        let (kind, group) = pattern.split_once('.').unwrap_or((pattern, "*"));
        glob(&kind.to_lowercase(), &value.to_lowercase()) && glob(group, row.id.kind.group())
    }
}

impl Selectors {
    fn facets(&self) -> [Facet<'_>; 5] {
        let facet = |name, patterns, value| Facet { name, patterns, value };
        [
            facet("control-plane", &self.control_plane, |row| &row.id.control_plane),
            facet("service", &self.service, Row::service),
            facet("organization", &self.organization, |row| row.get(Column::Organization).unwrap_or_default()),
            facet("kind", &self.kind, |row| &row.id.kind.name),
            facet("namespace", &self.namespace, |row| row.id.namespace_or_dash()),
        ]
    }

    pub fn matches(&self, row: &Row) -> bool {
        let accepts = |facet: &Facet| {
            facet.patterns.is_empty() || facet.patterns.iter().any(|pattern| facet.accepts(pattern, row))
        };
        self.facets().iter().all(accepts)
            && (self.instance.is_empty() || self.instance.iter().any(|instance| names(instance, row)))
    }

    pub fn allows_control_plane(&self, name: &str) -> bool {
        let allows = |instance: &InstanceName| any_glob(instance.control_plane.as_slice(), name);
        any_glob(&self.control_plane, name) && (self.instance.is_empty() || self.instance.iter().any(allows))
    }

    /// Whether it takes or leaves each control plane as a whole.
    pub fn is_by_control_plane(&self) -> bool {
        self.instance.is_empty() && self.facets()[1..].iter().all(|facet| facet.patterns.is_empty())
    }

    /// The names that every selected instance is among, if no other row is needed to `verify`.
    pub fn exact_names(&self) -> Option<Vec<String>> {
        let is_exact = !self.instance.is_empty()
            && !self.instance.iter().any(InstanceName::has_glob)
            && self.facets().iter().all(|facet| facet.patterns.is_empty());
        is_exact.then(|| self.instance.iter().map(|instance| instance.name.clone()).collect())
    }

    pub fn check_unambiguous<'a>(&self, rows: impl Iterator<Item = &'a Row> + Clone) -> Result<(), Diagnostic> {
        self.instance.iter().filter(|instance| !instance.has_glob()).try_for_each(|instance| {
            let found = rows.clone().filter(|row| names(instance, row) && self.matches(row));
            let candidates: BTreeSet<_> = found.map(|row| &row.id).collect();
            if candidates.len() > 1 { Err(instance.ambiguity(candidates)) } else { Ok(()) }
        })
    }

    /// Fails on a value that matches nothing, as a typo would. `prefix` goes before a flag's name.
    pub fn verify<'a>(
        &self,
        rows: impl Iterator<Item = &'a Row> + Clone,
        control_planes: &[&'a str],
        prefix: &str,
    ) -> Result<(), Diagnostic> {
        for facet in self.facets() {
            let also_known = if facet.name == "control-plane" { control_planes } else { &[] };
            for pattern in facet.patterns {
                if !rows.clone().any(|row| facet.accepts(pattern, row))
                    && !also_known.iter().any(|name| glob(pattern, name))
                {
                    let known = rows.map(facet.value).chain(also_known.iter().copied());
                    return Err(unmatched(&format!("{prefix}{} {pattern}", facet.name), pattern, known));
                }
            }
        }
        for instance in &self.instance {
            if !rows.clone().any(|row| names(instance, row)) {
                let known = rows.map(|row| &*row.id.name);
                return Err(unmatched(&format!("{prefix}instance {instance}"), &instance.name, known));
            }
        }
        match self.is_by_control_plane() || rows.clone().any(|row| self.matches(row)) {
            true => Ok(()),
            false => Err(Diagnostic::new("no instance matches all of the selectors together")
                .hint("each one matches on its own; leave one out")),
        }
    }
}

fn unmatched<'a>(selector: &str, typed: &str, known: impl Iterator<Item = &'a str>) -> Diagnostic {
    let known: BTreeSet<_> = known.filter(|name| !name.is_empty()).collect();
    let nearest = text::did_you_mean(typed, known.iter().copied().filter(|name| *name != typed));
    Diagnostic::new(format!("{selector} matches nothing")).hint(match nearest {
        Some(nearest) => nearest,
        None if known.is_empty() || known.contains(typed) => "reconcile status lists the instances".into(),
        None => format!("choose from: {}", text::some_of(known, 10)),
    })
}

/// An entry of `holds:` in the config file.
#[derive(Clone, Deserialize)]
#[serde(from = "WrittenHold")]
pub struct Hold {
    pub selectors: Selectors,
    reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "selectors and a reason")]
struct WrittenHold {
    #[serde(default, deserialize_with = "one_or_many")]
    control_plane: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    service: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    organization: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    kind: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    namespace: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    instance: Vec<InstanceName>,
    reason: String,
}

impl From<WrittenHold> for Hold {
    fn from(written: WrittenHold) -> Self {
        let WrittenHold { control_plane, service, organization, kind, namespace, instance, reason } = written;
        Self { selectors: Selectors { control_plane, service, organization, kind, namespace, instance }, reason }
    }
}

impl Hold {
    pub fn diagnostic(&self) -> Diagnostic {
        Diagnostic::new(format!("on hold in the config file: {}", self.reason))
    }

    pub fn covers_control_plane(&self, name: &str) -> bool {
        self.selectors.is_by_control_plane() && self.selectors.allows_control_plane(name)
    }
}
