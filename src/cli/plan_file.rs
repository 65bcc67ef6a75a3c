//! `--save` and `--plan`.

use std::{fs, path::Path};

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use ring::rand::{SystemRandom, generate};

use crate::{
    model::{Diagnostic, plumbing::Versioned, text},
    plan::saved::{SavedPlan, Undoes, VERSION},
    report::json,
    run::Review,
    store::write_atomically,
};

/// Returns what to tell the operator.
pub fn save(path: &Path, review: &Review, undoes: Option<Undoes>) -> Result<String, Diagnostic> {
    let write = || {
        let salt: [u8; 32] = generate(&SystemRandom::new()).map_err(|_| anyhow!("no random numbers"))?.expose();
        let plan = SavedPlan::new(
            review.plans(),
            undoes,
            &review.scanner.planner.rules.only,
            text::sha256_hex(&salt),
            Timestamp::now(),
        );
        write_atomically(path, 0o600, |file| file.write_all(json::to_text(&plan).as_bytes()))?;
        anyhow::Ok((plan.instances.len(), plan.command()))
    };
    let (count, command) = write().map_err(|error| {
        Diagnostic::new(format!("cannot save the plan as {}: {error:#}", path.display()))
            .hint("its folder must exist and be writable")
    })?;
    Ok(format!(
        "Saved the changes to {}. To apply them: {command} --plan {}",
        text::count(count, "instance"),
        path.display()
    ))
}

/// `undoes` is the run that the command rolls back, if it does.
pub fn load(path: &Path, undoes: Option<&Undoes>) -> Result<SavedPlan, Diagnostic> {
    let read = || {
        let bytes = fs::read(path).context("cannot read it")?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // The parser's message could quote a value, and this may be some other file.
        let malformed =
            |error: serde_json::Error| anyhow!("it is not a saved plan, or is damaged at line {}", error.line());
        let Versioned { version } = serde_json::from_str(&text).map_err(malformed)?;
        anyhow::ensure!(version <= VERSION, "it has the newer format {version}; upgrade reconcile");
        serde_json::from_str(&text).map_err(malformed)
    };
    let plan: SavedPlan = read().map_err(|error| {
        Diagnostic::new(format!("plan {}: {error:#}", path.display()))
            .hint("make one with: reconcile --diff --save FILE")
    })?;
    if plan.undoes().as_ref() != undoes {
        let diagnostic = Diagnostic::new(format!("plan {} was saved by another command", path.display()));
        return Err(diagnostic.hint(format!("apply it with:\n{} --plan {}", plan.command(), path.display())));
    }
    Ok(plan)
}
