//! Bounds what a YAML file grows to once its aliases are replaced, before any of it is kept in memory.

use std::{cell::Cell, fmt};

use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};

use crate::model::Diagnostic;

const MAX_BYTES: usize = 4 * 1024 * 1024;
/// What a key or a value counts for besides its text, so that very many empty ones are bounded too.
const BYTES_PER_NODE: usize = 16;

/// Passes a file with a syntax error, which is for the real reading to explain.
pub fn check(yaml: &str) -> Result<(), Diagnostic> {
    if !yaml.contains('*') {
        return Ok(());
    }
    let longest_number = yaml.split(|c: char| !c.is_ascii_digit()).map(str::len).max().unwrap_or(0);
    let used = Cell::new(0);
    let outcome = Meter { used: &used, longest_number }.deserialize(serde_yaml::Deserializer::from_str(yaml));
    // The parser has a bound of its own on the number of aliases that it follows.
    if used.get() > MAX_BYTES || outcome.is_err_and(|error| error.to_string().contains("repetition limit")) {
        return Err(Diagnostic::new("its aliases expand to more than the limit of 4 MiB")
            .hint("use an anchor fewer times, or for less text"));
    }
    Ok(())
}

/// Visits every node, and keeps only their total size.
#[derive(Clone, Copy)]
struct Meter<'a> {
    used: &'a Cell<usize>,
    /// A number arrives without its text, which may be read as a string later.
    longest_number: usize,
}

impl Meter<'_> {
    fn add<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.used.set(self.used.get() + bytes);
        if self.used.get() > MAX_BYTES { Err(E::custom("too large")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Meter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        self.add(BYTES_PER_NODE)?;
        from.deserialize_any(self)
    }
}

macro_rules! visit_numbers {
    ($($method:ident($number:ty)),*) => {$(
        fn $method<E: Error>(self, _: $number) -> Result<(), E> {
            self.add(self.longest_number)
        }
    )*};
}

impl<'de> Visitor<'de> for Meter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML value")
    }

    visit_numbers!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128), visit_f64(f64));

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}
