//! Finds the selectors that are typos, and says what was probably meant.

use std::{collections::BTreeSet, sync::Arc};

use super::{Facet, Selectors, glob, names};
use crate::model::{Diagnostic, Row, text};

/// A value of a selector that fits no instance.
pub struct Unmatched {
    pub diagnostic: Diagnostic,
    /// It names one instance, or each value fits on its own. That is also what a deletion leaves.
    pub may_be_deleted: bool,
}

impl Selectors {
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
    pub fn verify(&self, known: &Selectable, prefix: &str) -> Result<(), Unmatched> {
        let rows = || known.rows.iter().map(Arc::as_ref);
        // This comes first, since the last instance of an organization takes that along when it goes.
        if let Some(instance) = self.instance.iter().find(|instance| !rows().any(|row| names(instance, row))) {
            if instance.name.contains([',', ' ']) {
                let diagnostic = Diagnostic::new(format!("{prefix}instance {instance} is not one name"))
                    .hint("give each on its own, as in --instance git --instance wiki, or instance: [git, wiki]");
                return Err(Unmatched { diagnostic, may_be_deleted: false });
            }
            let values = rows().map(|row| &*row.id.name);
            return Err(unmatched(&format!("{prefix}instance {instance}"), &instance.name, values, true));
        }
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
        if self.is_by_control_plane() || self.is_by_service() || rows().any(|row| self.matches(row)) {
            return Ok(());
        }
        let diagnostic = Diagnostic::new("no instance matches all of the selectors together")
            .hint("each one matches on its own; leave one out");
        Err(Unmatched { diagnostic, may_be_deleted: true })
    }
}

/// What selectors can name.
pub struct Selectable<'a> {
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
