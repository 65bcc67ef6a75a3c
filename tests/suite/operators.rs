//! The built-in profiles of other operators. Each status is one that the operator's source writes.

use reconcile::{config::Config, model::Health, profile::Context};
use serde_json::{Value, json};

use crate::{
    conventions::conditions,
    health::{assert_verdict, kind, object, parse, planner, subject, verdict},
};

const CNPG: &str = "postgresql.cnpg.io/v1 Cluster";
const ZALANDO: &str = "acid.zalan.do/v1 postgresql";
const XTRADB: &str = "pxc.percona.com/v1 PerconaXtraDBCluster";
const MONGODB: &str = "psmdb.percona.com/v1 PerconaServerMongoDB";
const KAFKA: &str = "kafka.strimzi.io/v1 Kafka";
const NODE_POOL: &str = "kafka.strimzi.io/v1 KafkaNodePool";
const ELASTIC: &str = "elasticsearch.k8s.elastic.co/v1 Elasticsearch";
const RABBITMQ: &str = "rabbitmq.com/v1beta1 RabbitmqCluster";
const HELM: &str = "helm.toolkit.fluxcd.io/v2 HelmRelease";
const ARGO: &str = "argoproj.io/v1alpha1 Application";
const KUBEBLOCKS: &str = "apps.kubeblocks.io/v1 Cluster";
const COZYSTACK: &str = "apps.cozystack.io/v1alpha1 Postgres";

/// Each case is the fields of a status at generation 2, its conditions, and its verdict.
#[track_caller]
fn check(kind: &str, spec: &str, cases: &[(&str, &str, &str)]) {
    for (fields, list, expected) in cases {
        let mut status = parse(&format!("{{{fields}}}"));
        if !list.is_empty() {
            status["conditions"] = conditions(list);
        }
        assert_verdict(&verdict("", kind, spec, &status.to_string()), expected, &format!("{fields} {list}"));
    }
    // Neither of these may make it busy, which would block every write.
    assert_eq!(verdict("", kind, spec, "null"), Health::NoSignal);
    assert_verdict(&verdict("", kind, "{}", "{unheard: 1}"), "unhealthy", kind);
}

#[test]
fn cloudnative_pg() {
    let healthy = |more| format!("phase: Cluster in healthy state, instances: 3, {more}");
    let failed = "phase: Unable to create required cluster objects, phaseReason: quota";
    check(
        CNPG,
        "{imageName: 'pg:17.5', instances: 3}",
        &[
            (&healthy("readyInstances: 3, image: 'pg:17.5'"), "Ready=True LastBackupSucceeded=False", "healthy"),
            (&healthy("readyInstances: 3, image: 'pg:17.4'"), "Ready=True", "in progress: status.image is pg:17.4"),
            (&healthy("readyInstances: 2"), "Ready=True", "unhealthy: status.readyInstances is 2"),
            ("phase: Cluster in healthy state", "Ready=True cnpg.io/hibernation=True", "unhealthy: hibernation"),
            ("phase: Upgrading cluster", "Ready=False", "in progress: Upgrading cluster"),
            ("phase: Waiting for user action", "Ready=False", "in progress: Waiting for user action"),
            ("phase: Waiting for the instances to become active", "Ready=False", "unhealthy"),
            (failed, "Ready=False", "unhealthy: cluster objects: quota"),
        ],
    );
}

#[test]
fn zalando() {
    check(
        ZALANDO,
        "{}",
        &[
            ("PostgresClusterStatus: Running", "", "healthy"),
            ("PostgresClusterStatus: Updating", "", "in progress: status.PostgresClusterStatus is Updating"),
            ("PostgresClusterStatus: UpdateFailed", "", "unhealthy: UpdateFailed"),
            ("PostgresClusterStatus: SyncFailed", "", "unhealthy"),
            ("PostgresClusterStatus: Invalid", "", "unhealthy"),
        ],
    );
}

