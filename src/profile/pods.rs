//! The `pods` key of a profile: where an instance's pods are.

use serde::{Deserialize, Deserializer};

use super::{
    Context, LabelSelector,
    labels::{is_dns_label, is_label_value},
    template::Template,
};
use crate::model::{Diagnostic, config_value};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the keys namespace and selector")]
pub struct Pods {
    #[serde(deserialize_with = "read_namespace")]
    namespace: Template,
    #[serde(default, deserialize_with = "read_selector")]
    selector: Option<Template>,
}

/// The pods of one instance.
#[derive(Clone, Debug, PartialEq)]
pub struct PodQuery {
    pub namespace: String,
    pub selector: LabelSelector,
}

impl Pods {
    /// `None` if the templates name no pods for this instance, as when its status has no namespace yet.
    pub fn query(&self, context: &Context) -> Option<PodQuery> {
        let namespace = self.namespace.render(context).ok()?.trim().to_owned();
        let one_value = |text: &mut String, value: &str| {
            text.push_str(value);
            is_label_value(value).then_some(()).ok_or_else(|| Diagnostic::new("it is not a label value"))
        };
        let selector = match &self.selector {
            Some(selector) => selector.render_with(context, one_value).ok()?.parse().ok()?,
            None => LabelSelector::default(),
        };
        is_dns_label(&namespace).then_some(PodQuery { namespace, selector })
    }

    pub fn has_selector(&self) -> bool {
        self.selector.is_some()
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        [&self.namespace].into_iter().chain(&self.selector)
    }
}

fn read_namespace<'de, D: Deserializer<'de>>(from: D) -> Result<Template, D::Error> {
    config_value::parsed(from, |source| {
        let template = Template::from_config(source)?;
        match template.sample().is_none_or(|sample| is_dns_label(sample.trim())) {
            true => Ok(template),
            false => Err(Diagnostic::new("it is not the name of a namespace")
                .hint(r#"write a name, or a template such as "{{ live.metadata.namespace }}""#)),
        }
    })
}

fn read_selector<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Template>, D::Error> {
    config_value::parsed(from, |source| {
        let template = Template::from_config(source)?;
        if template.is_one_expression() {
            return Err(Diagnostic::new("an expression gives one label value, never a whole selector")
                .hint(r#"name the label, as in "app={{ live.metadata.name }}""#));
        }
        template.sample().map(|sample| sample.parse::<LabelSelector>()).transpose()?;
        Ok(Some(template))
    })
}
