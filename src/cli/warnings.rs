//! Things that are allowed, and are more likely mistakes.

use std::collections::BTreeSet;

use super::app::App;
use crate::{
    cluster::Api,
    model::{Column, Diagnostic, InstanceId, text},
    profile::schema,
    run::Session,
};

/// Those about the portal, and what the command has to do without.
pub fn about_session(app: &App, session: &Session) -> Vec<Diagnostic> {
    let store = session.store.as_ref().err().map(|failure| failure.clone().about("halts and holds are unknown"));
    let portal = match &session.rows_failure {
        Some(failure) => vec![failure.clone().about("going on without the portal's rows, and so without its holds")],
        None => about_portal(app, session),
    };
    store.into_iter().chain(portal).collect()
}

/// Says that cron and colleagues cannot see `what`, if it has gone into the default store.
pub fn about_private_store(session: &Session, what: &str) -> Option<String> {
    let location = session.store.as_ref().ok()?.location();
    let note =
        format!("only runs that use {location} know of {what}; to share it with cron and colleagues, set --state-url");
    location.is_default().then_some(note)
}

/// Those that would let a run report that all is well, having compared too little.
pub fn about_portal(app: &App, session: &Session) -> Vec<Diagnostic> {
    let columns = session.portal.instance_columns();
    let is_returned = |name: &str| columns.iter().any(|column| column == name);
    let known = || InstanceId::COLUMNS.into_iter().chain(Column::ALL.map(Column::name));
    let unused = columns.iter().filter(|column| !known().any(|name| name == *column) && !app.config.mentions(column));
    let misspelt = unused.filter_map(|column| {
        let hint = text::did_you_mean(column, known().filter(|name| !is_returned(name)))?;
        Some(Diagnostic::new(format!("queries.instances returns {column}, which nothing uses")).hint(hint))
    });
    let empty = session
        .rows
        .is_empty()
        .then(|| Diagnostic::new("the portal lists no instances").hint("check the database URL and queries.instances"));
    let blank =
        app.config.path.as_ref().filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0));
    let blank = blank.map(|path| {
        Diagnostic::new(format!("the config file {} is empty, so there are no holds", path.display()))
            .hint("if that is meant, put a comment in it")
    });
    let standby = session.portal.is_standby().then(|| {
        Diagnostic::new("the portal database is a standby, so what it says may be out of date")
            .hint("changes are applied only from the primary; with several hosts, add target_session_attrs=primary")
    });
    misspelt.chain(standby).chain(empty).chain(blank).collect()
}

pub fn about_profile_names(app: &App, session: &Session) -> Vec<Diagnostic> {
    let kinds: BTreeSet<_> = session.rows.iter().map(|row| &*row.id.kind).collect();
    let unused = app.config.file.kinds.keys().filter(|key| !kinds.iter().any(|kind| kind.is_named(key)));
    let warning = |key: &String| {
        let hint = text::did_you_mean(key, kinds.iter().map(|kind| kind.name.as_str()));
        Diagnostic::new(format!("kinds.{key} fits no instance in the portal"))
            .hint(hint.unwrap_or_else(|| "write Kind or Kind.group".into()))
    };
    unused.map(warning).collect()
}

/// A path that the kind does not have turns its guard or its mask off. Old servers publish no schema.
pub async fn about_profile_paths(app: &App, api: &Api) -> Vec<Diagnostic> {
    let mut profiles = app.config.file.kinds.iter().filter(|(key, _)| api.kind().is_named(key)).peekable();
    if profiles.peek().is_none() {
        return Vec::new();
    }
    let Some(schema) = api.schema().await else { return Vec::new() };
    let mut warnings = Vec::new();
    for (key, profile) in profiles {
        for mistake in profile.all_paths().filter_map(|path| schema::check_path(&schema, &api.kind().name, path).err())
        {
            warnings.push(Diagnostic { message: format!("kinds.{key} {}", mistake.message), ..mistake });
        }
    }
    warnings
}