#[test]
fn percona() {
    for kind in [XTRADB, MONGODB] {
        check(
            kind,
            "{}",
            &[
                ("state: ready, observedGeneration: 2", "error=True initializing=True ready=True", "healthy"),
                ("state: ready, observedGeneration: 1", "ready=True", "not observed"),
                ("state: initializing, observedGeneration: 2", "ready=True initializing=True", "in progress"),
                ("state: paused, observedGeneration: 2", "paused=True", "unhealthy: paused"),
                // An error leaves the generation behind.
                (
                    "state: error, message: [bad size], observedGeneration: 1",
                    "error=True",
                    "unhealthy: error: bad size",
                ),
            ],
        );
    }
}

#[test]
fn strimzi() {
    check(
        KAFKA,
        "{}",
        &[
            ("observedGeneration: 2", "Warning=True/KafkaStorage Ready=True", "healthy"),
            ("observedGeneration: 1", "Ready=True", "not observed"),
            ("observedGeneration: 2", "NotReady=True/Creating", "in progress"),
            ("observedGeneration: 2", "NotReady=True/TimeoutException", "unhealthy: NotReady=True (TimeoutException)"),
            ("observedGeneration: 2", "ReconciliationPaused=True", "unhealthy: ReconciliationPaused"),
        ],
    );
    assert_verdict(&verdict("", NODE_POOL, "{replicas: 3}", "{observedGeneration: 2, replicas: 3}"), "no signal", "");
    assert_verdict(&verdict("", NODE_POOL, "{replicas: 3}", "{observedGeneration: 1}"), "not observed", "");
}

#[test]
fn elasticsearch() {
    check(
        ELASTIC,
        "{}",
        &[
            ("phase: Ready, health: green, observedGeneration: 2", "ReconciliationComplete=True", "healthy"),
            ("phase: Ready, health: green", "", "healthy"),
            ("phase: Ready, health: green, observedGeneration: 1", "", "not observed"),
            ("phase: ApplyingChanges, health: yellow, observedGeneration: 2", "", "in progress"),
            ("phase: Ready, health: red, observedGeneration: 2", "", "unhealthy: status.health is red"),
            ("phase: Ready, health: yellow, observedGeneration: 2", "", "unhealthy"),
            ("phase: Stalled, health: green, observedGeneration: 2", "", "unhealthy: Stalled"),
            ("phase: Invalid, health: unknown, observedGeneration: 2", "", "failed: Invalid"),
            ("phase: Invalid, health: unknown, observedGeneration: 1", "", "not observed"),
        ],
    );
}

#[test]
fn rabbitmq() {
    check(
        RABBITMQ,
        "{}",
        &[
            ("observedGeneration: 2", "AllReplicasReady=True NoWarnings=False ReconcileSuccess=True", "healthy"),
            ("observedGeneration: 1", "AllReplicasReady=True ReconcileSuccess=True", "not observed"),
            ("", "AllReplicasReady=Unknown ReconcileSuccess=Unknown/Initialising", "in progress"),
            (
                "observedGeneration: 2",
                "AllReplicasReady=False/NotAllPodsReady ReconcileSuccess=True",
                "unhealthy: NotAll",
            ),
            ("observedGeneration: 1", "AllReplicasReady=True ReconcileSuccess=False/TLSError", "unhealthy: TLSError"),
            ("observedGeneration: 1", "AllReplicasReady=True ReconcileSuccess=False/UnsupportedOperation", "unhealthy"),
        ],
    );
}

