//! Kind profiles: what the planner must know about a kind, as data.

use serde::Deserialize;
use serde_json::Value;

use super::{
    AnnotationTemplates, HealthExpressions, Pods, Probe, check_manageable,
    compare::scalar_text,
    platform::{Platform, PlatformName},
};
use crate::model::{Change, Column, Diagnostic, FieldPath, Object, redact::Secrets};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a kind profile")]
pub struct Profile {
    platform: Option<PlatformName>,
    /// `None` where nobody has said where limits go; empty to opt out.
    pub plan: Option<PlanPaths>,
    quantities: Vec<FieldPath>,
    pub versions: Vec<FieldPath>,
    pub replicas: Option<FieldPath>,
    pub pinned_image: Option<FieldPath>,
    sensitive: Vec<FieldPath>,
    public: Vec<FieldPath>,
    proof: Option<Proof>,
    pub annotations: AnnotationTemplates,
    pub health: Option<HealthExpressions>,
    pub pods: Option<Pods>,
    pub probe: Option<Probe>,
}

/// Where each plan column goes.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "plan columns with their paths")]
pub struct PlanPaths {
    plan: Option<FieldPath>,
    plan_id: Option<FieldPath>,
    cpu_requests: Option<FieldPath>,
    cpu_limits: Option<FieldPath>,
    memory_requests: Option<FieldPath>,
    memory_limits: Option<FieldPath>,
}

/// A status field that follows a spec field once the change has taken effect.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the keys spec and status")]
pub struct Proof {
    pub spec: FieldPath,
    pub status: FieldPath,
}

impl PlanPaths {
    pub fn paths(&self) -> impl Iterator<Item = (Column, &FieldPath)> {
        let all = [
            (Column::Plan, &self.plan),
            (Column::PlanId, &self.plan_id),
            (Column::CpuRequests, &self.cpu_requests),
            (Column::CpuLimits, &self.cpu_limits),
            (Column::MemoryRequests, &self.memory_requests),
            (Column::MemoryLimits, &self.memory_limits),
        ];
        all.into_iter().filter_map(|(column, path)| Some((column, path.as_ref()?)))
    }
}

impl Profile {
    /// The profile of a kind that nobody has described.
    pub(super) fn generic(annotations: AnnotationTemplates) -> Self {
        Self { annotations, ..Self::default() }
    }

