//! What statuses mean without a profile. The shapes are those of the operators that the comments name.

use proptest::prelude::*;
use reconcile::{health::status, model::Health};
use serde_json::{Value, json};

use crate::health::{assert_verdict, object, parse, verdict};

const WIDGET: &str = "example.com/v1 Widget";

/// Each case is a status at generation 2, and the start of its verdict.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (status, expected) in cases {
        assert_verdict(&verdict("", WIDGET, "{}", status), expected, status);
    }
}

/// Each case is a list of conditions, written as `Type=Status/Reason@generation`.
#[track_caller]
fn check_conditions(cases: &[(&str, &str)]) {
    for (list, expected) in cases {
        let status = json!({"conditions": conditions(list)}).to_string();
        assert_verdict(&verdict("", WIDGET, "{}", &status), expected, list);
    }
}

pub fn conditions(list: &str) -> Value {
    let condition = |text: &str| {
        let (text, generation) = text.split_once('@').map_or((text, None), |(text, n)| (text, n.parse::<u8>().ok()));
        let (name, text) = text.split_once('=').unwrap();
        let (status, reason) = text.split_once('/').unwrap_or((text, ""));
        json!({"type": name, "status": status, "reason": reason, "observedGeneration": generation})
    };
    list.split_whitespace().map(condition).collect()
}

#[test]
fn healthy_conditions_are_neither_busy_nor_unhealthy() {
    let lists = [
        "Ready=True",
        "ready=true",
        "Ready=True@2 Initialized=True@1",
        "Ready=True@2 Degraded=True@1",
        "Ready=True@0",
        "Ready=True Creating=True",
        "Ready=True ScalingLimited=True FailoverReady=True",
        "Ready=True UpdateAvailable=False Degraded=False/NoErrors",
        "Ready=True MonitoringReady=False/MonitoringDisabled",
        // Deployment, OpenShift, Prometheus, KEDA, KubeVirt, Strimzi, RabbitMQ
        "Available=True/MinimumReplicasAvailable Progressing=True/NewReplicaSetAvailable",
        "Available=True/AsExpected Progressing=False/AsExpected Degraded=False Upgradeable=False",
        "Available=True@2 Reconciled=True@2",
        "Ready=True Active=False/ScalerNotActive Fallback=False/NoFallbackFound Paused=Unknown",
        "Ready=True LiveMigratable=False/DisksNotLiveMigratable",
        "Warning=True/DeprecatedFields Warning=True/UnknownFields Ready=True",
        "AllReplicasReady=True ClusterAvailable=True NoWarnings=False/MemoryRequestNotEqualToLimit ReconcileSuccess=True",
        // Cluster API, cass-operator, KubeBlocks, Gateway API, ACK, a Crossplane provider's resource
        "Available=True RollingOut=False/NotRollingOut ScalingUp=False/NotScalingUp Paused=False/NotPaused",
        "Ready=True Healthy=True Stopped=False Updating=False Valid=True Initialized=True",
        "ProvisioningStarted=True/PreCheckSucceed ApplyResources=True/ApplyResourcesSucceed Ready=True",
        "Accepted=True Programmed=True Conflicted=False/NoConflicts",
        "ACK.ResourceSynced=True ACK.Terminal=False",
        "Ready=True/Available Synced=True/ReconcileSuccess",
    ];
    check_conditions(&lists.map(|list| (list, "healthy")));
}

#[test]
fn any_sign_of_trouble_in_the_conditions_outweighs_health() {
    check_conditions(&[
        ("NotReady=True/TimeoutException", "unhealthy: NotReady=True (TimeoutException)"),
        ("Ready=True Degraded=True", "unhealthy: Degraded=True"),
        ("Ready=True error=true", "unhealthy: error=true"),
        ("Ready=True ReconciliationPaused=True", "unhealthy: ReconciliationPaused=True"),
        ("Ready=True Synced=False/ReconcileError", "unhealthy: Synced=False"),
        ("Ready=True WorkloadsReady=False", "unhealthy: WorkloadsReady=False"),
        ("BootstrapReady=False Synced=True", "unhealthy: BootstrapReady=False"),
        ("Available=True Progressing=Unknown/DeploymentPaused", "unhealthy: Progressing=Unknown"),
        ("Ready=True Valid=False", "unhealthy: Valid=False"),
        ("Ready=True StorageResized=False/ResizeFailed", "unhealthy: StorageResized=False"),
        ("Available=Degraded/SomePodsNotReady Reconciled=True", "unhealthy: Available=Degraded"),
        ("Available=True Progressing=False/ProgressDeadlineExceeded", "unhealthy: Progressing=False"),
        ("Available=True ReplicaFailure=True", "unhealthy: ReplicaFailure=True"),
        ("ACK.ResourceSynced=True ACK.Terminal=True", "unhealthy: ACK.Terminal=True"),
        ("CatalogSourcesUnhealthy=True", "unhealthy"),
        ("Ready=Unknown", "unhealthy: Ready=Unknown"),
        // It would be busy for good, and could not be mended.
        ("Ready=False/UpgradeFailed Reconciling=True/ProgressingWithRetry", "unhealthy: Ready=False"),
        ("Ready=False/InstallFailed@1", "unhealthy"),
    ]);
}

