//! Finds the profile for a kind.

use std::{
    collections::{BTreeMap, HashMap},
    sync::OnceLock,
};

use super::{AnnotationTemplates, Profile, operators};
use crate::model::{Diagnostic, Kind};

/// The built-in profiles with those of the config file on top.
pub struct Profiles {
    /// By kind, then by API group; `None` stands for any group.
    named: HashMap<String, BTreeMap<Option<String>, Profile>>,
    generic: Profile,
    /// For each of `operators::GROUPS`, its profiles by kind.
    operators: [OnceLock<HashMap<String, Profile>>; operators::GROUPS.len()],
    configured: BTreeMap<String, Profile>,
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
        Ok(Self { named, generic, operators: Default::default(), configured: configured.clone() })
    }

    pub fn of(&self, kind: &Kind) -> &Profile {
        if let Some(index) = operators::GROUPS.iter().position(|(group, _)| *group == kind.group()) {
            let profiles = self.operators[index].get_or_init(|| self.of_operator(index));
            if let Some(profile) = profiles.get(&kind.name).or_else(|| profiles.get(operators::ANY_KIND)) {
                return profile;
            }
        }
        let mut groups = self.named.get(&kind.name).into_iter().flatten().rev();
        let found = groups.find(|(group, _)| group.as_ref().is_none_or(|group| group == kind.group()));
        found.map_or(&self.generic, |(_, profile)| profile)
    }

    fn of_operator(&self, index: usize) -> HashMap<String, Profile> {
        let (group, yaml) = operators::GROUPS[index];
        let built_in = operators::parse(yaml);
        let mut profiles = HashMap::new();
        for name in built_in.keys().chain(self.named.keys()) {
            let own = built_in.get(name).filter(|_| name != operators::ANY_KIND);
            let configured = [self.configured.get(name), self.configured.get(&format!("{name}.{group}"))];
            let configured = configured.into_iter().filter(|_| name != operators::ANY_KIND);
            let layers = [built_in.get(operators::ANY_KIND), own].into_iter().chain(configured);
            profiles.insert(name.clone(), layers.flatten().fold(self.generic.clone(), Profile::overlay));
        }
        profiles
    }

    /// The kinds to look for beyond the portal's, each with its API group if its profile names one.
    /// Those of `operators` are left out: a cluster has many HelmReleases that are no business of the portal's.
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
