//! Tells beforehand whether an instance's health can be verified, and what to add if not.

use super::{Signals, status};
use crate::{
    model::{Diagnostic, Health, Kind, Object},
    profile::{
        Profile,
        platform::{PlatformName, has_crossplane_shape},
    },
};

/// Whether it has a signal that can say that it is healthy. A probe counts without having run.
pub fn can_verify(profile: &Profile, live: &Object, signals: &Signals) -> bool {
    let only_reports_trouble =
        matches!(profile.platform_name(), PlatformName::Crossplane) || has_crossplane_shape(live);
    let has_status = match status::of(profile, live, &[]) {
        Health::NoSignal => false,
        Health::Healthy { .. } => true,
        _ => profile.health.is_some() || !only_reports_trouble,
    };
    has_status || profile.probe.is_some() || signals.pods.as_ref().is_some_and(|pods| !pods.is_empty())
}

/// The hint has several lines.
pub fn how_to_verify(profile: &Profile, kind: &Kind) -> Diagnostic {
    const PERMISSION: &str = "let the control plane's role list pods:\n  \
                              - {apiGroups: [\"\"], resources: [pods], verbs: [list]}";
    const HEALTH: &str = "    health:\n      current: status.phase == 'Running'\n";
    const PODS: &str = "    pods:\n      namespace: \"{{ live.metadata.namespace }}\"\n      \
                        selector: \"app.kubernetes.io/instance={{ live.metadata.name }}\"\n";
    const PROBE: &str = "    probe:\n      command: [./smoke-test, \"{{ row.namespace }}\", \"{{ row.name }}\"]";

    let key = format!("{}.{}", kind.name, kind.group());
    let entry = format!("kinds:\n  {}:\n", key.trim_end_matches('.'));
    let is_claim = matches!(profile.platform_name(), PlatformName::Crossplane);
    let (why, hint) = match (is_claim, profile.pods.is_some()) {
        (true, true) => (
            "it stays Ready while its service is down, and no pods of it can be seen",
            format!(
                "{PERMISSION}\nwhere the label appcat.vshn.io/provider-config puts the pods on another cluster, \
                 add a probe to the config file:\n{entry}{PROBE}"
            ),
        ),
        (true, false) => (
            "it stays Ready while its service is down",
            format!("add pods or a probe to the config file, adapted to the service:\n{entry}{PODS}{PROBE}"),
        ),
        (false, true) => (
            "its status says nothing that is known, and no pods of it can be seen",
            format!("{PERMISSION}\nor correct its pods key, or add a probe to the config file:\n{entry}{PROBE}"),
        ),
        (false, false) => (
            "its status says nothing that is known",
            format!("add one of these keys to the config file, adapted to the service:\n{entry}{HEALTH}{PODS}{PROBE}"),
        ),
    };
    Diagnostic::new(format!("the health of {} cannot be verified: {why}", kind.name)).hint(hint)
}
