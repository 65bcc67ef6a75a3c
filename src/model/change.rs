use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    FieldPath, Object,
    items::ListOrder,
    redact::{self, Secrets},
    select,
};

/// Who asks for a field's new value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Hardcoded,
    Plan,
    Annotations,
    Rollback,
    /// What is sent along, and need not stick: mostly what makes a platform call its broker.
    Platform,
    /// What the API server adds by itself. Never sent.
    Server,
}

impl Source {
    /// Whether somebody asked for its values, as opposed to their coming along with others.
    pub fn is_intended(self) -> bool {
        !matches!(self, Self::Platform | Self::Server)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Hardcoded => "hardcoded",
            Self::Plan => "plan",
            Self::Annotations => "annotations",
            Self::Rollback => "rollback",
            Self::Platform => "platform",
            Self::Server => "server",
        }
    }
}

/// One field going from `old` to `new`, where `None` is absent. The values are not masked.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    pub path: FieldPath,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub source: Source,
    /// The kind's profile names this path as sensitive.
    pub sensitive: bool,
    /// The field itself, or the paths inside it, that the kind's profile names as public.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub public: Vec<FieldPath>,
}

/// A [`FieldChange`] as JSON output and saved plans show it.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MaskedChange {
    pub path: FieldPath,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub source: Source,
}

impl FieldChange {
    /// The old and the new value as they may be printed.
    pub fn masked(&self) -> [Option<Value>; 2] {
        [&self.old, &self.new].map(|value| value.as_ref().map(|value| self.mask(value)))
    }

    /// A value of this field as it may be printed.
    pub fn mask(&self, value: &Value) -> Value {
        redact::mask_except(&self.path, value, self.sensitive, &self.public)
    }

    /// Whether a part that `masked` hides goes from one value to another.
    pub fn changes_secret(&self) -> bool {
        let hidden = |value: &Value| {
            let mut secrets = Secrets::except(&self.public);
            secrets.register(&self.path, value, self.sensitive);
            secrets
        };
        self.old.as_ref().zip(self.new.as_ref()).is_some_and(|(old, new)| hidden(old) != hidden(new))
    }

    /// Masks all of it if it would show one of these, as a template that copies a password does.
    pub fn conceal(&mut self, secrets: &Secrets) {
        if self.masked().iter().flatten().any(|shown| secrets.occur_in(shown)) {
            self.sensitive = true;
            self.public.clear();
        }
    }

    pub fn to_masked(&self) -> MaskedChange {
        let [old, new] = self.masked();
        MaskedChange { path: self.path.clone(), old, new, source: self.source }
    }

    pub fn is_intended(&self) -> bool {
        self.source.is_intended()
    }
}

/// One version of one key of a Secret, without its content.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SecretStamp {
    pub name: String,
    pub key: String,
    pub resource_version: String,
}

/// Everything that one write does to one object. The diff, the patch, the saved plan, the journal
/// entry and the rollback all come from this value.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// In the order of their paths.
    pub fields: Vec<FieldChange>,
    /// Parent objects in `spec` that the write creates, and that a rollback removes whole.
    pub created: Vec<FieldPath>,
    /// The Secrets whose content the write delivers to a broker.
    pub secrets: Vec<SecretStamp>,
    /// The lists that its paths enter by position. They are part of what is approved: the same
    /// fields in a reordered list are another change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lists: Vec<ListOrder>,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub fn touches_spec(&self) -> bool {
        self.fields.iter().any(|field| field.path.is_in_spec())
    }

    pub fn intended(&self) -> impl Iterator<Item = &FieldChange> {
        self.fields.iter().filter(|field| field.is_intended())
    }

    /// The fields that go into the patch.
    pub fn sent(&self) -> impl Iterator<Item = &FieldChange> {
        self.fields.iter().filter(|field| field.source != Source::Server)
    }

    /// Whether it is meant to change the field at a profile's path, also as part of a list or an object.
    pub fn changes(&self, path: &FieldPath) -> bool {
        self.intended().filter(|field| field.path.concerns(path)).any(|field| {
            let Some(inside) = path.segments().get(field.path.depth()..) else { return false };
            let [old, new] = [&field.old, &field.new].map(|value| select(value.as_ref()?, inside));
            old != new
        })
    }

    pub fn applied_to(&self, live: &Object) -> Object {
        let mut after = live.clone();
        for field in &self.fields {
            // An earlier field may have changed the key by which this one names its item.
            if let Ok(path) = live.locate(&field.path) {
                after.set(&path, field.new.clone());
            }
        }
        after
    }
}
