//! Fetches the objects of one kind, by listing or by name, whichever is cheaper and allowed.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures::{StreamExt, stream};

use super::Unmanaged;
use crate::{
    cluster::{Api, Error, ListPage, ListScope},
    model::{Object, Row},
};

/// Reading one object by name costs the server about as much as listing this many.
const LISTED_PER_GET: usize = 8;
const LIST_ATTEMPTS: usize = 3;

/// Hands over each row exactly once.
pub async fn fetch(
    api: &Api,
    rows: Vec<Arc<Row>>,
    unmanaged: Option<&Unmanaged>,
    mut take: impl FnMut(Arc<Row>, Result<Object, Error>),
) {
    let mut by_name = Vec::new();
    let mut unseen = HashMap::with_capacity(rows.len());
    let mut places = HashMap::with_capacity(rows.len());
    for (place, row) in rows.iter().enumerate() {
        let twin = places.insert((&*row.id.namespace, &*row.id.name), place);
        by_name.extend(twin.and_then(|twin| unseen.remove(&twin)));
        unseen.insert(place, row);
    }
    let first = rows.first().map_or("", |row| &row.id.namespace);
    let is_one_namespace = unmanaged.is_none() && rows.iter().all(|row| *row.id.namespace == *first);
    let mut scope = ListScope::namespace(if is_one_namespace { first } else { "" });
    if unmanaged.is_none() {
        scope.expected = rows.len();
    }

    let attempts = if rows.len() > LISTED_PER_GET || unmanaged.is_some() { LIST_ATTEMPTS } else { 0 };
    let mut listed = Ok(false);
    for _ in 0..attempts {
        let desired = AtomicUsize::new(places.len());
        let is_worth_it = |page: &ListPage| {
            let here = page.items.iter().filter(|item| places.contains_key(&(item.namespace(), item.name()))).count();
            let after = desired.load(Relaxed).saturating_sub(here);
            desired.store(after, Relaxed);
            unmanaged.is_some() || (after > 0 && page.remaining().is_none_or(|left| left < after * LISTED_PER_GET))
        };
        let read_page = |page: ListPage| {
            for item in page.items {
                match places.get(&(item.namespace(), item.name())).copied() {
                    Some(place) => {
                        if let Some(row) = unseen.remove(&place) {
                            take(row.clone(), item.decode().map_err(Error::from));
                        }
                    }
                    None => {
                        if let Some(found) = unmanaged {
                            found.add(api.id(item.namespace(), item.name()), item);
                        }
                    }
                }
            }
        };
        listed = api.list(scope, is_worth_it, read_page).await;
        if !matches!(listed, Err(Error::Expired)) {
            break;
        }
    }
    if let (Err(error), Some(unmanaged)) = (&listed, unmanaged) {
        unmanaged.add_gap(error);
    }
    match listed {
        Ok(true) => unseen.into_values().for_each(|row| take(row.clone(), Err(Error::NotFound))),
        _ => by_name.extend(unseen.into_values()),
    }

    let by_name: Vec<_> = by_name.into_iter().cloned().collect();
    let get = |row: Arc<Row>| async move {
        let live = api.get(&row.id).await;
        (row, live)
    };
    let mut fetched = stream::iter(by_name).map(get).buffer_unordered(api.cluster.limits.concurrency);
    while let Some((row, live)) = fetched.next().await {
        take(row, live);
    }
}
