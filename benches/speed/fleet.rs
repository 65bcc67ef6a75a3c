//! Forgejo claims with a version, a plan and an annotation that the portal manages.

use std::{cell::Cell, net::SocketAddr};

use sandbox::{Cluster, Database, Instance, Invocation, Kind, Plan, World, ZONE_A};
use serde_json::{Value, json};

const ORGANIZATIONS: usize = 50;
const SALES_ORDER: &str = "S0042";

pub struct Fleet {
    pub world: World,
    pub instances: Vec<Instance>,
    /// The major version that the portal asks for.
    major: Cell<u32>,
}

pub fn empty_world(database: Database) -> World {
    let [cluster] = Cluster::private();
    let binary = std::env::var("BENCH_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_reconcile").into());
    World::with_clusters(binary, database, &[(ZONE_A, cluster)])
}

pub fn version_patch(major: u32) -> Value {
    json!({"spec": {"parameters": {"service": {"majorVersion": format!("{major}.0.0")}}}})
}

fn managed_fields(major: u32) -> Value {
    let mut fields = version_patch(major);
    fields["spec"]["parameters"]["size"] =
        json!({"cpu": "2", "memory": "4Gi", "requests": {"cpu": "500m", "memory": "1Gi"}});
    fields["metadata"] = json!({"annotations": {"billing.servala.com/salesOrderID": SALES_ORDER}});
    fields
}

impl Fleet {
    /// All in sync.
    pub fn new(database: Database, size: usize) -> Self {
        let mut fleet = Self { world: empty_world(database), instances: Vec::new(), major: Cell::new(14) };
        fleet.grow_to(size);
        fleet
    }

    pub fn grow_to(&mut self, size: usize) {
        let plan = Plan::named("standard").limits("2", "4Gi").requests("500m", "1Gi");
        let each = (size - self.instances.len()) / ORGANIZATIONS;
        for number in 0..ORGANIZATIONS {
            let (organization, name) = (format!("org-{number}"), format!("git-{size}-{number}"));
            let builder = self.world.instance(Kind::FORGEJO, &name).organization(&organization).plan(plan);
            self.instances.extend(builder.merge(managed_fields(self.major.get())).create_many(each));
            self.world.portal.set_sales_order(&organization, SALES_ORDER);
        }
        self.ask_for(self.major.get());
    }

    pub fn major(&self) -> u32 {
        self.major.get()
    }

    pub fn ask_for(&self, major: u32) {
        self.major.set(major);
        self.world.portal.set_hardcoded("forgejo", version_patch(major));
    }

    /// Sets the live version of every `step`th instance.
    pub fn set_live(&self, step: usize, major: u32) {
        let paths = self.instances.iter().step_by(step).map(|instance| instance.path());
        self.world.cluster(ZONE_A).send_raw("PATCH", paths, Some(&version_patch(major)));
    }

    /// Gives each claim a ready status, and a ready pod in a namespace of its own, as AppCat does.
    pub fn add_pods(&self) {
        let cluster = self.world.cluster(ZONE_A);
        let each = |request: &dyn Fn(&Instance, String) -> (String, Value)| {
            let requests = self.instances.iter().map(|it| request(it, format!("vshn-forgejo-{}", it.name)));
            requests.collect::<Vec<_>>()
        };
        let condition = |name| json!({"type": name, "status": "True", "reason": "Available", "lastTransitionTime": "2027-01-01T00:00:00Z"});
        let container = json!({"name": "forgejo", "image": "forgejo:14.0.0"});
        let state = json!({"name": "forgejo", "image": "forgejo:14.0.0", "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {}}});
        let pod = json!({"metadata": {"name": "forgejo-0"}, "spec": {"containers": [container]}});
        let running =
            json!({"status": {"phase": "Running", "conditions": [condition("Ready")], "containerStatuses": [state]}});

        cluster.call_all(
            "POST",
            each(&|_, namespace| (Kind::NAMESPACE.path(""), json!({"metadata": {"name": namespace}}))),
        );
        cluster.call_all("POST", each(&|_, namespace| (Kind::POD.path(&namespace), pod.clone())));
        cluster.call_all(
            "PATCH",
            each(&|_, namespace| (format!("{}/forgejo-0/status", Kind::POD.path(&namespace)), running.clone())),
        );
        let claim_status = |instance: &Instance, namespace| {
            let status =
                json!({"instanceNamespace": namespace, "conditions": [condition("Synced"), condition("Ready")]});
            (format!("{}/status", instance.path()), json!({"status": status}))
        };
        cluster.call_all("PATCH", each(&claim_status));
    }

    /// Sends reconcile and kubectl to this address.
    pub fn route(&self, address: SocketAddr) {
        let credentials = self.world.cluster(ZONE_A).credentials().via(address);
        self.world.portal.set_credentials(ZONE_A, credentials.plain());
        self.world.write_kubeconfig(&sandbox::kubeconfig(&[(ZONE_A, credentials)]));
    }

    /// One file for each object, since kubectl's `--concurrency` works across files only.
    pub fn write_manifests(&self) {
        for instance in &self.instances {
            let mut manifest = managed_fields(self.major.get());
            (manifest["apiVersion"], manifest["kind"]) =
                (json!(instance.kind.api_version()), json!(instance.kind.name));
            (manifest["metadata"]["name"], manifest["metadata"]["namespace"]) =
                (json!(instance.name), json!(instance.namespace));
            self.world.write(&format!("manifests/{}.json", instance.name), manifest.to_string());
        }
    }

    /// kubectl at its best.
    pub fn kubectl(&self, verb: &str, files: &str) -> Invocation {
        let mut arguments = vec![verb, "--kubeconfig=kubeconfig", "--server-side", "--force-conflicts", "-f", files];
        arguments.extend((verb == "diff").then_some("--concurrency=32"));
        self.world.program(sandbox::kubectl(), &arguments)
    }
}
