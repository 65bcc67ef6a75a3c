//! Values that are written the same way in a flag and in the config file.

use std::{fmt, marker::PhantomData, str::FromStr, time::Duration};

use jiff::SignedDuration;
use serde::{
    Deserialize, Deserializer,
    de::{self, IntoDeserializer, SeqAccess, Visitor, value::SeqAccessDeserializer},
};

use crate::{
    model::{Diagnostic, When, calendar, config_value},
    rollout::Waves,
};

const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Copy, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ColorChoice {
    #[default]
    Auto,
    Always,
    Never,
}

pub fn duration(text: &str) -> Result<Duration, Diagnostic> {
    let parsed = if text == "0" { Some(SignedDuration::ZERO) } else { calendar::duration(text) };
    let parsed = parsed.and_then(|signed| Duration::try_from(signed).ok()).filter(|length| *length <= LONGEST);
    parsed.ok_or_else(|| Diagnostic::new("expected a duration with its unit, such as 30s, 1h30m or 2d, of at most 30d"))
}

pub fn positive_duration(text: &str) -> Result<Duration, Diagnostic> {
    Some(duration(text)?).filter(|length| !length.is_zero()).ok_or_else(|| Diagnostic::new("expected more than zero"))
}

pub fn above_zero<T: FromStr>(text: &str) -> Result<T, Diagnostic> {
    text.parse().map_err(|_| Diagnostic::new("expected a whole number above zero"))
}

pub fn when(text: &str) -> Result<When, String> {
    text.parse().map_err(config_value::with_hint)
}

pub(super) mod read {
    //! For `deserialize_with`.

    use super::*;

    pub fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        config_value::parsed(from, super::duration).map(Some)
    }

    pub fn positive_duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        config_value::parsed(from, super::positive_duration).map(Some)
    }

    pub fn waves<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Waves>, D::Error> {
        config_value::parsed(from, Waves::from_str).map(Some)
    }

    /// In quotes too, as templating tools write numbers.
    pub fn count<'de, D: Deserializer<'de>>(from: D) -> Result<Option<usize>, D::Error> {
        config_value::parsed(from, |text| text.parse().map_err(|_| Diagnostic::new("expected a whole number")))
            .map(Some)
    }

    pub fn above_zero<'de, D: Deserializer<'de>, T: FromStr>(from: D) -> Result<Option<T>, D::Error> {
        config_value::parsed(from, super::above_zero).map(Some)
    }

    pub fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
        from.deserialize_any(OneOrMany(PhantomData))
    }

    struct OneOrMany<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string or a list of strings")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            T::deserialize(text.into_deserializer()).map(|one| vec![one])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            // An empty selector would match everything, and is what is left when the last name goes.
            let items = Vec::deserialize(SeqAccessDeserializer::new(items))?;
            if items.is_empty() { Err(de::Error::custom("the list is empty; remove its entry")) } else { Ok(items) }
        }
    }
}
