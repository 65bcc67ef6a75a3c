//! Everything that one test owns.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::{Value, json};

use crate::database::Session;
use crate::runtime::lock;
use crate::servers::supervisor::Scratch;
use crate::{ACME, Cluster, Database, Kind, Object, Portal, ZONE_A, ZONE_B};

/// The label by which webhooks find a world's namespaces.
pub(crate) const WORLD_LABEL: &str = "sandbox/world";

/// A portal with its control planes, and an operator's home folder.
///
/// Clones are the same world; move one into a proxy's rule or a webhook. Worlds that share API
/// servers keep apart by a prefix on their namespaces, so the product sees the objects of other
/// worlds as `unmanaged`. Select [`World::namespace`] where that matters.
#[derive(Clone)]
pub struct World(Arc<WorldState>);

/// What a [`World`] dereferences to.
pub struct WorldState {
    pub portal: Portal,
    pub(crate) binary: PathBuf,
    pub(crate) prefix: String,
    clusters: Mutex<BTreeMap<String, Cluster>>,
    namespaces: Mutex<HashSet<(SocketAddr, String)>>,
    store: OnceLock<Session>,
    scratch: Scratch,
}

impl World {
    /// A SQLite portal with the control planes `zone-a` and `zone-b`. `binary` is the product:
    /// `env!("CARGO_BIN_EXE_reconcile")`.
    pub fn new(binary: impl AsRef<Path>) -> Self {
        Self::on(binary, Database::Sqlite)
    }

