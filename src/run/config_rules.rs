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

impl Session<'_> {
    pub fn check_config_rules(&self) -> Result<CheckedRules, Diagnostic> {
        let mut checked = CheckedRules::default();
        if self.rows_failure.is_some() {
            return Ok(checked);
        }
        self.check_stored_holds()?;
        if !self.has_all_rows {
            return Ok(checked);
        }
        for (rule, selectors) in self.config.selectors() {
            selectors.check_columns(self.portal.instance_columns(), "").map_err(|error| error.about(name(rule)))?;
        }

        let before: BTreeSet<Digest> = self.shared().memo(MEMO).unwrap_or_default();
        let planes: Vec<_> = self.control_planes.names().map(|name| &**name).collect();
        let known = Selectable { rows: &self.rows, control_planes: &planes, services: &[] };
        let mut unexplained = 0;
        for (rule, selectors) in self.doubtful_rules() {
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

        let by_group = self.config.selectors().filter(|(_, selectors)| selectors.instance.is_empty());
        let matched: BTreeSet<_> = by_group.map(|(_, selectors)| digest(selectors)).collect();
        // Colleagues may have other config files, so nothing is forgotten.
        checked.memo = (!matched.is_subset(&before)).then(|| &matched | &before);
        Ok(checked)
    }

    /// A colleague's query may have more columns. Without them, that hold would hold nothing here.
    fn check_stored_holds(&self) -> Result<(), Diagnostic> {
        for hold in self.shared().holds.iter().filter(|hold| !hold.rule.is_over(self.read_at)) {
            let checked = hold.selectors().try_for_each(|it| it.check_columns(self.portal.instance_columns(), "--"));
            let hint = || format!("use the query that they used, or lift it: reconcile release {}", hold.number);
            checked.map_err(|error| error.about(format_args!("hold {} by {}", hold.number, hold.who)).hint(hint()))?;
        }
        Ok(())
    }

    /// All but the holds that have ended or are known to match.
    fn doubtful_rules(&self) -> Vec<((&'static str, usize), Selectors)> {
        let holds = &self.config.file.holds;
        let fitting = Holds::new(holds, &[], &self.config.stages, self.read_at).fitting(&self.rows);
        let in_index = (0..holds.len()).filter(|place| !holds[*place].0.is_over(self.read_at));
        let is_idle = |(place, fits): &(usize, bool)| !fits || holds[*place].0.selectors.has_alternatives();
        let idle: BTreeSet<_> = in_index.zip(fitting).filter(is_idle).map(|(place, _)| place).collect();
        let rules =
            self.config.selectors().enumerate().filter(|(place, _)| *place >= holds.len() || idle.contains(place));
        let rules = rules.map(|(_, (rule, selectors))| (rule, selectors.with_stages(&self.config.stages)));
        rules.collect()
    }
}
