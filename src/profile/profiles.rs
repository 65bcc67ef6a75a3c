//! Finds the profile for a kind.

use std::collections::{BTreeMap, HashMap};

use super::{AnnotationTemplates, Profile};
use crate::model::{Diagnostic, Kind};

/// The built-in profiles with those of the config file on top.
pub struct Profiles {
    /// By kind, then by API group; `None` stands for any group.
    named: HashMap<String, BTreeMap<Option<String>, Profile>>,
    generic: Profile,
}

impl Profiles {
    pub fn new(configured: &BTreeMap<String, Profile>, annotations: AnnotationTemplates) -> Result<Self, Diagnostic> {
        let built_in: BTreeMap<String, Profile> =
            serde_yaml::from_str(include_str!("kinds.yaml")).expect("the built-in profiles are valid");
        for (key, profile) in configured {
            profile.check().map_err(|diagnostic| diagnostic.about(format_args!("kinds.{key}")))?;
        }
        let generic = Profile::generic(annotations);
        let mut named: HashMap<_, BTreeMap<_, _>> = HashMap::new();
        for key in built_in.keys().chain(configured.keys()) {
            let (name, group) = key.split_once('.').map_or((&key[..], None), |(name, group)| (name, Some(group)));
            let layers = [built_in.get(key), configured.get(name).filter(|_| group.is_some()), configured.get(key)];
            let profile = layers.into_iter().flatten().fold(generic.clone(), Profile::overlay);
            named.entry(name.to_owned()).or_default().insert(group.map(str::to_owned), profile);
        }
        Ok(Self { named, generic })
    }

    pub fn of(&self, kind: &Kind) -> &Profile {
        let mut groups = self.named.get(&kind.name).into_iter().flatten().rev();
        let found = groups.find(|(group, _)| group.as_ref().is_none_or(|group| group == kind.group()));
        found.map_or(&self.generic, |(_, profile)| profile)
    }

    /// Each kind that has a profile, with its API group if the profile names one.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.named.iter().flat_map(|(name, groups)| {
            let has_group = groups.keys().any(Option::is_some);
            groups.keys().filter(move |group| group.is_some() == has_group).map(|group| (&name[..], group.as_deref()))
        })
    }

    pub fn annotation_templates(&self) -> impl Iterator<Item = &AnnotationTemplates> {
        self.named.values().flat_map(BTreeMap::values).chain([&self.generic]).map(|profile| &profile.annotations)
    }
}