#[test]
fn flux() {
    check(
        HELM,
        "{}",
        &[
            ("observedGeneration: 2", "Ready=True@2 Released=True@1", "healthy"),
            ("observedGeneration: 1", "Ready=True@1", "not observed"),
            ("observedGeneration: 2", "Ready=True@1", "in progress"),
            ("observedGeneration: 1", "Reconciling=True@2 Ready=Unknown/Progressing@2", "not observed"),
            ("observedGeneration: 2", "Reconciling=True@2 Ready=Unknown/Progressing@2", "in progress: Reconciling"),
            (
                "observedGeneration: 1",
                "Reconciling=True/ProgressingWithRetry@2 Ready=False/UpgradeFailed@2",
                "unhealthy",
            ),
            ("observedGeneration: 2", "Stalled=True/RetriesExceeded@2 Ready=False@2", "failed: RetriesExceeded"),
            ("observedGeneration: 1", "Stalled=True/RetriesExceeded@1 Ready=False@1", "not observed"),
        ],
    );
}

#[test]
fn argo_cd() {
    let status = |health, sync, operation, source| {
        let sync = format!("{{status: {sync}, comparedTo: {{source: {source}}}}}");
        format!("health: {{status: {health}}}, sync: {sync}, operationState: {{phase: {operation}}}")
    };
    let seen = "{targetRevision: 2.0.0, helm: {values: 'a: 2'}}";
    let [old_version, old_values] = [seen.replace("2.0.0", "1.0.0"), seen.replace("a: 2", "a: 1")];
    check(
        ARGO,
        "{source: {targetRevision: 2.0.0, helm: {values: 'a: 2', skipCrds: false}}}",
        &[
            (&status("Healthy", "Synced", "Succeeded", seen), "OrphanedResourceWarning=", "healthy"),
            (&status("Healthy", "Synced", "Succeeded", &old_version), "", "in progress"),
            (&status("Healthy", "Synced", "Succeeded", &old_values), "", "in progress"),
            (
                &status("Healthy", "OutOfSync", "Running", seen),
                "",
                "in progress: status.operationState.phase is Running",
            ),
            (&status("Progressing", "Synced", "Succeeded", seen), "", "in progress"),
            (&status("Healthy", "OutOfSync", "Succeeded", seen), "", "unhealthy: status.sync.status is OutOfSync"),
            (&status("Degraded", "Synced", "Succeeded", seen), "", "unhealthy: status.health.status is Degraded"),
            (&status("Healthy", "Synced", "Failed", seen), "", "unhealthy: status.operationState.phase is Failed"),
            (&status("Healthy", "Unknown", "Succeeded", "{}"), "ComparisonError=", "unhealthy: ComparisonError"),
        ],
    );
    let sources = |revision| {
        let seen = format!("{{source: {{repoURL: ''}}, sources: [{{targetRevision: {revision}}}]}}");
        format!("health: {{status: Healthy}}, sync: {{status: Synced, comparedTo: {seen}}}")
    };
    let cases = [(&sources("b")[..], "", "healthy"), (&sources("a"), "", "in progress")];
    check(ARGO, "{sources: [{targetRevision: b}]}", &cases);
}

#[test]
fn kubeblocks() {
    check(
        KUBEBLOCKS,
        "{}",
        &[
            ("phase: Running, observedGeneration: 2", "ProvisioningStarted=True Ready=True", "healthy"),
            ("phase: Running, observedGeneration: 1", "Ready=True", "not observed"),
            ("phase: Updating, observedGeneration: 2", "Ready=True", "in progress: status.phase is Updating"),
            ("phase: Abnormal, observedGeneration: 2", "Ready=False", "unhealthy: Abnormal"),
            ("phase: Failed, observedGeneration: 2", "Ready=False", "unhealthy: Failed"),
            (
                "phase: Running, observedGeneration: 1",
                "ProvisioningStarted=False/PreCheckFailed",
                "unhealthy: PreCheck",
            ),
        ],
    );
}

