//! The versions of the stored format.

use std::fmt;

/// What a store can hold. A feature that needs a newer format than the store has is not offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Format(pub i64);

impl Format {
    /// Of release 0.1.
    pub const V1: Self = Self(1);
    /// Of release 0.2.
    pub const V2: Self = Self(2);
    pub const NEWEST: Self = Self::V2;
}

impl Default for Format {
    fn default() -> Self {
        Self::NEWEST
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
