//! Names that must not be mixed up with other text.

use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl std::str::FromStr for $name {
            type Err = std::convert::Infallible;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Ok(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

name! {
    /// What rolls out together: the `service` column, or else the kind.
    ServiceName
}

name! {
    /// The time at which a run started, in UTC, and digits that tell the runs of one second apart.
    RunId
}

impl RunId {
    const TIME: &str = "%Y%m%d-%H%M%S";

    pub fn new(started: Timestamp, random: u32) -> Self {
        Self(format!("{}-{:06x}", started.strftime(Self::TIME), random & 0xff_ffff).into())
    }

    /// The second in which the run started.
    pub fn started(&self) -> Option<Timestamp> {
        let (time, _) = self.rsplit_once('-')?;
        let time = jiff::civil::DateTime::strptime(Self::TIME, time).ok()?;
        jiff::tz::Offset::UTC.to_timestamp(time).ok()
    }
}
