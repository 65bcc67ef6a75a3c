//! The `probe` key of a profile: a command or a URL that tells whether an instance works.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use http::Uri;
use jiff::SignedDuration;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};

use super::{
    Context,
    template::{self, Template},
};
use crate::model::{Diagnostic, config_value};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_HOST: &AsciiSet = &RESERVED.remove(b':');

#[derive(Clone)]
pub struct Probe {
    action: ProbeAction,
    pub timeout: Duration,
    /// That of the config file. A command starts there, so that it means the same under cron.
    pub folder: PathBuf,
}

#[derive(Clone)]
enum ProbeAction {
    /// The program, which is plain text, and then its arguments.
    Command(Vec<Template>),
    Url(Template),
}

/// The probe of one instance.
#[derive(Debug, PartialEq)]
pub enum ProbeTarget {
    Command { program: PathBuf, arguments: Vec<String> },
    Url(Uri),
}

impl Probe {
    pub fn target(&self, context: &Context) -> Result<ProbeTarget, Diagnostic> {
        let of_template = |error| template::of("its template", error);
        match &self.action {
            ProbeAction::Command(words) => {
                let program = Path::new(words[0].source());
                // A bare name is looked up in PATH.
                let program = if words[0].source().contains('/') { self.folder.join(program) } else { program.into() };
                let arguments: Result<_, _> = words[1..].iter().map(|word| word.render(context)).collect();
                Ok(ProbeTarget::Command { program, arguments: arguments.map_err(of_template)? })
            }
            ProbeAction::Url(url) => {
                parse_url(&url.render_with(context, insert_part).map_err(of_template)?).map(ProbeTarget::Url)
            }
        }
    }

    pub fn templates(&self) -> &[Template] {
        match &self.action {
            ProbeAction::Command(words) => words,
            ProbeAction::Url(url) => std::slice::from_ref(url),
        }
    }
}

/// Adds a value to a URL, as one part of it.
fn insert_part(url: &mut String, value: &str) -> Result<(), Diagnostic> {
    // No escaping keeps a server from taking these for a step along the path.
    if matches!(value, "." | "..") {
        return Err(Diagnostic::new(format!("puts {value:?} into the URL")));
    }
    // A host may come with its port.
    let reserved = if matches!(url.as_str(), "http://" | "https://") { RESERVED_IN_HOST } else { RESERVED };
    url.extend(utf8_percent_encode(value, reserved));
    Ok(())
}

fn parse_url(text: &str) -> Result<Uri, Diagnostic> {
    let invalid = || Diagnostic::new("its URL is not valid");
    let url: Uri = text.trim().parse().map_err(|_| invalid())?;
    let authority = url.authority().filter(|authority| !authority.host().is_empty()).ok_or_else(invalid)?;
    if authority.as_str().contains('@') {
        return Err(Diagnostic::new("its URL holds credentials, which a probe never sends")
            .hint("use a command probe for an address that needs a login"));
    }
    let has_bad_port = authority.port().is_none() && authority.as_str() != authority.host();
    if has_bad_port { Err(invalid()) } else { Ok(url) }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    command: Option<Vec<Template>>,
    #[serde(default, deserialize_with = "read_url")]
    url: Option<Template>,
    #[serde(default, deserialize_with = "read_timeout")]
    timeout: Option<Duration>,
}

impl Keys {
    fn into_probe(self) -> Result<Probe, Diagnostic> {
        let action = match (self.command, self.url) {
            (Some(words), None) => match words.first() {
                Some(program) if !program.is_literal() => {
                    return Err(Diagnostic::new("the program of a command cannot be a template")
                        .hint("name the program, and pass the value as an argument"));
                }
                Some(program) if !program.source().trim().is_empty() => ProbeAction::Command(words),
                _ => {
                    return Err(Diagnostic::new("the command is empty")
                        .hint(r#"list the program and its arguments, as in [./smoke-test, "{{ row.name }}"]"#));
                }
            },
            (None, Some(url)) => ProbeAction::Url(url),
            _ => return Err(Diagnostic::new("a probe has either a command or a url").hint("give exactly one of them")),
        };
        Ok(Probe { action, timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT), folder: PathBuf::from(".") })
    }
}

impl<'de> Deserialize<'de> for Probe {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Whole;

        impl<'de> Visitor<'de> for Whole {
            type Value = Probe;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the key command or url")
            }

            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Probe, A::Error> {
                Keys::deserialize(MapAccessDeserializer::new(entries))?.into_probe().map_err(config_value::error)
            }
        }
        from.deserialize_map(Whole)
    }
}

fn read_url<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Template>, D::Error> {
    config_value::parsed(from, |source| {
        if !source.starts_with("http://") && !source.starts_with("https://") {
            return Err(Diagnostic::new("the URL must start with http:// or https://")
                .hint(r#"an expression gives one part of it, as in "https://{{ live.spec.host }}/healthz""#));
        }
        let template = Template::from_config(source)?;
        template.sample().map(|sample| parse_url(&sample)).transpose()?;
        Ok(Some(template))
    })
}

fn read_timeout<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    config_value::parsed(from, |text| {
        let length = text.parse::<SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
        match length.filter(|length| !length.is_zero() && *length <= LONGEST_TIMEOUT) {
            Some(length) => Ok(Some(length)),
            None => {
                Err(Diagnostic::new("expected a duration with its unit, such as 30s, above zero and of at most 1m"))
            }
        }
    })
}
