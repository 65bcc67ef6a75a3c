//! Pods, probes, and the verdict of all signals together.

mod keys;
mod probes;
mod reader;
mod stand_ins;
mod verdicts;

use std::time::Duration;

use reconcile::{
    cluster::{Api, AuthConfig, ControlPlanes, Limits},
    config::Config,
    health::Signals,
    model::{self, ControlPlaneRow, Diagnostic, InstanceId, Object, Row},
    plan::LiveInstance,
    scan::{Reading, SignalReader},
};
use sandbox::{Credentials, Kind, ZONE_A};
use serde_json::Value;
use tokio::runtime::Runtime;

const ONCE: Reading = Reading { probe: true, paced: false };
const PACED: Reading = Reading { probe: true, paced: true };

fn instance(object: &Value, cells: &[(&str, &str)]) -> LiveInstance {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let id = InstanceId {
        control_plane: ZONE_A.into(),
        namespace: text("/metadata/namespace").into(),
        name: text("/metadata/name").into(),
        kind: model::Kind::new(text("/apiVersion"), text("/kind")).into(),
    };
    let cells = cells.iter().map(|(column, text)| ((*column).into(), (*text).into())).collect();
    let live = Object::from_json(object.to_string().as_bytes()).unwrap();
    LiveInstance { row: Row { id, cells, defect: None }.into(), live, secrets: Vec::new() }
}

fn live(objects: &[sandbox::Instance]) -> Vec<LiveInstance> {
    objects.iter().map(|object| instance(&object.get(), &[])).collect()
}

/// The product's reader, connected to one kind on one of the sandbox's API servers.
struct Reader {
    runtime: Runtime,
    reader: SignalReader,
    api: Api,
    config: Config,
}

impl Reader {
    fn new(credentials: Credentials, kind: Kind, config: Config) -> Self {
        let Credentials { server, certificate_authority_data, token } = credentials;
        let decrypt = move |_: &_| {
            let certificate_authority_data = Some(certificate_authority_data.clone());
            Ok(model::Credentials { server: server.clone(), certificate_authority_data, token: token.clone().into() })
        };
        let auth = AuthConfig {
            decrypt: Box::new(decrypt),
            contexts: Default::default(),
            kubeconfigs: Vec::new(),
            is_interactive: false,
            limits: Limits { timeout: Duration::from_secs(60), concurrency: 32 },
        };
        let planes =
            ControlPlanes::new(vec![ControlPlaneRow { name: ZONE_A.into(), credentials: Some("".into()) }], auth);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let kind = model::Kind::new(&kind.api_version(), kind.name);
        let api = runtime.block_on(async { planes.connect(ZONE_A).await?.api(&kind).await }).unwrap();
        Self { runtime, reader: SignalReader::default(), api, config }
    }

    fn built_in(credentials: Credentials, kind: Kind) -> Self {
        Self::new(credentials, kind, Config::parse("").unwrap())
    }

    fn profile(&self) -> &reconcile::profile::Profile {
        self.config.profiles.of(self.api.kind())
    }

    /// It is `Send`, so that a run can spawn it.
    fn reading(
        &self,
        instances: &[LiveInstance],
        how: Reading,
    ) -> impl Future<Output = Vec<Result<Signals, Diagnostic>>> + Send {
        let pairs: Vec<_> = instances.iter().map(|instance| (self.profile(), instance)).collect();
        let (reader, api) = (&self.reader, &self.api);
        async move { reader.read(api, &pairs, how).await }
    }

    #[track_caller]
    fn read(&self, instances: &[LiveInstance], how: Reading) -> Vec<Signals> {
        self.runtime.block_on(self.reading(instances, how)).into_iter().map(Result::unwrap).collect()
    }
}
