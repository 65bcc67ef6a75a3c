//! Makes the Kubernetes custom resources behind a service portal match what the portal intends.
//!
//! This library exists for the `reconcile` binary and its tests; it is not a stable interface.
//! Data flows one way:
//!
//! ```text
//! portal ──┐
//! cluster ─┼─► scan ─► plan ─► approve ─► executor ─► report
//! store ───┘                                 │ ▲
//!                            health ─► rollout (pure) ─► store
//! ```
//!
//! [`model`], [`profile`], [`health`], [`plan`], [`rollout`] and `report` are pure: they know no network,
//! database or clock. Only [`cli`] prints. `docs/architecture.md` has each module's job.

pub mod cli;
pub mod cluster;
pub mod config;
mod executor;
mod force_delete;
pub mod health;
pub mod model;
pub mod notify;
pub mod plan;
pub mod portal;
pub mod profile;
mod report;
pub mod rollout;
mod run;
pub mod scan;
mod store;
mod tls;
mod web;

pub use report::markdown;
