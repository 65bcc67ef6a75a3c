//! Real etcd, kube-apiserver, kube-controller-manager and PostgreSQL for the tests, the demo and the benchmark.
//!
//! Start from a [`World`]. Everything is synchronous, and panics with a reason when it cannot be done.
//!
//! ```ignore
//! let world = World::new(env!("CARGO_BIN_EXE_reconcile"));
//! let git = world.add(Kind::CODEY, "git");
//! world.portal.set_hardcoded("codey", json!({"spec.parameters.service.majorVersion": "15.0.0"}));
//!
//! world.run_json(&["--diff"]).assert_code(1).assert_state("git", "drifted");
//! world.run(&["--yes"]).assert_code(0);
//! assert_eq!(git.at("/spec/parameters/service/majorVersion"), "15.0.0");
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Add instances and change the portal | [`World::instance`], [`Portal`] |
//! | Read and edit live objects | [`Object`], [`Api`] |
//! | Run the product | [`World::run`], [`World::command`], [`Terminal`] |
//! | Make instances become ready, or not | [`World::controller`], [`Behaviour`] |
//! | Break or heal one that is running | [`Controller::break_down`], [`Controller::heal`], [`Controller::pods`] |
//! | Log requests, inject faults, act mid-run | [`World::proxy`], [`Fault`], [`TcpProxy`] |
//! | Hear notifications | [`Chat`] |
//! | Refuse or rewrite writes | [`World::validating_webhook`], [`World::mutating_webhook`] |
//! | Reach PostgreSQL by TLS, a standby or a pooler | [`PrivatePostgres`], [`PgBouncer`] |
//! | Limit permissions | [`Cluster::portal_user`], [`Cluster::user_with_verbs`], [`Portal::set_credentials`] |
//!
//! The servers start on first use, are shared by the tests of one process, and die with it.
//! Programs that are not installed come from conda-forge, through micromamba or else py-rattler.
//! PgBouncer and promtool come from apt, unpacked beside them.
//!
//! | Variable | Effect |
//! |---|---|
//! | `SANDBOX_SERVERS` | The folder to install into, in place of `target/servers` |
//! | `SANDBOX_KUBERNETES_VERSION` | Use this kube-apiserver from conda-forge, such as `1.21` |
//! | `SANDBOX_IGNORE_INSTALLED` | Use conda-forge's servers even where the machine has its own |
//! | `SANDBOX_CRDS` | A folder of `PLURAL.GROUP.json` files that replace the sandbox's CRDs |

mod api;
mod controller;
mod credentials;
mod database;
mod instance;
mod kind;
mod network;
mod object;
mod portal;
mod process;
mod runtime;
mod servers;
mod world;

pub use api::Api;
pub use controller::{Behaviour, Controller, Sighting, parameter_checksum};
pub use credentials::{Credentials, client_certificate_user, kubeconfig};
pub use database::{Database, quote};
pub use instance::{Instance, InstanceBuilder};
pub use kind::{Kind, version_of};
pub use network::{Admission, Chat, ConnectProxy, Fault, FaultProxy, Request, TcpProxy, Webhook};
pub use object::Object;
pub use portal::{Plan, Portal};
pub use process::{Invocation, Output, Running, Terminal};
pub use runtime::eventually;
pub use rustix::process::Signal;
pub use servers::cluster::Cluster;
pub use servers::debian::promtool;
pub use servers::install::kubectl;
pub use servers::pgbouncer::{PgBouncer, PoolMode};
pub use servers::pki::{Draft, Pem, authority_pem, certificate_of, revocation_list, unrelated_authority};
pub use servers::private_postgres::{PrivatePostgres, psql};
pub use world::{World, WorldState};

/// The control plane that instances are on by default.
pub const ZONE_A: &str = "zone-a";
/// The second control plane.
pub const ZONE_B: &str = "zone-b";
/// The organization that instances belong to by default.
pub const ACME: &str = "acme";
