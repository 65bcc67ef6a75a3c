//! The portal's rows, in the tables of `tests/data/portal/schema.sql`.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::database::Session;
use crate::runtime::lock;
use crate::servers::postgres::Postgres;
use crate::{Database, Instance, Kind, quote};

/// A compute plan. An empty field is NULL.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plan<'a> {
    pub name: &'a str,
    pub cpu_requests: &'a str,
    pub cpu_limits: &'a str,
    pub memory_requests: &'a str,
    pub memory_limits: &'a str,
}

impl<'a> Plan<'a> {
    /// A plan with no limits or requests.
    pub fn named(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn limits(self, cpu: &'a str, memory: &'a str) -> Self {
        Self { cpu_limits: cpu, memory_limits: memory, ..self }
    }

    pub fn requests(self, cpu: &'a str, memory: &'a str) -> Self {
        Self { cpu_requests: cpu, memory_requests: memory, ..self }
    }
}

/// The portal's database.
pub struct Portal {
    session: Session,
    last_id: AtomicU64,
    /// The IDs of shared rows, by table and values.
    ids: Mutex<HashMap<String, u64>>,
}

/// Where in the portal new instances go.
pub(crate) struct Placement<'a> {
    pub(crate) control_plane: &'a str,
    pub(crate) service: &'a str,
    pub(crate) kind: Kind,
    pub(crate) organization: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) plan: Option<Plan<'a>>,
}

impl Portal {
    pub(crate) fn create(database: Database, folder: &Path) -> Self {
        let session = Session::create(database, folder);
        session.run(include_str!("../../data/portal/schema.sql"));
        Self { session, last_id: AtomicU64::new(0), ids: Mutex::default() }
    }

    /// The database's URL. On PostgreSQL it is a superuser's, with the password.
    pub fn url(&self) -> &str {
        &self.session.url
    }

    /// Where PostgreSQL listens, for a [`TcpProxy`](crate::TcpProxy).
    pub fn postgres_address(&self) -> SocketAddr {
        Postgres::shared().address
    }

    pub fn postgres_password(&self) -> &str {
        &Postgres::shared().password
    }

    /// The PostgreSQL URL through a proxy.
    pub fn url_via(&self, proxy: SocketAddr) -> String {
        self.url().replace(&self.postgres_address().to_string(), &proxy.to_string())
    }

    /// Runs any statements, and returns their rows as text.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        self.session.run(sql)
    }

    /// Sets the hardcoded parameters of a service that has instances, on every control plane.
    #[track_caller]
    pub fn set_hardcoded(&self, service: &str, parameters: Value) {
        self.set_hardcoded_text("%", service, &parameters.to_string());
    }

    /// Sets them as raw text, which on SQLite need not be JSON. `control_planes` is a LIKE pattern.
    #[track_caller]
    pub fn set_hardcoded_text(&self, control_planes: &str, service: &str, text: &str) {
        let rows = format!(
            "control_plane_id IN (SELECT id FROM core_controlplane WHERE name LIKE {})
             AND service_definition_id IN (SELECT d.id FROM core_servicedefinition d
                 JOIN core_service s ON s.id = d.service_id WHERE s.slug = {})",
            quote(control_planes),
            quote(service)
        );
        self.update("core_controlplanecrd", "hardcoded_parameters", &quote(text), &rows);
    }

    /// Moves one instance to a plan.
    #[track_caller]
    pub fn set_plan(&self, instance: &Instance, plan: Plan) {
        let assignment = self.assignment(plan, instance.context_id).to_string();
        self.update(
            "core_serviceinstance",
            "compute_plan_assignment_id",
            &assignment,
            &format!("id = {}", instance.row_id),
        );
    }

    /// Sets the sales order of an organization that has instances. Empty is NULL.
    #[track_caller]
    pub fn set_sales_order(&self, organization: &str, order: &str) {
        self.update(
            "core_organization",
            "odoo_sale_order_name",
            &nullable(order),
            &format!("name = {}", quote(organization)),
        );
    }

    /// Sets a control plane's column: [`plain`](crate::Credentials::plain),
    /// [`encrypted`](crate::Credentials::encrypted) or any other JSON.
    #[track_caller]
    pub fn set_credentials(&self, control_plane: &str, column: Value) {
        self.update(
            "core_controlplane",
            "api_credentials",
            &quote(&column.to_string()),
            &format!("name = {}", quote(control_plane)),
        );
    }

    /// Deletes an instance's row and leaves its object.
    pub fn remove(&self, instance: &Instance) {
        self.sql(&format!("DELETE FROM core_serviceinstance WHERE id = {}", instance.row_id));
    }

    pub(crate) fn control_plane(&self, name: &str) -> u64 {
        self.row("core_controlplane (id, name)", quote(name))
    }

    /// Returns the ID of the instances' context, and those of their rows.
    pub(crate) fn insert_instances(&self, at: &Placement, names: &[String]) -> (u64, Vec<u64>) {
        let control_plane = self.control_plane(at.control_plane);
        let service = self.row("core_service (id, slug)", quote(at.service));
        let api = json!({"group": at.kind.group, "version": at.kind.version, "kind": at.kind.name});
        let definition = self.row(
            "core_servicedefinition (id, service_id, api_definition)",
            format!("{service}, {}", quote(&api.to_string())),
        );
        let context = self.row(
            "core_controlplanecrd (id, control_plane_id, service_definition_id)",
            format!("{control_plane}, {definition}"),
        );
        let organization = self.row(
            "core_organization (id, name, namespace)",
            format!("{}, {}", quote(at.organization), quote(at.namespace)),
        );
        let assignment = at.plan.map_or("NULL".into(), |plan| self.assignment(plan, context).to_string());
        let ids: Vec<_> = names.iter().map(|_| self.next_id()).collect();
        let rows: Vec<_> = ids
            .iter()
            .zip(names)
            .map(|(id, name)| format!("({id}, {}, {organization}, {context}, {assignment})", quote(name)))
            .collect();
        for rows in rows.chunks(1000) {
            self.sql(&format!("INSERT INTO core_serviceinstance (id, name, organization_id, context_id, compute_plan_assignment_id) VALUES {}", rows.join(", ")));
        }
        (context, ids)
    }

    fn assignment(&self, plan: Plan, context: u64) -> u64 {
        let values = [plan.name, plan.cpu_requests, plan.cpu_limits, plan.memory_requests, plan.memory_limits];
        let plan = self.row(
            "core_computeplan (id, name, cpu_requests, cpu_limits, memory_requests, memory_limits)",
            values.map(nullable).join(", "),
        );
        self.row("core_computeplanassignment (id, compute_plan_id, control_plane_crd_id)", format!("{plan}, {context}"))
    }

    /// The ID of the row with these values, which is inserted on first use.
    fn row(&self, table: &str, values: String) -> u64 {
        *lock(&self.ids).entry(format!("{table} {values}")).or_insert_with(|| {
            let id = self.next_id();
            self.sql(&format!("INSERT INTO {table} VALUES ({id}, {values})"));
            id
        })
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    #[track_caller]
    fn update(&self, table: &str, column: &str, value: &str, rows: &str) {
        let updated = self.sql(&format!("UPDATE {table} SET {column} = {value} WHERE {rows} RETURNING id"));
        assert!(!updated.is_empty(), "{table} has no row where {rows}; add the instances first");
    }
}

fn nullable(text: &str) -> String {
    if text.is_empty() { "NULL".into() } else { quote(text) }
}
