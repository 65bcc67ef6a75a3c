//! Makes the Kubernetes custom resources behind a service portal match what the portal intends.
//!
//! This library exists for the `reconcile` binary and its tests; it is not a stable interface.
//! Data flows one way:
//!
//! ```text
//! portal ──┐
//!          ├─► survey ─► plan ─► question ─► rollout ─► report
//! cluster ─┘              ▲                     │
//!                         └────── journal ◄─────┘
//! ```
//!
//! [`model`], [`plan`], [`platform`] and `report` are pure. The other modules do I/O, and only
//! [`cli`] prints.

pub mod cli;
mod cluster;
pub mod config;
mod journal;
pub mod model;
pub mod plan;
pub mod platform;
mod portal;
mod removal;
mod report;
mod rollout;
mod survey;
