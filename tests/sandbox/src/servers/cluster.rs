//! kube-apiserver and kube-controller-manager.

use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::etcd::Etcd;
use super::supervisor::{Scratch, Server, free_address, random_secret};
use super::{crds, install, pki};
use crate::{Api, Credentials, kubeconfig};

/// A running API server with the sandbox's kinds. It dereferences to an administrator's [`Api`].
#[derive(Clone)]
pub struct Cluster {
    api: Api,
    processes: Arc<Processes>,
}

/// They stop in this order.
struct Processes {
    controller_manager: OnceLock<Server>,
    _api_server: Server,
    scratch: Scratch,
    _etcd: Arc<Etcd>,
}

impl Cluster {
    /// The two API servers that all tests of this process share, started on first use.
    pub fn shared() -> [Cluster; 2] {
        static SHARED: OnceLock<[Cluster; 2]> = OnceLock::new();
        SHARED.get_or_init(Self::private).clone()
    }

    /// Starts `N` API servers on an etcd of their own. They stop when their last clone is dropped.
    pub fn private<const N: usize>() -> [Cluster; N] {
        let etcd = &Arc::new(Etcd::start());
        std::thread::scope(|scope| {
            std::array::from_fn(|index| scope.spawn(move || Self::start(etcd.clone(), index)))
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.api.address
    }

    /// An administrator's credentials.
    pub fn credentials(&self) -> Credentials {
        Credentials::new(self.api.address, &self.api.token)
    }

    /// From now on, Deployments and StatefulSets get pods. Does not wait for that.
    pub(crate) fn start_controller_manager(&self) {
        let Processes { controller_manager, scratch, .. } = &*self.processes;
        controller_manager.get_or_init(|| {
            let kubeconfig = scratch.write("kubeconfig", &kubeconfig(&[("admin", self.credentials())]).to_string());
            let mut command = Server::command(&install::kubernetes("kube-controller-manager"), "KILL");
            command.args([
                &format!("--kubeconfig={kubeconfig}"),
                "--leader-elect=false",
                "--secure-port=0",
                "--controllers=deployment,replicaset,statefulset",
                "--kube-api-qps=2000",
                "--kube-api-burst=2000",
                "--concurrent-deployment-syncs=16",
                "--concurrent-replicaset-syncs=16",
            ]);
            Server::start("kube-controller-manager", command, scratch, || true)
        });
    }

    fn start(etcd: Arc<Etcd>, index: usize) -> Self {
        let mut command = Server::command(&install::kubernetes("kube-apiserver"), "KILL");
        let scratch = Scratch::new();
        let api = Api::new(free_address(), random_secret());
        let (certificate, key) = pki::issue();
        let signer = rcgen::KeyPair::generate().unwrap();
        let files = [
            ("tls-cert-file", certificate.pem()),
            ("tls-private-key-file", key.serialize_pem()),
            ("client-ca-file", pki::authority_pem()),
            ("service-account-key-file", signer.public_key_pem()),
            ("service-account-signing-key-file", signer.serialize_pem()),
            ("token-auth-file", format!("{},admin,admin,system:masters\n", api.token)),
        ];
        command.args(files.map(|(flag, contents)| format!("--{flag}={}", scratch.write(flag, &contents))));
        command.args([
            &format!("--etcd-servers={}", etcd.url),
            &format!("--etcd-prefix=/cluster-{index}"),
            &format!("--secure-port={}", api.address.port()),
            "--cert-dir=.",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            // Pods would need a ServiceAccount in each of thousands of namespaces.
            "--disable-admission-plugins=ServiceAccount",
            "--service-account-issuer=sandbox",
            "--service-cluster-ip-range=10.0.0.0/24",
        ]);
        let server = Server::start("kube-apiserver", command, &scratch, || api.is_ready());
        crds::install(&api);
        let processes = Processes { controller_manager: OnceLock::new(), _api_server: server, scratch, _etcd: etcd };
        Self { api, processes: processes.into() }
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
