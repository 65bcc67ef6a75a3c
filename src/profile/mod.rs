//! What reconcile knows about a kind: its profile, its platform, and when two of its values are equal. Pure.

mod annotations;
pub mod compare;
mod context;
mod desired;
mod expression;
mod kind;
mod labels;
mod operators;
pub mod platform;
mod pods;
mod probe;
mod profiles;
pub mod quantity;
pub mod schema;
mod template;
pub mod version;

pub use annotations::{AnnotationTemplates, Templates};
pub use context::Context;
pub use desired::{DesiredField, check_manageable};
pub use expression::{Expression, HealthExpressions, Variables};
pub use kind::{PlanPaths, Profile, Proof};
pub use labels::LabelSelector;
pub use pods::{PodQuery, Pods};
pub use probe::{Probe, ProbeTarget};
pub use profiles::Profiles;
pub use template::Template;
