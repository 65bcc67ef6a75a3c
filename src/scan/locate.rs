//! Finds what an operator has named, also where the portal no longer lists it.

use std::sync::Arc;

use futures::future::join_all;

use super::{Scanner, kinds_of};
use crate::{
    cluster::{Api, Error, ListPage, ListScope},
    config::Selectors,
    model::{Diagnostic, InstanceId, InstanceName, Kind, Object, Row, text},
};

pub struct Located {
    pub row: Arc<Row>,
    pub is_in_portal: bool,
}

pub struct Binding {
    pub api: Api,
    pub id: InstanceId,
    /// The instance that it names, which may be gone.
    pub instance: InstanceId,
    pub live: Object,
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
        self.try_locate(name, selectors, rows, search).await?.ok_or_else(|| NotLocated::no_such(name, rows))
    }

    /// `None` if there is no such instance.
    pub async fn try_locate(
        &self,
        name: &InstanceName,
        selectors: &Selectors,
        rows: &[Arc<Row>],
        search: Search,
    ) -> Result<Option<Located>, NotLocated> {
        if name.has_glob() {
            let diagnostic = Diagnostic::new(format!("{name} is a pattern, and a name must mean exactly one instance"));
            return Err(NotLocated::BadName(diagnostic.hint("write its name in full")));
        }
        let selectors = Selectors { instance: vec![name.clone()], ..selectors.clone() };
        let mut found: Vec<_> = rows.iter().filter(|row| selectors.matches(row)).cloned().collect();
        found.dedup_by(|a, b| a.id.identity() == b.id.identity());
        let in_portal = found.len();

        if found.is_empty() || (in_portal == 1 && search == Search::Everywhere) {
            let results = self.search(name, &selectors, rows, async |api| search_kind(api, name).await).await;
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
            [] => Ok(None),
            [row] => Ok(Some(Located { row: row.clone(), is_in_portal: in_portal == 1 })),
            _ => Err(NotLocated::BadName(name.ambiguity(found.iter().map(|row| &row.id)))),
        }
    }

    /// The bindings whose instance is gone, and that have this name or whose instance had it.
    pub async fn orphaned_bindings(
        &self,
        name: &InstanceName,
        selectors: &Selectors,
        rows: &[Arc<Row>],
    ) -> Result<Vec<Binding>, NotLocated> {
        let selectors = Selectors { instance: vec![name.clone()], ..selectors.clone() };
        let mut found = Vec::new();
        for result in
            self.search(name, &selectors, rows, async |api| self.orphans_of(api, name, &selectors).await).await
        {
            match result {
                Ok(orphans) => found.extend(orphans),
                // A role that may not list them could not delete them either.
                Err(Error::Forbidden(_)) => {}
                Err(error) => return Err(NotLocated::Unknown(cannot_search(name, error.diagnostic()))),
            }
        }
        match found.windows(2).all(|pair| pair[0].instance == pair[1].instance) {
            true => Ok(found),
            false => Err(NotLocated::BadName(name.ambiguity(found.iter().map(|orphan| &orphan.id)))),
        }
    }

    async fn orphans_of(
        &self,
        instances: &Api,
        name: &InstanceName,
        selectors: &Selectors,
    ) -> Result<Vec<Binding>, Error> {
        let namespace = name.namespace.as_deref().unwrap_or_default();
        let mut orphans = Vec::new();
        for binding in self.bindings(instances, namespace).await? {
            let is_meant =
                [&binding.id, &binding.instance].into_iter().any(|id| selectors.matches(&Row::unlisted(id.clone())));
            if is_meant && !exists(instances, &binding.instance).await? {
                orphans.push(binding);
            }
        }
        Ok(orphans)
    }

    /// The bindings to instances of this kind. An empty namespace means all of them.
    pub async fn bindings(&self, instances: &Api, namespace: &str) -> Result<Vec<Binding>, Error> {
        let Some(bindings) = self.planner.profiles.of(instances.kind()).platform().teardown().bindings else {
            return Ok(Vec::new());
        };
        let api = instances.cluster.api(&Kind::new(&instances.kind().api_version, bindings.kind)).await?;
        let mut listed = Vec::new();
        let decode = |page: ListPage| listed.extend(page.items.into_iter().map(|item| item.decode()));
        api.list(ListScope::namespace(namespace), |_| true, decode).await?;
        let mut found = Vec::new();
        for live in listed {
            let live = live?;
            let namespace = live.text(&["metadata", "namespace"]).unwrap_or_default();
            let id = api.id(namespace, live.name());
            let instance = instances.id(namespace, live.text(bindings.instance_name).unwrap_or_default());
            found.push(Binding { api: api.clone(), id, instance, live });
        }
        Ok(found)
    }

    /// Asks about each known kind, on each control plane that the name can mean.
    async fn search<T>(
        &self,
        name: &InstanceName,
        selectors: &Selectors,
        rows: &[Arc<Row>],
        ask: impl AsyncFn(&Api) -> Result<T, Error>,
    ) -> Vec<Result<T, Error>> {
        let kinds = kinds_of(rows);
        let is_searched = |plane: &&Arc<str>| {
            selectors.allows_control_plane(plane) && (name.control_plane.is_some() || self.hold_on(plane).is_none())
        };
        let searches = self.control_planes.names().filter(is_searched).map(async |plane| {
            let apis = self.known_apis(&self.connect(plane).await?, &kinds).await?;
            Ok::<_, Error>(join_all(apis.iter().map(|api| ask(api))).await)
        });
        let results = join_all(searches).await.into_iter();
        results.flat_map(|result| result.unwrap_or_else(|error| vec![Err(error)])).collect()
    }
}

impl NotLocated {
    pub fn no_such(name: &InstanceName, rows: &[Arc<Row>]) -> Self {
        let known = rows.iter().map(|row| &*row.id.name).filter(|known| *known != name.name);
        let hint =
            text::did_you_mean(&name.name, known).unwrap_or_else(|| "reconcile status lists the instances".into());
        let message = format!("there is no instance {name} of a kind that the portal or a profile names");
        Self::BadName(Diagnostic::new(message).hint(hint))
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
    Ok(Vec::from_iter(exists(api, &id).await?.then_some(id)))
}

async fn exists(api: &Api, id: &InstanceId) -> Result<bool, Error> {
    if id.defect().is_some() {
        return Ok(false);
    }
    match api.get_whole(id).await {
        Ok(_) => Ok(true),
        Err(Error::NotFound) => Ok(false),
        Err(error) => Err(error),
    }
}