#[test]
fn cozystack() {
    for kind in [COZYSTACK, "apps.cozystack.io/v1alpha1 Harbor"] {
        check(
            kind,
            "{}",
            &[
                ("", "Ready=True Released=True WorkloadsReady=True", "healthy"),
                ("", "Ready=True Released=True", "healthy"),
                ("", "Ready=Unknown/Progressing WorkloadsReady=True", "in progress"),
                ("", "Ready=True WorkloadsReady=False", "unhealthy: WorkloadsReady=False"),
                ("", "Ready=True WorkloadsReady=Unknown/Pending", "unhealthy"),
                ("", "Ready=False/UpgradeFailed WorkloadsReady=True", "unhealthy: UpgradeFailed"),
            ],
        );
    }
}

#[test]
fn each_profile_selects_the_pods_of_one_instance() {
    let cases = [
        (CNPG, "{}", "acme cnpg.io/cluster=x,cnpg.io/podRole=instance"),
        (ZALANDO, "{}", "acme application=spilo,cluster-name=x"),
        (XTRADB, "{}", "acme app.kubernetes.io/name=percona-xtradb-cluster,app.kubernetes.io/instance=x"),
        (MONGODB, "{}", "acme app.kubernetes.io/name=percona-server-mongodb,app.kubernetes.io/instance=x"),
        (KAFKA, "{}", "acme strimzi.io/kind=Kafka,strimzi.io/cluster=x"),
        (NODE_POOL, "{}", "acme strimzi.io/cluster=events,strimzi.io/pool-name=x"),
        (ELASTIC, "{}", "acme elasticsearch.k8s.elastic.co/cluster-name=x"),
        (RABBITMQ, "{}", "acme app.kubernetes.io/component=rabbitmq,app.kubernetes.io/name=x"),
        (HELM, "{}", "acme app.kubernetes.io/instance=x"),
        (HELM, "{targetNamespace: apps}", "apps app.kubernetes.io/instance=apps-x"),
        (HELM, "{targetNamespace: apps, releaseName: r}", "apps app.kubernetes.io/instance=r"),
        (KUBEBLOCKS, "{}", "acme app.kubernetes.io/managed-by=kubeblocks,app.kubernetes.io/instance=x"),
        (COZYSTACK, "{}", "acme apps.cozystack.io/application.kind=Postgres,apps.cozystack.io/application.name=x"),
    ];
    let profiles = Config::parse("").unwrap().profiles;
    for (name, spec, expected) in cases {
        let mut live = object(&parse(spec), &json!({}));
        std::sync::Arc::make_mut(&mut live.root)["metadata"]["labels"] = json!({"strimzi.io/cluster": "events"});
        let row = subject(&manifest(name, spec), &[], None).row;
        let query = profiles.of(&kind(name)).pods.as_ref().unwrap().query(&Context::new(&row, &live)).expect(name);
        assert_eq!(format!("{} {}", query.namespace, query.selector), expected);
    }
}

fn manifest(kind: &str, spec: &str) -> Value {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x", "uid": "u"}, "spec": parse(spec)})
}

/// The paths that a row with a memory limit changes, or why it is refused.
fn written(config: &str, kind: &str, spec: &str) -> String {
    let instance = subject(&manifest(kind, spec), &[("plan", "small"), ("memory_limits", "2Gi")], None);
    let proposal = planner(config).propose(&instance, None, jiff::Timestamp::UNIX_EPOCH);
    let paths: Vec<_> = proposal.change.fields.iter().map(|field| field.path.to_string()).collect();
    proposal.refusal.map_or_else(|| paths.join(" "), |refusal| format!("refused: {}", refusal.message))
}