#[test]
fn operations_generations_and_giving_up() {
    check_conditions(&[
        ("Ready=Unknown Reconciling=True", "in progress: Reconciling=True"),
        ("Ready=Unknown/Deploying", "in progress"),
        ("Ready=True ScalingDown=True", "in progress: ScalingDown=True"),
        ("Available=True Progressing=True/ReplicaSetUpdated", "in progress"),
        ("Ready=True@1", "not observed: generation 2, observedGeneration 1"),
        ("Synced=True@1", "not observed"),
        ("Ready=False@2 Stalled=True/RetriesExceeded@2", "failed: Stalled=True (RetriesExceeded)"),
        ("Failed=True@2", "failed"),
        ("Stalled=True", "unhealthy"),
        ("Stalled=True@1", "unhealthy"),
    ]);
    check(&[
        ("{observedGeneration: 1, phase: Running}", "not observed"),
        ("{observedGeneration: '1', phase: Healthy}", "not observed"),
        ("{reconciledGeneration: 1, ready: true}", "not observed"),
        ("{observedGeneration: -1}", "not observed"),
        ("{observedGeneration: 7bcdbf7bd9, phase: Healthy}", "healthy"),
        ("{observedGeneration: 0, phase: Running}", "healthy"),
        ("{observedGeneration: 1, state: error}", "unhealthy"),
        ("{observedGeneration: 2, conditions: [{type: Failed, status: 'True'}]}", "unhealthy"),
    ]);
}

#[test]
fn a_status_that_says_nothing_known_is_no_signal() {
    let lists = ["", "Unheard=True", "Initialized=True", "Degraded=False", "Available=True Progressing=True/Odd"];
    check_conditions(&lists.map(|list| (list, "no signal")));
    let statuses = [
        "null",
        "{}",
        "{observedGeneration: 2}",
        "{phase: Blue}",
        "{phase: Created}",
        "{replicas: 3}",
        "{proxy: {state: ready}}",
        "{phase: Rebalancing, ready: true}",
        "{phase: Running, proxy: {state: initializing}}",
        "{conditions: [1, null, {type: 7}], phase: [], ready: {}}",
    ];
    check(&statuses.map(|status| (status, "no signal")));
}

#[test]
fn words_flags_and_errors() {
    check(&[
        ("{phase: Running}", "healthy"),
        ("{state: ClusterRunning}", "healthy"),
        ("{updateStatus: operational}", "healthy"),
        ("{currentState: Initialized, healthStatus: green}", "healthy"),
        ("{phase: Ready, ceph: {health: HEALTH_OK, previousHealth: HEALTH_ERR}}", "healthy"),
        ("{health: {status: Healthy}, history: [{phase: Failed}], lastBackup: {state: Failed}}", "healthy"),
        ("{jobStatus: {state: RUNNING}, error: '', errors: []}", "healthy"),
        ("{ready: true}", "healthy"),
        ("Running", "healthy"),
        ("{phase: Upgrading, readyReplicas: 1, replicas: 3}", "in progress: status.phase is Upgrading"),
        ("{status: InProgress}", "in progress"),
        ("{state: ClusterRollingUpgrading}", "in progress"),
        ("{phase: Failing over}", "in progress"),
        ("{phase: Pending}", "unhealthy"),
        ("{phase: NotReady}", "unhealthy"),
        ("{PostgresClusterStatus: UpdateFailed}", "unhealthy: status.PostgresClusterStatus is UpdateFailed"),
        ("{phase: Ready, health: red}", "unhealthy: status.health is red"),
        ("{phase: Ready, ceph: {health: HEALTH_WARN}}", "unhealthy: status.ceph.health is HEALTH_WARN"),
        ("{phase: Failed, message: no disk}", "unhealthy: status.phase is Failed: no disk"),
        ("{applicationState: {state: SUBMISSION_FAILED}}", "unhealthy"),
        ("{printableStatus: ImagePullBackOff}", "unhealthy"),
        ("{state: CompletedWithError}", "unhealthy"),
        ("{phase: Running, components: {db: {phase: Abnormal}}}", "unhealthy: status.components.db.phase"),
        ("{phase: Running, members: [{state: up}, {state: down}]}", "unhealthy: status.members[1].state is down"),
        ("{phase: Running, failureMessage: quota}", "unhealthy: status.failureMessage is quota"),
        ("{readyToUse: true, error: {message: lost}}", "unhealthy: status.error is lost"),
        ("{phase: Running, ready: false}", "unhealthy: status.ready is false"),
        ("{conditions: {Ready: {status: false}}}", "unhealthy: Ready=false"),
        ("{phase: Running, conditions: [{type: SyncError, message: no}]}", "unhealthy: SyncError"),
        ("{parents: [{conditions: [{type: Accepted, status: 'True'}]}]}", "healthy"),
        ("{parents: [{conditions: [{type: ResolvedRefs, status: 'False'}]}]}", "unhealthy: status.parents[0]"),
    ]);
}

