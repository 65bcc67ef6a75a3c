//! Checks the selectors of the config file's holds, stages and windows against the portal.
//!
//! With a typo in one, a customer would go unprotected, so that stops the run. A customer's deleting
//! an instance must not, so the store remembers the rules that have matched before.

use std::collections::BTreeSet;

use super::Session;
use crate::{
    config::{Holds, Selectable, Selectors},
    model::{Diagnostic, Digest, text},
};

pub(super) const MEMO: &str = "matched_rules";
/// Finding the nearest name takes long in a large portal, so only this many rules are explained.
const EXPLAINED: usize = 5;

/// What the check has found, short of an error.
#[derive(Default)]
pub struct CheckedRules {
    pub warnings: Vec<Diagnostic>,
    /// What the store should remember from now on, if that has changed.
    pub(super) memo: Option<BTreeSet<Digest>>,
}

fn name((kind, number): (&str, usize)) -> String {
    format!("{kind} {number} in the config file")
}

fn digest(selectors: &Selectors) -> Digest {
    Digest::of(&[&selectors.to_string()])
}

pub fn check_config_rules(session: &Session) -> Result<CheckedRules, Diagnostic> {
    let mut checked = CheckedRules::default();
    if session.rows_failure.is_some() {
        return Ok(checked);
    }
    check_stored_holds(session)?;
    if !session.has_all_rows {
        return Ok(checked);
    }
    for (rule, selectors) in session.config.selectors() {
        selectors.check_columns(session.portal.instance_columns(), "").map_err(|error| error.about(name(rule)))?;
    }

    let before: BTreeSet<Digest> = session.shared().memo(MEMO).unwrap_or_default();
    let planes: Vec<_> = session.control_planes.names().map(|name| &**name).collect();
    let known = Selectable { rows: &session.rows, control_planes: &planes, services: &[] };
    let mut unexplained = 0;
    for (rule, selectors) in doubtful_rules(session) {
        let is_excused = !selectors.instance.is_empty() || before.contains(&digest(&selectors));
        if is_excused && checked.warnings.len() >= EXPLAINED {
            unexplained += 1;
            continue;
        }
        let Err(unmatched) = selectors.verify(&known, "") else { continue };
        if !unmatched.may_be_deleted && !before.contains(&digest(&selectors)) {
            return Err(unmatched.diagnostic.about(name(rule)));
        }
        let hint = unmatched.diagnostic.hint.clone().unwrap_or_default();
        let hint = format!("remove it if its instances have been deleted; otherwise: {hint}");
        checked.warnings.push(unmatched.diagnostic.about(name(rule)).hint(hint));
    }
    if unexplained > 0 {
        let more = text::count(unexplained, "more rule");
        checked.warnings.push(Diagnostic::new(format!("{more} in the config file match nothing")));
    }

    let by_group = session.config.selectors().filter(|(_, selectors)| selectors.instance.is_empty());
    let matched: BTreeSet<_> = by_group.map(|(_, selectors)| digest(selectors)).collect();
    // Colleagues may have other config files, so nothing is forgotten.
    checked.memo = (!matched.is_subset(&before)).then(|| &matched | &before);
    Ok(checked)
}

/// A colleague's query may have more columns. Without them, that hold would hold nothing here.
fn check_stored_holds(session: &Session) -> Result<(), Diagnostic> {
    for hold in session.shared().holds.iter().filter(|hold| !hold.rule.is_over(session.read_at)) {
        let checked = hold.selectors().try_for_each(|it| it.check_columns(session.portal.instance_columns(), "--"));
        let hint = || format!("use the query that they used, or lift it: reconcile release {}", hold.number);
        checked.map_err(|error| error.about(format_args!("hold {} by {}", hold.number, hold.who)).hint(hint()))?;
    }
    Ok(())
}

/// All but the holds that have ended or are known to match.
fn doubtful_rules(session: &Session) -> Vec<((&'static str, usize), Selectors)> {
    let holds = &session.config.file.holds;
    let fitting = Holds::new(holds, &[], &session.config.stages, session.read_at).fitting(&session.rows);
    let in_index = (0..holds.len()).filter(|place| !holds[*place].0.is_over(session.read_at));
    let is_idle = |(place, fits): &(usize, bool)| !fits || holds[*place].0.selectors.has_alternatives();
    let idle: BTreeSet<_> = in_index.zip(fitting).filter(is_idle).map(|(place, _)| place).collect();
    let rules =
        session.config.selectors().enumerate().filter(|(place, _)| *place >= holds.len() || idle.contains(place));
    let rules = rules.map(|(_, (rule, selectors))| (rule, selectors.with_stages(&session.config.stages)));
    rules.collect()
}
