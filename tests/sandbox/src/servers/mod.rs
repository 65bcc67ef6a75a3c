//! Finding, installing, starting and stopping the real servers.

pub(crate) mod cluster;
mod crds;
pub(crate) mod debian;
mod etcd;
pub(crate) mod install;
pub(crate) mod pgbouncer;
pub(crate) mod pki;
pub(crate) mod postgres;
pub(crate) mod private_postgres;
pub(crate) mod supervisor;
