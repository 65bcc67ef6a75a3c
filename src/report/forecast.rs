//! The lines before the question: how the run is going to go.

use super::{Page, Tone};
use crate::{
    model::{Diagnostic, text},
    rollout::{Forecast, RolloutOptions, Step},
    run::ServicePreview,
};

/// More steps than this would hide the shape of a rollout.
const MOST_STEPS: usize = 8;

pub fn dismissals(page: &mut Page, dismissals: &[&String]) {
    if !dismissals.is_empty() {
        page.blank();
        page.line(&[(Tone::Caution, "--retry-failed dismisses:")]);
        dismissals.iter().for_each(|dismissal| page.prose(2, &[(Tone::Plain, dismissal)]));
    }
}

pub fn draw(page: &mut Page, services: &[ServicePreview], unverifiable: &[Diagnostic]) {
    let works = || services.iter().map(|service| &service.work);
    let mut lines = Vec::new();
    let (mut at_once, mut metadata_only) = (0, 0);
    for work in works() {
        let (forecast, options) = (&work.forecast, &work.assignment.options);
        metadata_only += forecast.metadata_only;
        let mut parts = Vec::new();
        if options.no_wait {
            at_once += forecast.instances() - forecast.metadata_only;
        } else {
            parts.extend(course(forecast, options));
        }
        parts.extend(later(forecast));
        if !parts.is_empty() {
            lines.push((&*work.name, parts.join("; ")));
        }
    }
    if lines.is_empty() && at_once + metadata_only == 0 && unverifiable.is_empty() {
        return;
    }

    page.blank();
    for (service, line) in lines {
        page.prose(0, &[(Tone::Strong, service), (Tone::Plain, ": "), (Tone::Plain, &line)]);
    }
    let direct = [
        (at_once, Tone::Caution, "with no canary and no health check (--no-wait)"),
        (metadata_only, Tone::Plain, "since only metadata changes"),
    ];
    for (count, tone, why) in direct.into_iter().filter(|(count, ..)| *count > 0) {
        page.prose(0, &[(tone, &format!("{} written at once, {why}", text::count(count, "instance")))]);
    }
    unverifiable.iter().for_each(|warning| page.diagnostic(&[(Tone::Caution, "warning: ")], warning));
    page.blank();
}

/// What this run writes and waits for.
fn course(forecast: &Forecast, options: &RolloutOptions) -> Option<String> {
    let mut steps = Vec::new();
    if forecast.resumed > 0 {
        steps.push(format!("waits for {} that an earlier run changed", text::count(forecast.resumed, "instance")));
    }
    let is_canary = |step: &Step| matches!(step, Step::Canary(_));
    for alike in forecast.steps.chunk_by(|a, b| is_canary(a) && is_canary(b)) {
        steps.push(match alike {
            [Step::Canary(_)] if forecast.steps.len() == 1 && forecast.waits.is_empty() => "1 instance".to_owned(),
            [Step::Canary(id)] if steps.is_empty() => format!("1 canary ({id})"),
            [Step::Canary(_)] => "1 canary".to_owned(),
            [Step::Wave(size)] if steps.is_empty() => text::count(*size, "instance"),
            [Step::Wave(size)] => text::number(*size),
            canaries => format!("{} canaries, one at a time", text::number(canaries.len())),
        });
    }
    if steps.len() > MOST_STEPS {
        let rest = steps.split_off(MOST_STEPS - 1);
        steps.push(format!("{} more steps", rest.len()));
    }
    let mut line = steps.join(", then ");
    if forecast.more_canaries > 0 {
        line += &format!(", of which {} go alone as canaries too", text::number(forecast.more_canaries));
    }
    if forecast.steps.iter().any(|step| matches!(step, Step::Wave(size) if *size > options.max_in_flight)) {
        line += &format!(", at most {} at a time", options.max_in_flight);
    }
    if !forecast.least_time.is_zero() {
        line += &format!("; takes at least {}", text::duration(forecast.least_time));
    }
    Some(line).filter(|_| !steps.is_empty())
}

/// What it leaves for a later run.
fn later(forecast: &Forecast) -> Option<String> {
    let times: Vec<_> = forecast.waits.values().filter_map(|wait| wait.not_before()).collect();
    let (instances, first) = (text::count(times.len(), "instance"), text::time(*times.iter().min()?));
    Some(match &forecast.later_canary {
        Some((canary, _)) => format!("{instances} scheduled; the canary is {canary}, whose window opens at {first}"),
        None => format!("{instances} scheduled, from {first}"),
    })
}
