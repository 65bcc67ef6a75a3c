//! What a control plane's role must allow, and what it costs if it does not.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};

use super::{app::App, warnings};
use crate::{
    cluster::{Api, Error},
    model::{Diagnostic, Row, text},
    report::check::{Check, Severity},
    scan::Scanner,
};

pub async fn check_kind(app: &App, scanner: &Scanner, api: &Api, rows: &[Arc<Row>]) -> Result<Vec<Check>, Error> {
    let cluster = &api.cluster;
    let namespaces: BTreeSet<_> = rows.iter().map(|row| &*row.id.namespace).collect();
    let (own, resource) = ((api.kind().group(), api.plural()), api.resource_name());
    let mut needs = vec![
        ("get", own, Severity::Failed, "no instance can be read"),
        ("patch", own, Severity::Failed, "only --diff --no-dry-run works"),
        (
            "list",
            own,
            Severity::Warning,
            "each instance takes its own request, which is slower, and status cannot show unmanaged objects",
        ),
        ("watch", own, Severity::Warning, "a rollout polls for health, which takes more requests"),
        ("delete", own, Severity::Warning, "force-delete works only on an instance that is already being deleted"),
    ];
    if scanner.planner.profile(&rows[0]).platform().reads_secrets() {
        needs.push(("get", ("", "secrets"), Severity::Warning, "an instance with parameters from a Secret is unknown"));
    }
    if app.defaults().events {
        needs.push(("create", ("", "events"), Severity::Warning, "no Events are recorded"));
    }
    let check = async |(verb, (group, plural), severity, cost): (&'static str, (&str, &str), Severity, &str)| {
        if cluster.may(verb, group, plural, "").await? {
            return Ok(None);
        }
        // Lists and watches span all namespaces; the rest may be granted one namespace at a time.
        let narrower = namespaces.iter().filter(|_| api.is_namespaced() && !["list", "watch"].contains(&verb));
        let ask = async |namespace: &&str| cluster.may(verb, group, plural, namespace).await;
        let allowed: Vec<_> =
            stream::iter(narrower).map(ask).buffered(cluster.limits.concurrency).try_collect().await?;
        if !allowed.is_empty() && !allowed.contains(&false) {
            return Ok(None);
        }
        let denied =
            namespaces.iter().zip(&allowed).filter(|(_, is_allowed)| !**is_allowed).map(|(namespace, _)| namespace);
        let place = if allowed.contains(&true) { format!(" in {}", text::some_of(denied, 3)) } else { String::new() };
        let diagnostic = Diagnostic::new(format!("may not {verb} {plural}{place}, so {cost}"))
            .hint(format!("add to the role: {{apiGroups: [\"{group}\"], resources: [{plural}], verbs: [{verb}]}}"));
        Ok::<_, Error>(Some(Check { severity, subject: cluster.name.to_string(), message: diagnostic }))
    };
    let lacking: Vec<_> = try_join_all(needs.into_iter().map(check)).await?.into_iter().flatten().collect();
    let is_usable = !lacking.iter().any(Check::has_failed);
    let served =
        is_usable.then(|| Check::ok(&cluster.name, format!("{resource}: {}", text::count(rows.len(), "instance"))));
    let misspelt = warnings::about_profile_paths(app, api)
        .await
        .into_iter()
        .map(|diagnostic| Check::warning(&cluster.name, diagnostic));
    Ok(served.into_iter().chain(lacking).chain(misspelt).collect())
}
