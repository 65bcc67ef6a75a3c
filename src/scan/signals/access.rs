//! Reads parts of one kind, such as the pods of some namespaces: in one list or one by one, whichever is cheaper
//! and allowed.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep_until};

use super::{Found, lock};
use crate::{
    cluster::{Api, Error, Pace, PodListing},
    model::Diagnostic,
};

/// So few parts are always read one by one.
const FEW: usize = 4;
/// A request of its own costs the server about as much as listing this many objects.
const LISTED_PER_REQUEST: usize = 20;
/// A paced request also waits for its turn, so a list may be this much longer, as long as it proves quicker.
const LISTED_PER_PACED_REQUEST: usize = 200;
/// After a paced list of everything, the next one waits this many times as long as it took.
const REST: u32 = 3;
/// A role that is refused this many namespaces, and granted none, is taken to have none.
const REFUSALS: usize = 16;

/// What a run has learnt about one kind on one control plane.
#[derive(Default)]
pub struct Access {
    known: Mutex<Permissions>,
    /// When the next paced list of everything may start. Held while one is being read.
    rested: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Permissions {
    may_list_all: Option<bool>,
    /// How many objects that list has, or at least has.
    size: usize,
    /// How long it last took, with the rest after it.
    cycle: Duration,
    /// By what a role grants: a namespace, or the empty one for a cluster-scoped kind.
    may_read: HashMap<String, bool>,
    has_any_grant: bool,
}

impl Permissions {
    fn is_refused(&self, namespace: &str) -> bool {
        self.may_read.get(namespace) == Some(&false) || (!self.has_any_grant && self.may_read.len() >= REFUSALS)
    }
}

impl Access {
    pub fn is_untried(&self) -> bool {
        let known = lock(&self.known);
        known.may_list_all.is_none() && known.may_read.is_empty()
    }

    /// Lists the whole kind, if that is allowed and better than `parts` requests. Returns whether it did.
    /// If not, `take` may have seen some of the objects.
    pub async fn list_all(
        &self,
        api: &Api,
        parts: usize,
        pace: Option<&Pace>,
        take: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<bool, Diagnostic> {
        let most = parts * if pace.is_some() { LISTED_PER_PACED_REQUEST } else { LISTED_PER_REQUEST };
        let is_promising = {
            let known = lock(&self.known);
            let is_quicker = pace.is_none() || known.cycle <= Pace::INTERVAL * parts as u32;
            parts > FEW && known.may_list_all != Some(false) && known.size <= most && is_quicker
        };
        if !is_promising {
            return Ok(false);
        }
        let mut rested = if pace.is_some() { Some(self.rested.lock().await) } else { None };
        if let Some(Some(until)) = rested.as_deref() {
            sleep_until(*until).await;
        }
        let listed = api.list_each(PodListing { namespace: "", labels: "", most, pace }, take).await;
        let mut known = lock(&self.known);
        match listed {
            Ok(listed) => {
                (known.may_list_all, known.size, known.has_any_grant) = (Some(true), listed.size, true);
                known.cycle = listed.took * (1 + REST);
                if let Some(rested) = &mut rested {
                    **rested = Some(Instant::now() + listed.took * REST);
                }
                Ok(listed.is_whole)
            }
            Err(Error::Forbidden(_)) => {
                known.may_list_all.get_or_insert(false);
                Ok(false)
            }
            Err(error) => Err(failure(api, &error)),
        }
    }

    /// Sends each request, unless its namespace is known to be refused. The results are in the same order.
    pub async fn read_each<T>(
        &self,
        api: &Api,
        requests: Vec<(&str, impl Future<Output = Result<T, Error>>)>,
    ) -> Vec<Found<T>> {
        let mut results: Vec<Found<T>> = requests.iter().map(|_| Ok(None)).collect();
        let mut waiting = requests.into_iter().enumerate();
        let mut running = FuturesUnordered::new();
        loop {
            // One at a time until the role is known to allow any, so that a refusal is not collected many times over.
            let at_once = if lock(&self.known).has_any_grant { api.cluster.limits.concurrency } else { 1 };
            while running.len() < at_once {
                let Some((place, (namespace, request))) = waiting.next() else { break };
                if !lock(&self.known).is_refused(namespace) {
                    running.push(async move { (place, namespace, request.await) });
                }
            }
            let Some((place, namespace, result)) = running.next().await else { return results };
            results[place] = self.learn(api, namespace, result);
        }
    }

    fn learn<T>(&self, api: &Api, namespace: &str, result: Result<T, Error>) -> Found<T> {
        let mut known = lock(&self.known);
        // A server that is starting up refuses everyone for a moment. That must not cost a signal for the whole run.
        let was_allowed =
            known.may_read.get(namespace) == Some(&true) || (api.is_namespaced() && known.may_list_all == Some(true));
        match result {
            Ok(_) | Err(Error::NotFound) => {
                known.may_read.insert(namespace.to_owned(), true);
                known.has_any_grant = true;
                Ok(result.ok())
            }
            Err(Error::Forbidden(_)) if !was_allowed => {
                known.may_read.insert(namespace.to_owned(), false);
                Ok(None)
            }
            Err(error) => Err(failure(api, &error)),
        }
    }
}

fn failure(api: &Api, error: &Error) -> Diagnostic {
    error.diagnostic().about(format_args!("cannot read {}", api.plural()))
}
