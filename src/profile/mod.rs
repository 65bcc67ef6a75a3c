//! What reconcile knows about a kind: its profile, its platform, and when two of its values are equal. Pure.

pub mod compare;
mod desired;
mod kind;
pub mod platform;
mod profiles;
pub mod quantity;
mod template;
pub mod version;

pub use desired::{DesiredField, check_manageable};
pub use kind::{PlanPaths, Profile};
pub use profiles::Profiles;
pub use template::{AnnotationTemplates, Templates};
