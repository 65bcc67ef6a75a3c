//! Turns the names that an operator has typed into targets.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;

use super::DeletionTarget;
use crate::{
    cluster::Error,
    config::Selectors,
    model::{Diagnostic, InstanceName, Row},
    scan::{Located, NotLocated, Scanner, Search},
};

/// The targets in the order of their names, each once. One name that means nothing fails them all.
pub async fn find<'a>(
    scanner: &'a Scanner,
    names: &[InstanceName],
    selectors: &Selectors,
    rows: &[Arc<Row>],
) -> Result<Vec<DeletionTarget<'a>>, NotLocated> {
    let mut targets = Vec::new();
    for found in join_all(names.iter().map(|name| named(scanner, name, selectors, rows))).await {
        targets.extend(found?);
    }
    let mut seen = HashSet::new();
    targets.retain(|target| seen.insert(target.instance.id.identity().map(str::to_owned)));
    Ok(targets)
}

/// The instance of this name. Failing that, bindings that have outlived their instance.
async fn named<'a>(
    scanner: &'a Scanner,
    name: &InstanceName,
    selectors: &Selectors,
    rows: &[Arc<Row>],
) -> Result<Vec<DeletionTarget<'a>>, NotLocated> {
    let unread = |error: Error| NotLocated::Unknown(error.diagnostic());
    let (name, absence) = match scanner.try_locate(name, selectors, rows, Search::Everywhere).await? {
        None => (name.clone(), NotLocated::no_such(name, rows)),
        Some(Located { row, is_in_portal }) => {
            let id = &row.id;
            match DeletionTarget::read(scanner, row.clone(), is_in_portal, id.clone()).await {
                Err(Error::NotFound) => {}
                target => return Ok(vec![target.map_err(unread)?]),
            }
            let in_full = InstanceName {
                control_plane: Some(id.control_plane.to_string()),
                namespace: Some(id.namespace_or_dash().to_owned()),
                name: id.name.to_string(),
            };
            let diagnostic =
                Diagnostic::new(format!("{id} is not on its control plane, so there is nothing to delete"))
                    .hint("if the portal still lists it, remove its row there");
            (in_full, NotLocated::BadName(diagnostic))
        }
    };
    let mut targets = Vec::new();
    for binding in scanner.orphaned_bindings(&name, selectors, rows).await? {
        let in_portal = Row::find(rows, &binding.instance);
        let row = in_portal.cloned().unwrap_or_else(|| Row::unlisted(binding.instance).into());
        targets.push(DeletionTarget::read(scanner, row, in_portal.is_some(), binding.id).await.map_err(unread)?);
    }
    if targets.is_empty() { Err(absence) } else { Ok(targets) }
}
