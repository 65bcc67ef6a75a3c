//! Lists a kind page by page. Every list is a consistent read, never one from a stale cache.

use bytes::Bytes;
use kube::core::params::ListParams;
use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use super::{Api, Error, transport::Request};
use crate::model::RawObject;

/// Large enough that round trips hardly count, and small enough to keep memory flat.
const PAGE_BYTES: usize = 3 * 1024 * 1024;
/// The size of the objects is not known yet.
const FIRST_PAGE_ITEMS: usize = 100;

#[derive(Deserialize)]
pub struct ListPage<'a> {
    #[serde(borrow)]
    pub items: Vec<RawObject<'a>>,
    metadata: ListMeta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMeta {
    #[serde(default)]
    resource_version: String,
    #[serde(default, rename = "continue")]
    next: String,
    remaining_item_count: Option<usize>,
}

impl ListPage<'_> {
    /// How many objects follow, if the server says.
    pub fn remaining(&self) -> Option<usize> {
        self.metadata.remaining_item_count
    }
}

/// Where a list starts.
#[derive(Clone, Copy)]
pub struct ListScope<'a> {
    /// Empty for all of them.
    pub namespace: &'a str,
    /// Only objects of this name.
    pub name: Option<&'a str>,
    /// How many objects the caller is after.
    pub expected: usize,
}

impl<'a> ListScope<'a> {
    pub fn namespace(namespace: &'a str) -> Self {
        Self { namespace, name: None, expected: FIRST_PAGE_ITEMS }
    }
}

impl Api {
    /// Hands over each page while the next is being fetched. `wants_more` is asked before that one
    /// is requested. Returns whether the list was read to its end.
    pub async fn list(
        &self,
        scope: ListScope<'_>,
        wants_more: impl Fn(&ListPage) -> bool,
        mut take: impl FnMut(ListPage),
    ) -> Result<bool, Error> {
        let field_selector = scope.name.map(|name| format!("metadata.name={name}"));
        let params = ListParams { field_selector, ..ListParams::default() };
        let first = params.clone().limit(scope.expected.clamp(1, FIRST_PAGE_ITEMS) as u32);
        let mut pending = self.fetch_page(scope.namespace, first);
        loop {
            let body = pending.await.expect("fetching does not panic")?;
            let page = self.parse_page(&body)?;
            let is_last = page.metadata.next.is_empty();
            if is_last || !wants_more(&page) {
                take(page);
                return Ok(is_last);
            }
            let fitting = (page.items.len() * PAGE_BYTES / body.len()).clamp(10, 5000);
            let next = params.clone().limit(fitting as u32).continue_token(&page.metadata.next);
            pending = self.fetch_page(scope.namespace, next);
            take(page);
        }
    }

    /// The version from which a watch sees everything that happens after this call.
    pub(super) async fn current_version(&self) -> Result<String, Error> {
        let pending = self.fetch_page("", ListParams::default().limit(1));
        let body = pending.await.expect("fetching does not panic")?;
        Ok(self.parse_page(&body)?.metadata.resource_version)
    }

    fn parse_page<'a>(&self, body: &'a [u8]) -> Result<ListPage<'a>, Error> {
        serde_json::from_slice(body).map_err(|_| self.cluster.not_kubernetes("something other than a list").into())
    }

    fn fetch_page(&self, namespace: &str, mut params: ListParams) -> AbortOnDropHandle<Result<Bytes, Error>> {
        let (api, collection) = (self.clone(), self.collection(namespace));
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                let request = Request::new(collection.list(&params), api.action("list"))?;
                match api.cluster.send(&request, &api.resource.reads).await {
                    Err(Error::TooLarge(_)) if params.limit > Some(50) => params.limit = Some(50),
                    reply => return Ok(reply?.body),
                }
            }
        }))
    }
}