    pub fn platform(&self) -> &'static dyn Platform {
        self.platform_name().platform()
    }

    pub fn platform_name(&self) -> PlatformName {
        self.platform.unwrap_or_default()
    }

    /// The proof, if `written` includes the field that it is about.
    pub fn proof_for(&self, live: &Object, written: &[FieldPath]) -> Option<&Proof> {
        let proof = self.proof.as_ref().filter(|proof| written.iter().any(|path| path.overlaps(&proof.spec)))?;
        (!(self.is_version(&proof.spec) && self.is_pinned(live))).then_some(proof)
    }

    /// Why the instance's health says nothing about values at these paths.
    pub fn dormancy(&self, live: &Object, written: &[FieldPath]) -> Option<&'static str> {
        if self.is_suspended(live) && !written.iter().any(|path| Some(path) == self.replicas.as_ref()) {
            return Some("suspended");
        }
        (self.is_pinned(live) && written.iter().any(|path| self.is_version(path))).then_some("pinned to an image")
    }

    pub fn is_quantity(&self, path: &FieldPath) -> bool {
        let mut plan = self.plan.iter().flat_map(PlanPaths::paths);
        self.quantities.iter().any(|quantity| quantity.may_name(path))
            || plan.any(|(column, limit)| Column::LIMITS.contains(&column) && limit.may_name(path))
    }

    pub fn is_version(&self, path: &FieldPath) -> bool {
        self.versions.iter().any(|version| version.depth() >= path.depth() && version.concerns(path))
    }

    pub fn is_sensitive(&self, path: &FieldPath) -> bool {
        let is_exception = |sensitive: &FieldPath| {
            self.public.iter().any(|public| path.starts_with(public) && public.depth() > sensitive.depth())
        };
        self.sensitive.iter().any(|sensitive| sensitive.concerns(path) && !is_exception(sensitive))
    }

    /// `path` if it is public, or else the public paths inside it. Both may name a list item in their own way.
    pub fn public_at(&self, path: &FieldPath, live: &Object) -> Vec<FieldPath> {
        let located = |path: &FieldPath| live.locate(path).unwrap_or_else(|_| path.clone());
        if self.public.iter().any(|public| located(path).starts_with(&located(public))) {
            return vec![path.clone()];
        }
        self.public.iter().filter(|public| public.starts_with(path) && !self.is_sensitive(public)).cloned().collect()
    }

    pub fn is_suspended(&self, live: &Object) -> bool {
        self.replicas.as_ref().and_then(|path| live.get(path)).and_then(scalar_text) == Some("0")
    }

    pub fn is_pinned(&self, live: &Object) -> bool {
        self.pinned_image.as_ref().and_then(|path| live.get(path)).is_some_and(|pin| pin != "" && pin != false)
    }

    pub fn changes_version(&self, change: &Change) -> bool {
        self.versions.iter().any(|version| change.changes(version))
    }

    /// The paths that a portal is likely to write, as a source of right spellings.
    pub fn known_paths(&self) -> impl Iterator<Item = &FieldPath> {
        let plan = self.plan.iter().flat_map(PlanPaths::paths).map(|(_, path)| path);
        plan.chain(&self.quantities).chain(&self.versions).chain(&self.replicas).chain(&self.pinned_image)
    }

    pub fn all_paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.known_paths()
            .chain(&self.sensitive)
            .chain(&self.public)
            .chain(self.proof.iter().flat_map(|proof| [&proof.spec, &proof.status]))
    }

    pub fn secrets_in(&self, live: &Object) -> Secrets {
        let mut secrets = Secrets::except(&self.public);
        let roots = [FieldPath::of(&["spec"]), FieldPath::of(&["metadata"])];
        let paths = roots.iter().map(|root| (root, false)).chain(self.sensitive.iter().map(|path| (path, true)));
        for (path, whole) in paths {
            secrets.register(path, live.get(path).unwrap_or(&Value::Null), whole);
        }
        for said in self.platform().withheld(live) {
            secrets.register(&FieldPath::of(&["status"]), &said.into(), true);
        }
        secrets
    }

    /// Single values of `over` replace these; its lists and annotations add to them.
    pub(super) fn overlay(mut self, over: &Self) -> Self {
        let over = over.clone();
        add_new(&mut self.quantities, over.quantities);
        add_new(&mut self.versions, over.versions);
        add_new(&mut self.sensitive, over.sensitive);
        add_new(&mut self.public, over.public);
        // To name a platform is to say how the status is read.
        self.health.take_if(|health| health.is_built_in && over.platform.is_some());
        self.annotations.extend(over.annotations);
        Self {
            platform: over.platform.or(self.platform),
            plan: over.plan.or(self.plan),
            replicas: over.replicas.or(self.replicas),
            pinned_image: over.pinned_image.or(self.pinned_image),
            proof: over.proof.or(self.proof),
            health: over.health.or(self.health),
            pods: over.pods.or(self.pods),
            probe: over.probe.or(self.probe),
            ..self
        }
    }

    /// A path outside the object would match nothing, and so turn a guard or a mask off unnoticed.
    pub(super) fn check(&self) -> Result<(), Diagnostic> {
        let proof = self.proof.iter().map(|proof| &proof.spec);
        self.known_paths().chain(&self.sensitive).chain(&self.public).chain(proof).try_for_each(check_manageable)?;
        match self.proof.as_ref().filter(|proof| proof.status.keys()[0] != "status") {
            Some(proof) => Err(Diagnostic::new(format!("{} is not a field under status", proof.status))
                .hint("a path starts at the object's root, as in status.currentVersion")),
            None => Ok(()),
        }
    }
}

fn add_new(paths: &mut Vec<FieldPath>, mut more: Vec<FieldPath>) {
    more.retain(|path| !paths.contains(path));
    paths.append(&mut more);
}
