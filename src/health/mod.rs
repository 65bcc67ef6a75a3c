//! Whether an instance works. Pure: observations in, one verdict out.
//!
//! An instance has up to three signals: its status, its pods and a probe. Text in a verdict is
//! foreign, so callers redact it.

mod advice;
mod baseline;
mod pod;
mod pod_view;
mod pods;
mod signals;
pub mod status;

pub use advice::{can_verify, how_to_verify};
pub use baseline::Baseline;
pub use pod::{Pod, RawPod};
pub use pod_view::{PodView, of_pods};
pub use pods::{Restarts, restarts};
pub use signals::{Assessment, Effect, ProbeResult, Signals, current, since_write};
