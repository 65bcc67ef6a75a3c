//! The built-in profiles of well-known operators. A file is read only when a kind of its API group turns up.

use std::collections::BTreeMap;

use super::Profile;

/// The key of a profile for every kind of a group.
pub const ANY_KIND: &str = "*";

/// Each API group with its profiles, which are keyed by kind and have the form of `kinds:` in the config file.
pub const GROUPS: [(&str, &str); 11] = [
    ("acid.zalan.do", include_str!("zalando.yaml")),
    ("apps.cozystack.io", include_str!("cozystack.yaml")),
    ("apps.kubeblocks.io", include_str!("kubeblocks.yaml")),
    ("argoproj.io", include_str!("argo-cd.yaml")),
    ("elasticsearch.k8s.elastic.co", include_str!("elastic.yaml")),
    ("helm.toolkit.fluxcd.io", include_str!("flux.yaml")),
    ("kafka.strimzi.io", include_str!("strimzi.yaml")),
    ("postgresql.cnpg.io", include_str!("cloudnative-pg.yaml")),
    ("psmdb.percona.com", include_str!("percona-mongodb.yaml")),
    ("pxc.percona.com", include_str!("percona-xtradb.yaml")),
    ("rabbitmq.com", include_str!("rabbitmq.yaml")),
];

pub fn parse(yaml: &str) -> BTreeMap<String, Profile> {
    let mut profiles: BTreeMap<String, Profile> = serde_yaml::from_str(yaml).expect("the built-in profiles are valid");
    for health in profiles.values_mut().filter_map(|profile| profile.health.as_mut()) {
        health.is_built_in = true;
    }
    profiles
}