#[test]
fn counts_of_ready_members() {
    check(&[
        ("{replicas: 3, readyReplicas: 3, updatedReplicas: 3}", "healthy"),
        ("{ready: 2/2}", "healthy"),
        ("{replicas: 0, readyReplicas: 0}", "no signal"),
        ("{phase: Running, replicas: 3, readyReplicas: 2}", "unhealthy: status.readyReplicas is 2 of 3"),
        ("{replicas: 3, readyReplicas: 3, updatedReplicas: 1}", "unhealthy: status.updatedReplicas is 1 of 3"),
        ("{phase: Running, replicas: 1, updatedReplicas: 1}", "unhealthy: status.readyReplicas is 0 of 1"),
        ("{phase: Running, unavailableReplicas: 1}", "unhealthy"),
        ("{state: ready, ready: 2, size: 3}", "unhealthy"),
    ]);
    assert_verdict(&verdict("", WIDGET, "{replicas: 5}", "{replicas: 3, readyReplicas: 3}"), "unhealthy: 3 of 5", "");
}

#[test]
fn only_the_newest_entry_of_a_history_holds() {
    check_conditions(&[
        ("Initializing=True Ready=True Error=True Initializing=True Ready=True", "healthy"),
        ("Ready=True Error=True Ready=True Error=True", "unhealthy: Error=True"),
        ("Ready=False Ready=True", "healthy"),
        ("Ready=True Ready=False", "unhealthy"),
        ("Degraded=True Ready=True", "unhealthy"),
    ]);
    let newest_first = "{conditions: [
        {type: Ready, status: 'False', lastTransitionTime: '2027-01-02T10:00:00Z'},
        {type: Ready, status: 'True', lastTransitionTime: '2027-01-01T10:00:00Z'}]}";
    let percona = |state: &str, list| json!({"state": state, "conditions": conditions(list)}).to_string();
    check(&[
        (newest_first, "unhealthy"),
        (&percona("ready", "error=True initializing=True ready=True tls=enabled"), "healthy"),
        (&percona("error", "initializing=True ready=True error=True"), "unhealthy: error=True"),
        (&percona("initializing", "ready=True initializing=True"), "in progress"),
    ]);
}

#[test]
fn claims_and_composites_can_only_report_trouble() {
    let shapes = [
        (WIDGET, "{resourceRef: {name: x-1}}"),
        (WIDGET, "{compositionRef: {name: c}, resourceRefs: []}"),
        (WIDGET, "{crossplane: {compositionRef: {name: c}}}"),
        ("vshn.appcat.vshn.io/v1 VSHNForgejo", "{}"),
    ];
    let cases = [
        ("Synced=True Ready=True", "no signal"),
        ("Synced=True@2 Ready=True@2", "no signal"),
        ("Synced=True@1 Ready=True@1", "not observed"),
        ("Synced=False/ReconcileError Ready=True", "unhealthy: Synced=False (ReconcileError)"),
        ("Synced=True Ready=False/Creating", "unhealthy: Ready=False"),
    ];
    for (kind, spec) in shapes {
        for (list, expected) in cases {
            let status = json!({"conditions": conditions(list)}).to_string();
            assert_verdict(&verdict("", kind, spec, &status), expected, &format!("{spec} {list}"));
        }
    }
    let vanished = verdict("", "codey.io/v1 CodeyInstance", "{}", "{instanceNamespace: n}");
    assert_verdict(&vanished, "unhealthy: no Ready condition", "");

    let composite = |list| status::of_composite(&object(&json!({}), &json!({"conditions": conditions(list)})));
    assert_verdict(&composite("Synced=False Ready=True"), "unhealthy: composite x: Synced=False", "");
    assert_eq!(composite("Synced=True Ready=True"), Health::NoSignal);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_other_field_hides_a_failed_phase(key in "\\PC{0,12}|state|health|ready|conditions", word in "\\PC{0,20}|Ready") {
        let mut status = parse("{phase: Failed, observedGeneration: 2}");
        status.as_object_mut().unwrap().entry(key).or_insert(word.into());
        let profiles = reconcile::config::Config::parse("").unwrap().profiles;
        let profile = profiles.of(&reconcile::model::Kind::new("example.com/v1", "Widget"));
        let health = status::of(profile, &object(&json!({}), &status), &[]);
        prop_assert!(matches!(health, Health::Unhealthy(_)));
    }
}
