//! Which program an agent or an external driver is, as it announced when it last dialled in.

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::Format;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Software {
    /// The release of Baryon that it is, or was written for.
    pub release: Version,
}

impl Software {
    pub fn this_release() -> Self {
        Self { release: env!("CARGO_PKG_VERSION").parse().expect("Cargo has checked it") }
    }

    /// Release 0.1 announces nothing.
    pub fn first_release() -> Self {
        Self { release: Version::new(0, 1, 0) }
    }

    /// Format 1 has no room for an announcement, so there every program counts as the first release.
    pub fn as_kept_in(self, format: Format) -> Self {
        if format < Format::V2 { Self::first_release() } else { self }
    }
}
