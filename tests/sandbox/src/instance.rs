//! Instances: a row in the portal and an object on a control plane.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::api::typed;
use crate::object::merge;
use crate::portal::Placement;
use crate::{ACME, Kind, Object, Plan, World, ZONE_A};

/// An instance. It dereferences to its live [`Object`].
#[derive(Clone)]
pub struct Instance {
    object: Object,
    pub control_plane: String,
    /// Its ID in `core_serviceinstance`.
    pub row_id: u64,
    pub(crate) context_id: u64,
}

impl Instance {
    /// `CONTROL_PLANE/NAMESPACE/NAME`, as the product takes and prints it.
    pub fn id(&self) -> String {
        let namespace = if self.kind.namespaced { &self.namespace } else { "-" };
        format!("{}/{namespace}/{}", self.control_plane, self.name)
    }
}

impl Deref for Instance {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

/// Describes new instances. See [`World::instance`].
#[must_use = "nothing is added before `create`"]
#[derive(Clone)]
pub struct InstanceBuilder<'a> {
    world: &'a World,
    kind: Kind,
    name: String,
    control_plane: String,
    organization: String,
    service: String,
    plan: Option<Plan<'a>>,
    object: Value,
    status: Option<Value>,
    is_live: bool,
}

impl World {
    /// Adds an instance with every default of [`World::instance`].
    pub fn add(&self, kind: Kind, name: &str) -> Instance {
        self.instance(kind, name).create()
    }

    /// Describes an instance: by default on `zone-a`, of organization `acme` and of the kind's
    /// service, with no plan and no status. A cluster-scoped one's name gets the world's prefix.
    pub fn instance(&self, kind: Kind, name: &str) -> InstanceBuilder<'_> {
        InstanceBuilder {
            world: self,
            kind,
            name: if kind.namespaced { name.to_owned() } else { format!("{}{name}", self.prefix) },
            control_plane: ZONE_A.into(),
            organization: ACME.into(),
            service: kind.default_service(),
            plan: None,
            object: typed(kind, json!({"spec": kind.default_spec()})),
            status: None,
            is_live: true,
        }
    }
}

impl<'a> InstanceBuilder<'a> {
    pub fn on(self, control_plane: &str) -> Self {
        Self { control_plane: control_plane.into(), ..self }
    }

    /// Any name. The instance goes to that organization's [namespace](World::namespace_of).
    pub fn organization(self, name: &str) -> Self {
        Self { organization: name.into(), ..self }
    }

    pub fn service(self, slug: &str) -> Self {
        Self { service: slug.into(), ..self }
    }

    /// Its plan in the portal. The live object does not follow.
    pub fn plan(self, plan: Plan<'a>) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// Merges into the live object; null removes a field.
    pub fn merge(mut self, patch: Value) -> Self {
        merge(&mut self.object, patch);
        self
    }

    /// Merges into `spec`.
    pub fn spec(self, spec: Value) -> Self {
        self.merge(json!({"spec": spec}))
    }

    /// Merges into `spec.parameters`.
    pub fn parameters(self, parameters: Value) -> Self {
        self.spec(json!({"parameters": parameters}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// A status to write after creation.
    pub fn status(self, status: Value) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Adds the row and no object. For the opposite, see [`Portal::remove`](crate::Portal::remove).
    pub fn missing(self) -> Self {
        Self { is_live: false, ..self }
    }

    pub fn create(self) -> Instance {
        self.create_named(std::slice::from_ref(&self.name)).remove(0)
    }

    /// Adds `NAME-0`, `NAME-1` and so on, with bulk inserts and parallel requests.
    pub fn create_many(self, count: usize) -> Vec<Instance> {
        let names: Vec<_> = (0..count).map(|index| format!("{}-{index}", self.name)).collect();
        self.create_named(&names)
    }

    fn create_named(&self, names: &[String]) -> Vec<Instance> {
        let cluster = self.world.cluster(&self.control_plane);
        let namespace = if self.kind.namespaced { self.world.namespace_of(&self.organization) } else { String::new() };
        let path = self.kind.path(&namespace);
        if self.is_live {
            self.world.ensure_namespace(&cluster, &namespace);
            cluster.call_all(
                "POST",
                names.iter().map(|name| {
                    let mut object = self.object.clone();
                    object["metadata"]["name"] = json!(name);
                    (path.clone(), object)
                }),
            );
        }
        if let Some(status) = &self.status {
            cluster.call_all(
                "PATCH",
                names.iter().map(|name| (format!("{path}/{name}/status"), json!({"status": status}))),
            );
        }
        let placement = Placement {
            control_plane: &self.control_plane,
            service: &self.service,
            kind: self.kind,
            organization: &self.organization,
            namespace: &namespace,
            plan: self.plan,
        };
        let (context_id, row_ids) = self.world.portal.insert_instances(&placement, names);
        names
            .iter()
            .zip(row_ids)
            .map(|(name, row_id)| Instance {
                object: cluster.object(self.kind, &namespace, name),
                control_plane: self.control_plane.clone(),
                row_id,
                context_id,
            })
            .collect()
    }
}
