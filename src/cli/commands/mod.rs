//! One file for each command.

pub mod apply;
pub mod check;
pub mod force_delete;
pub mod history;
pub mod hold;
pub mod rollback;
pub mod status;