#[test]
fn a_plan_goes_where_the_operator_reads_it() {
    let node_set = "{name: default, podTemplate: {spec: {containers: [{name: elasticsearch}]}}}";
    let container = "spec.nodeSets[name=default].podTemplate.spec.containers[name=elasticsearch]";
    let cases = [
        (CNPG, "{}", "spec.resources.limits.memory"),
        (CNPG, "{resources: {limits: {memory: 2048Mi}}}", ""),
        (ZALANDO, "{}", "spec.resources.limits.memory"),
        (XTRADB, "{}", "spec.pxc.resources.limits.memory"),
        (MONGODB, "{replsets: [{name: rs0}]}", "spec.replsets[name=rs0].resources.limits.memory"),
        (NODE_POOL, "{}", "spec.resources.limits.memory"),
        (ELASTIC, &format!("{{nodeSets: [{node_set}]}}"), &format!("{container}.resources.limits.memory")),
        (RABBITMQ, "{}", "spec.resources.limits.memory"),
        (KUBEBLOCKS, "{componentSpecs: [{}]}", "spec.componentSpecs[0].resources.limits.memory"),
        (COZYSTACK, "{}", "spec.resources.memory"),
    ];
    for (kind, spec, expected) in cases {
        assert_eq!(written("", kind, spec), expected, "{kind}");
    }
    for (kind, spec) in [(KAFKA, "{}"), (HELM, "{}"), (ARGO, "{}"), (ELASTIC, "{nodeSets: [{name: masters}]}")] {
        assert!(written("", kind, spec).starts_with("refused"), "{kind}");
    }
}

#[test]
fn a_profile_in_the_config_file_keeps_its_meaning() {
    for key in ["Cluster", "Cluster.postgresql.cnpg.io"] {
        let config = |profile| format!("kinds: {{{key}: {profile}}}");
        assert_eq!(written(&config("{plan: {}}"), CNPG, "{}"), "");
        assert_eq!(written(&config("{plan: {plan: spec.tier}}"), CNPG, "{}"), "spec.tier");
        assert_eq!(written(&config("{plan: {memory_limits: spec.ram}}"), CNPG, "{}"), "spec.ram");

        let health = |profile| verdict(&config(profile), CNPG, "{}", "{phase: Running}");
        assert_verdict(&health("{sensitive: [spec.x]}"), "unhealthy", key);
        assert_verdict(&health("{platform: generic}"), "healthy", key);
        assert_verdict(&health("{health: {current: 'true'}}"), "healthy", key);
    }
    let of_cnpg = "kinds: {Cluster.postgresql.cnpg.io: {plan: {}}}";
    assert_ne!(written(of_cnpg, KUBEBLOCKS, "{componentSpecs: [{}]}"), "");
    assert!(written("", "cluster.x-k8s.io/v1beta1 Cluster", "{}").starts_with("refused"));
    assert_eq!(written("kinds: {Harbor: {plan: {plan: spec.tier}}}", "apps.cozystack.io/v1 Harbor", "{}"), "spec.tier");
}

#[test]
fn only_kinds_that_somebody_named_are_searched_for() {
    let searched = |config| {
        let profiles = Config::parse(config).unwrap().profiles;
        let kinds = profiles.kinds().filter(|(name, _)| ["Cluster", "HelmRelease"].contains(name));
        kinds.map(|(name, group)| format!("{name} {group:?}")).collect::<Vec<_>>()
    };
    assert!(searched("").is_empty());
    assert_eq!(searched("kinds: {Cluster: {plan: {}}}"), ["Cluster None"]);
}

#[test]
fn appcat_profiles_name_only_fields_that_their_kinds_have() {
    let profiles = Config::parse("").unwrap().profiles;
    let cases = [
        ("VSHNMinio", "version"),
        ("VSHNOpenBao", "version"),
        ("VSHNOpenBao", "redisSettings"),
        ("VSHNGarage", "maintenance"),
        ("VSHNPostgreSQL", "currentVersion"),
    ];
    for (name, lacking) in cases {
        let profile = profiles.of(&kind(&format!("vshn.appcat.vshn.io/v1 {name}")));
        let paths: Vec<_> = profile.all_paths().map(ToString::to_string).collect();
        assert!(!paths.is_empty() && !paths.concat().contains(lacking), "{name}: {paths:?}");
    }
}
