use std::sync::Arc;

use super::{Diagnostic, InstanceId};

/// The optional columns of the `instances` query that the planner reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Service,
    Organization,
    Hardcoded,
    Plan,
    PlanId,
    CpuRequests,
    CpuLimits,
    MemoryRequests,
    MemoryLimits,
    Annotations,
    Hold,
    Window,
}

impl Column {
    pub const ALL: [Self; 12] = [
        Self::Service,
        Self::Organization,
        Self::Hardcoded,
        Self::Plan,
        Self::PlanId,
        Self::CpuRequests,
        Self::CpuLimits,
        Self::MemoryRequests,
        Self::MemoryLimits,
        Self::Annotations,
        Self::Hold,
        Self::Window,
    ];
    pub const LIMITS: [Self; 4] = [Self::CpuRequests, Self::CpuLimits, Self::MemoryRequests, Self::MemoryLimits];

    pub fn name(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::Organization => "organization",
            Self::Hardcoded => "hardcoded",
            Self::Plan => "plan",
            Self::PlanId => "plan_id",
            Self::CpuRequests => "cpu_requests",
            Self::CpuLimits => "cpu_limits",
            Self::MemoryRequests => "memory_requests",
            Self::MemoryLimits => "memory_limits",
            Self::Annotations => "annotations",
            Self::Hold => "hold",
            Self::Window => "window",
        }
    }
}

/// One instance as the portal describes it. It has no `Debug`, since a cell may hold a secret.
#[derive(Clone, PartialEq)]
pub struct Row {
    pub id: InstanceId,
    /// Every column that is neither NULL nor blank, as text, with its name.
    pub cells: Box<[(Arc<str>, Arc<str>)]>,
    /// Why the row cannot be used at all.
    pub defect: Option<Box<Diagnostic>>,
}

impl Row {
    /// A stand-in for an instance that the portal does not list.
    pub fn unlisted(id: InstanceId) -> Self {
        Self { id, cells: Box::default(), defect: None }
    }

    /// The same, where its service is known.
    pub fn stand_in(id: InstanceId, service: &str) -> Self {
        Self { cells: [(Column::Service.name().into(), service.into())].into(), ..Self::unlisted(id) }
    }

    /// The row for an object, among rows in the order of their identities.
    pub fn find<'a>(rows: &'a [Arc<Self>], id: &InstanceId) -> Option<&'a Arc<Self>> {
        rows.get(rows.binary_search_by(|row| row.id.cmp(id)).ok()?)
    }

    pub fn get(&self, column: Column) -> Option<&str> {
        self.cells.iter().find(|(name, _)| **name == *column.name()).map(|(_, text)| &**text)
    }

    /// Any column of the `instances` query, in any case.
    pub fn column(&self, name: &str) -> Option<&str> {
        let id = &self.id;
        let of_id = [&*id.control_plane, &id.namespace, &id.name, &id.kind.api_version, &id.kind.name];
        let cells = self.cells.iter().map(|(column, text)| (&**column, &**text));
        let mut columns = InstanceId::COLUMNS.into_iter().zip(of_id).chain([("service", self.service())]).chain(cells);
        columns.find(|(column, _)| column.eq_ignore_ascii_case(name)).map(|(_, text)| text)
    }

    pub fn service(&self) -> &str {
        self.get(Column::Service).unwrap_or(&self.id.kind.name)
    }

    /// The reason in the `hold` column. A boolean column works too: false is no hold.
    pub fn hold(&self) -> Option<&str> {
        const NO: [&str; 6] = ["false", "f", "no", "n", "0", "0.0"];
        self.get(Column::Hold).filter(|reason| !NO.iter().any(|no| no.eq_ignore_ascii_case(reason)))
    }
}
