//! Talks to the control planes.

mod access;
mod api;
mod breaker;
mod discovery;
mod error;
mod list;
mod miss;
mod requests;
mod transport;
mod watch;

pub use access::{ControlPlanes, Login};
pub use api::{Api, Patched};
pub use error::{Error, Rejection};
pub use list::{Page, Scope};
pub use transport::{Cluster, Limits};
pub use watch::{Feed, Watches};
