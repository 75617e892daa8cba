//! What an agent or a driver says of itself when it dials in.

use baryon_model::{Invalid, Software, Text};
use serde::{Deserialize, Serialize};

const MAX_RELEASE_BYTES: usize = 64;

/// Part of either `Hello`. What it leaves out is as in release 0.1, which announces nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    /// The release of Baryon that it is, or was written for.
    pub release: Option<Text>,
    /// Words that the server does not know are a later release's, and count for nothing.
    pub features: Option<Vec<Text>>,
}

impl From<Software> for Announcement {
    fn from(Software { release, features }: Software) -> Self {
        let features = features.iter().map(|feature| feature.as_str().into()).collect();
        Self { release: Some(release.to_string().into()), features: Some(features) }
    }
}

impl TryFrom<Announcement> for Software {
    type Error = Invalid;

    fn try_from(Announcement { release, features }: Announcement) -> Result<Self, Invalid> {
        let mut software = Self::first_release();
        if let Some(release) = release {
            let version = release.parse().ok().filter(|_| release.len() <= MAX_RELEASE_BYTES);
            software.release = version.ok_or_else(|| {
                Invalid(format!(
                    "`release` must be a version such as 0.2.0, of at most {MAX_RELEASE_BYTES} bytes"
                ))
            })?;
        }
        if let Some(words) = features {
            software.features = words.iter().filter_map(|word| word.parse().ok()).collect();
        }
        Ok(software)
    }
}
