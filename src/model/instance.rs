use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    str::FromStr,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Diagnostic, text};

/// A Kubernetes kind in one API version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kind {
    pub name: String,
    pub api_version: String,
}

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Self {
        Self { api_version: api_version.to_owned(), name: name.to_owned() }
    }

    /// Whether `Kind` or `Kind.group` means it.
    pub fn is_named(&self, key: &str) -> bool {
        key == self.name || key.split_once('.') == Some((&self.name, self.group()))
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

/// Which object, on which control plane. Two ids are equal if their identities are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstanceId {
    pub control_plane: Arc<str>,
    /// Empty for a cluster-scoped kind.
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub kind: Arc<Kind>,
}

impl InstanceId {
    /// The columns of the `instances` query that make up an id.
    pub const COLUMNS: [&str; 5] = ["control_plane", "namespace", "name", "api_version", "kind"];

    /// Why no object can have this id.
    pub fn defect(&self) -> Option<Diagnostic> {
        let is_segment = |text: &str| {
            !matches!(text, "" | "." | "..")
                && text.len() <= 253
                && !text.contains(|c: char| matches!(c, '/' | '%') || c.is_whitespace() || c.is_control())
        };
        let Kind { name: kind, api_version } = &*self.kind;
        let checks = [
            (&*self.control_plane, !self.control_plane.is_empty()),
            (&self.namespace, self.namespace.is_empty() || is_segment(&self.namespace)),
            (&self.name, is_segment(&self.name)),
            (api_version, api_version.splitn(2, '/').all(is_segment)),
            (kind, is_segment(kind)),
        ];
        let (column, (value, _)) = Self::COLUMNS.into_iter().zip(checks).find(|(_, (_, is_valid))| !is_valid)?;
        let what = match value {
            "" => "is empty".to_owned(),
            _ => format!("is not valid in Kubernetes: {:?}", text::shortened(value, 60)),
        };
        Some(
            Diagnostic::new(format!("column {column} {what}"))
                .hint("correct the row in the portal, or queries.instances"),
        )
    }

    /// The namespace as operators type it.
    pub fn namespace_or_dash(&self) -> &str {
        if self.namespace.is_empty() { "-" } else { &self.namespace }
    }

    /// What makes two ids one object: every API version shows the same objects.
    pub fn identity(&self) -> [&str; 5] {
        [&self.control_plane, &self.namespace, &self.name, &self.kind.name, self.kind.group()]
    }
}

impl PartialEq for InstanceId {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for InstanceId {}

impl Ord for InstanceId {
    fn cmp(&self, other: &Self) -> Ordering {
        let place = (&self.control_plane, &self.namespace, &self.name);
        let by_place = place.cmp(&(&other.control_plane, &other.namespace, &other.name));
        by_place.then_with(|| self.identity().cmp(&other.identity()))
    }
}

impl PartialOrd for InstanceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for InstanceId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.control_plane, &self.namespace, &self.name).hash(state);
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.control_plane, self.namespace_or_dash(), self.name)
    }
}

/// An instance as operators name it: `[[CONTROL_PLANE/]NAMESPACE/]NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct InstanceName {
    pub control_plane: Option<String>,
    pub namespace: Option<String>,
    pub name: String,
}

impl InstanceName {
    pub fn has_glob(&self) -> bool {
        self.to_string().contains('*')
    }

    pub fn ambiguity<'a>(&self, candidates: impl IntoIterator<Item = &'a InstanceId>) -> Diagnostic {
        let candidates = text::list(candidates.into_iter().map(|id| format!("{id} ({})", id.kind.name)));
        Diagnostic::new(format!("{self} is ambiguous: it could be {candidates}"))
            .hint("write CONTROL_PLANE/NAMESPACE/NAME, and add --kind if two kinds share that")
    }
}

impl FromStr for InstanceName {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        // From the right, since only a control plane's name can hold a slash.
        let mut parts = text.rsplitn(3, '/').map(str::to_owned);
        let (name, namespace) = (parts.next().unwrap_or_default(), parts.next());
        let control_plane = parts.next();
        if name.is_empty() || [&namespace, &control_plane].contains(&&Some(String::new())) {
            return Err(Diagnostic::new(
                "expected CONTROL_PLANE/NAMESPACE/NAME, NAMESPACE/NAME or NAME, \
                 with - as the namespace of a cluster-scoped instance",
            ));
        }
        Ok(Self { control_plane, namespace, name })
    }
}

impl TryFrom<String> for InstanceName {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        text.parse()
    }
}

impl From<InstanceName> for String {
    fn from(name: InstanceName) -> Self {
        name.to_string()
    }
}

impl fmt::Display for InstanceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in [&self.control_plane, &self.namespace].into_iter().flatten() {
            write!(f, "{part}/")?;
        }
        f.write_str(&self.name)
    }
}
