//! Finds the one instance that an operator has named, also where the portal no longer lists it.

use std::sync::Arc;

use futures::future::join_all;

use super::{Scanner, kinds_of};
use crate::{
    cluster::{Api, Error, ListPage, ListScope},
    config::Selectors,
    model::{Diagnostic, InstanceId, InstanceName, Row, text},
};

pub struct Located {
    pub row: Arc<Row>,
    pub is_in_portal: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// Take the portal's word if it has the name.
    PortalFirst,
    /// Make sure that no object outside the portal has the name too.
    Everywhere,
}

pub enum NotLocated {
    /// There is none, or more than one.
    BadName(Diagnostic),
    /// A control plane could not be searched.
    Unknown(Diagnostic),
}

impl Scanner {
    pub async fn locate(
        &self,
        name: &InstanceName,
        selectors: &Selectors,
        rows: &[Arc<Row>],
        search: Search,
    ) -> Result<Located, NotLocated> {
        if name.has_glob() {
            let diagnostic = Diagnostic::new(format!("{name} is a pattern, and this takes exactly one instance"));
            return Err(NotLocated::BadName(diagnostic.hint("write its name in full")));
        }
        let selectors = Selectors { instance: vec![name.clone()], ..selectors.clone() };
        let mut found: Vec<_> = rows.iter().filter(|row| selectors.matches(row)).cloned().collect();
        found.dedup_by(|a, b| a.id.identity() == b.id.identity());
        let in_portal = found.len();

        if found.is_empty() || (in_portal == 1 && search == Search::Everywhere) {
            let kinds = kinds_of(rows);
            let is_searched = |plane: &&Arc<str>| {
                selectors.allows_control_plane(plane) && (name.control_plane.is_some() || self.hold_on(plane).is_none())
            };
            let searches = self.control_planes.names().filter(is_searched).map(async |plane| {
                let apis = self.known_apis(&self.connect(plane).await?, &kinds).await?;
                Ok::<_, Error>(join_all(apis.iter().map(|api| search_kind(api, name))).await)
            });
            let results =
                join_all(searches).await.into_iter().flat_map(|result| result.unwrap_or_else(|error| vec![Err(error)]));
            let mut forbidden = None;
            for result in results {
                match result {
                    Ok(ids) => {
                        let is_new = |row: &Row| selectors.matches(row) && Row::find(rows, &row.id).is_none();
                        found.extend(ids.into_iter().map(Row::unlisted).filter(is_new).map(Arc::new));
                    }
                    Err(Error::Forbidden(diagnostic)) => forbidden = Some(diagnostic),
                    Err(error) => return Err(NotLocated::Unknown(cannot_search(name, error.diagnostic()))),
                }
            }
            if let Some(diagnostic) = forbidden.filter(|_| found.is_empty() && name.namespace.is_none()) {
                return Err(NotLocated::BadName(cannot_search(name, diagnostic)));
            }
        }
        match &found[..] {
            [row] => Ok(Located { row: row.clone(), is_in_portal: in_portal == 1 }),
            [] => {
                let known = rows.iter().map(|row| &*row.id.name).filter(|known| *known != name.name);
                let hint = text::did_you_mean(&name.name, known);
                let diagnostic = Diagnostic::new(format!(
                    "there is no instance {name} of a kind that the portal or a profile names"
                ));
                Err(NotLocated::BadName(
                    diagnostic.hint(hint.unwrap_or_else(|| "reconcile status lists the instances".into())),
                ))
            }
            _ => Err(NotLocated::BadName(name.ambiguity(found.iter().map(|row| &row.id)))),
        }
    }
}

fn cannot_search(name: &InstanceName, cause: Diagnostic) -> Diagnostic {
    let cause = cause.about(format_args!("cannot look for {name}"));
    match name.control_plane {
        Some(_) => cause,
        None => cause.hint("write CONTROL_PLANE/NAMESPACE/NAME, so that nothing else has to be searched"),
    }
}

async fn search_kind(api: &Api, name: &InstanceName) -> Result<Vec<InstanceId>, Error> {
    let namespace = match (name.namespace.as_deref(), api.is_namespaced()) {
        (Some("-") | None, false) => "",
        (Some("-"), true) | (Some(_), false) => return Ok(Vec::new()),
        (Some(namespace), true) => namespace,
        (None, true) => {
            let mut ids = Vec::new();
            let scope = ListScope { name: Some(&name.name), ..ListScope::namespace("") };
            let add = |page: ListPage| ids.extend(page.items.iter().map(|item| api.id(item.namespace(), item.name())));
            return api.list(scope, |_| true, add).await.map(|_| ids);
        }
    };
    let id = api.id(namespace, &name.name);
    match id.defect() {
        Some(_) => Ok(Vec::new()),
        None => match api.get_whole(&id).await {
            Ok(_) => Ok(vec![id]),
            Err(Error::NotFound) => Ok(Vec::new()),
            Err(error) => Err(error),
        },
    }
}
