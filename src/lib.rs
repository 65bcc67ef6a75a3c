//! Makes the Kubernetes custom resources behind a service portal match what the portal intends.
//!
//! This library exists for the `reconcile` binary and its tests; it is not a stable interface.
//! Data flows one way:
//!
//! ```text
//! portal ──┐
//!          ├─► scan ─► plan ─► question ─► rollout ─► report
//! cluster ─┘              ▲                     │
//!                         └────── journal ◄─────┘
//! ```
//!
//! [`model`], [`plan`], [`platform`] and `report` are pure. The other modules do I/O, and only
//! [`cli`] prints.

pub mod cli;
pub mod cluster;
pub mod config;
mod executor;
mod force_delete;
pub mod health;
pub mod model;
pub mod plan;
pub mod portal;
pub mod profile;
mod report;
pub mod rollout;
mod run;
pub mod scan;
mod store;
mod tls;
