//! Lists for watching health: of pods and composites, again and again, and so at a pace.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::core::params::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

use super::{
    Api, Cluster, Error,
    api::Resource,
    list::{FIRST_PAGE_ITEMS, ListMeta, fitting},
};

/// Spaces out the requests of all that share it, to just under eight a second.
#[derive(Default)]
pub struct Pace(Mutex<Option<Instant>>);

impl Pace {
    pub const INTERVAL: Duration = Duration::from_millis(130);

    pub async fn turn(&self) {
        let mut last = self.0.lock().await;
        if let Some(last) = *last {
            sleep_until(last + Self::INTERVAL).await;
        }
        *last = Some(Instant::now());
    }
}

pub struct PodListing<'a> {
    /// Empty for all of them.
    pub namespace: &'a str,
    /// A label selector, which may be empty.
    pub labels: &'a str,
    /// The list is given up once it turns out to be longer than this.
    pub most: usize,
    pub pace: Option<&'a Pace>,
}

pub struct ListedPods {
    pub is_whole: bool,
    /// How many objects there are, or at least are.
    pub size: usize,
    /// Not counting the waits for its turns.
    pub took: Duration,
}

#[derive(Deserialize)]
struct RawPage<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
    metadata: ListMeta,
}

impl Cluster {
    /// Every control plane serves pods, so this needs no discovery.
    pub fn pods(self: &Arc<Self>) -> Api {
        let pods = APIResource { kind: "Pod".into(), name: "pods".into(), namespaced: true, ..APIResource::default() };
        Api::new(self.clone(), Resource::new("v1", pods).into())
    }
}

impl Api {
    /// Hands over each object's JSON while the next page is being fetched.
    pub async fn list_each(
        &self,
        listing: PodListing<'_>,
        mut take: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<ListedPods, Error> {
        let not_a_list = |_| Error::from(self.cluster.not_kubernetes("something other than a list"));
        let label_selector = Some(listing.labels.to_owned()).filter(|labels| !labels.is_empty());
        let params = ListParams { label_selector, ..ListParams::default() };
        let (started, mut seen) = (Instant::now(), 0);
        let mut waited = wait(listing.pace).await;
        let mut pending = self.fetch_page(listing.namespace, params.clone().limit(FIRST_PAGE_ITEMS as u32));
        loop {
            let body = pending.await.expect("fetching does not panic")?;
            let RawPage { items, metadata } = serde_json::from_slice(&body).map_err(not_a_list)?;
            seen += items.len();
            let size = seen + metadata.remaining_item_count.unwrap_or(0);
            let is_whole = metadata.next.is_empty();
            if is_whole || size > listing.most {
                items.iter().try_for_each(|item| take(item.get())).map_err(not_a_list)?;
                return Ok(ListedPods { is_whole, size, took: started.elapsed().saturating_sub(waited) });
            }
            waited += wait(listing.pace).await;
            let next = params.clone().limit(fitting(items.len(), body.len())).continue_token(&metadata.next);
            pending = self.fetch_page(listing.namespace, next);
            items.iter().try_for_each(|item| take(item.get())).map_err(not_a_list)?;
        }
    }
}

async fn wait(pace: Option<&Pace>) -> Duration {
    let started = Instant::now();
    if let Some(pace) = pace {
        pace.turn().await;
    }
    started.elapsed()
}
