//! Talks to the control planes.

mod api;
mod attempt;
mod auth;
mod breaker;
mod discovery;
mod error;
mod list;
mod pods;
mod requests;
mod transport;
mod watch;

pub use api::{Api, Patched};
pub use auth::{AuthConfig, ControlPlanes};
pub use error::{Error, Rejection};
pub use list::{ListPage, ListScope};
pub use pods::{ListedPods, Pace, PodListing};
pub use transport::{Cluster, Limits};
pub use watch::{Update, Watch};
