//! Selectors as the config file has them.

/// Declares an entry of the config file that has selectors beside keys of its own. serde's `flatten`
/// would let a misspelt key through, and lose the line of an error.
macro_rules! with_selectors {
    ($expecting:literal, struct $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields, expecting = $expecting)]
        struct $name {
            #[serde(default, deserialize_with = "read::one_or_many")]
            control_plane: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            service: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            organization: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            kind: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            namespace: Vec<String>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            instance: Vec<crate::model::InstanceName>,
            #[serde(default, deserialize_with = "read::one_or_many")]
            stage: Vec<String>,
            #[serde(default, rename = "where", deserialize_with = "read::one_or_many")]
            conditions: Vec<super::selectors::ColumnFilter>,
            $($(#[$attribute])* $field: $type,)*
        }

        impl $name {
            fn take_selectors(&mut self) -> Selectors {
                use std::mem::take;
                Selectors {
                    control_plane: take(&mut self.control_plane),
                    service: take(&mut self.service),
                    organization: take(&mut self.organization),
                    kind: take(&mut self.kind),
                    namespace: take(&mut self.namespace),
                    instance: take(&mut self.instance),
                    stage: take(&mut self.stage),
                    conditions: take(&mut self.conditions),
                    stages: Default::default(),
                }
            }
        }
    };
}
pub(in crate::config) use with_selectors;
