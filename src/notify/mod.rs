//! Tells the team's chat about rollouts and lasting trouble.
//!
//! The [`NotificationLog`] in the state store is what has been said, and what has yet to be delivered. Its
//! methods decide what is news, and are pure. A [`Notifier`] runs them inside the store's
//! transactions, so that runs which share a store say each thing once, and posts the results.

mod diagnosis;
mod log;
mod message;
mod notifier;
mod rollouts;
mod troubles;
mod webhook;

pub use log::{Findings, NotificationLog};
pub use notifier::Notifier;
pub use webhook::Webhook;