    /// The same on either database.
    pub fn on(binary: impl AsRef<Path>, database: Database) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let prefix = format!("w{}-", COUNT.fetch_add(1, Ordering::Relaxed));
        let [a, b] = Cluster::shared();
        Self::assemble(binary.as_ref(), database, prefix, &[(ZONE_A, a), (ZONE_B, b)])
    }

    /// A world that has these [private](Cluster::private) API servers to itself, and so no prefix.
    pub fn with_clusters(binary: impl AsRef<Path>, database: Database, control_planes: &[(&str, Cluster)]) -> Self {
        Self::assemble(binary.as_ref(), database, String::new(), control_planes)
    }

    fn assemble(binary: &Path, database: Database, prefix: String, control_planes: &[(&str, Cluster)]) -> Self {
        let scratch = Scratch::new();
        let world = Self(Arc::new(WorldState {
            portal: Portal::create(database, &scratch.path),
            binary: binary.to_owned(),
            prefix,
            clusters: Mutex::default(),
            namespaces: Mutex::default(),
            store: OnceLock::new(),
            scratch,
        }));
        fs::create_dir(world.home()).unwrap();
        for (name, cluster) in control_planes {
            world.add_control_plane(name, cluster);
        }
        world
    }

    /// Adds a control plane with an administrator's credentials. Several may share an API server,
    /// if their instances differ in name or organization.
    pub fn add_control_plane(&self, name: &str, cluster: &Cluster) {
        self.portal.control_plane(name);
        self.portal.set_credentials(name, cluster.credentials().plain());
        self.ensure_namespace(cluster, &self.namespace());
        lock(&self.clusters).insert(name.to_owned(), cluster.clone());
    }

    /// The API server behind a control plane.
    #[track_caller]
    pub fn cluster(&self, control_plane: &str) -> Cluster {
        let cluster = lock(&self.clusters).get(control_plane).cloned();
        cluster.unwrap_or_else(|| panic!("no control plane is named {control_plane}"))
    }

    /// The namespace of the default organization, `acme`.
    pub fn namespace(&self) -> String {
        self.namespace_of(ACME)
    }

    /// The world's prefix, then the ASCII letters, digits and hyphens of the name, in lower case.
    pub fn namespace_of(&self, organization: &str) -> String {
        let slug = organization.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "");
        format!("{}{}", self.prefix, slug.to_lowercase())
    }

    /// Sets one key of a Secret in [`World::namespace`], creating the Secret if need be.
    pub fn set_secret(&self, control_plane: &str, name: &str, key: &str, value: &str) -> Object {
        let cluster = self.cluster(control_plane);
        let secret = cluster.object(Kind::SECRET, &self.namespace(), name);
        let body = json!({"metadata": {"name": name}, "stringData": {key: value}});
        if secret.exists() {
            secret.patch(body);
        } else {
            cluster.create(Kind::SECRET, &secret.namespace, body);
        }
        secret
    }

    /// The product's `HOME` and working folder.
    pub fn home(&self) -> PathBuf {
        self.scratch.path.join("home")
    }

    /// The product's state folder, which it has to create.
    pub fn state_dir(&self) -> PathBuf {
        self.scratch.path.join("state")
    }

    /// From now on, runs use a PostgreSQL state store of this world's own. Returns its URL.
    pub fn share_store(&self) -> &str {
        &self.store.get_or_init(|| Session::create(Database::Postgres, &self.scratch.path)).url
    }

    /// Runs SQL on that store.
    #[track_caller]
    pub fn store_sql(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        self.store.get().expect("the world shares a store").run(sql)
    }

    /// Removes the state folder, as a new cron pod would find it.
    pub fn clear_state(&self) {
        if self.state_dir().exists() {
            fs::remove_dir_all(self.state_dir()).unwrap();
        }
    }

    /// Writes a file under [`World::home`], and returns its path, ready to be an argument.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.home().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    /// Writes the config file that later runs use.
    pub fn write_config(&self, yaml: impl AsRef<[u8]>) -> String {
        self.write("config.yaml", yaml)
    }

    /// An administrator's [kubeconfig](crate::kubeconfig), with a context for each control plane.
    pub fn kubeconfig(&self) -> Value {
        let clusters = lock(&self.clusters);
        let contexts: Vec<_> = clusters.iter().map(|(name, cluster)| (name.as_str(), cluster.credentials())).collect();
        crate::kubeconfig(&contexts)
    }

    /// Writes a kubeconfig and returns its path. The product sees it only if given that path.
    pub fn write_kubeconfig(&self, kubeconfig: &Value) -> String {
        self.write("kubeconfig", format!("{kubeconfig:#}"))
    }

    /// The variables that point the product at this world.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("HOME", self.home().display().to_string()),
            ("RECONCILE_DATABASE_URL", self.portal.url().to_owned()),
            ("RECONCILE_STATE_DIR", self.state_dir().display().to_string()),
        ];
        variables.extend(self.store.get().map(|store| ("RECONCILE_STATE_URL", store.url.clone())));
        let config = self.home().join("config.yaml");
        if config.exists() {
            variables.push(("RECONCILE_CONFIG", config.display().to_string()));
        }
        variables
    }

    /// Each API server once.
    pub(crate) fn distinct_clusters(&self) -> Vec<Cluster> {
        let mut seen = HashSet::new();
        lock(&self.clusters).values().filter(|cluster| seen.insert(cluster.address())).cloned().collect()
    }

    /// The namespaces to list in order to find the world's objects; the empty one means all.
    pub(crate) fn scopes(&self, cluster: &Cluster, kind: Kind) -> Vec<String> {
        if self.prefix.is_empty() || !kind.namespaced {
            return vec![String::new()];
        }
        let namespaces = lock(&self.namespaces);
        namespaces.iter().filter(|(address, _)| *address == cluster.address()).map(|(_, name)| name.clone()).collect()
    }

    pub(crate) fn ensure_namespace(&self, cluster: &Cluster, name: &str) {
        let mut namespaces = lock(&self.namespaces);
        if !name.is_empty() && namespaces.insert((cluster.address(), name.to_owned())) {
            let labels = json!({WORLD_LABEL: self.label()});
            cluster.create(Kind::NAMESPACE, "", json!({"metadata": {"name": name, "labels": labels}}));
        }
    }

    pub(crate) fn label(&self) -> String {
        format!("{}world", self.prefix)
    }
}

impl Deref for World {
    type Target = WorldState;

    fn deref(&self) -> &WorldState {
        &self.0
    }
}
