//! The types that a key can have.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use baryon_model::{
    Capacity, Invalid, InventoryDefaults, IpVersion, Mac, NetworkType, PacketRates, Physnet, Text, VlanTag,
    Vni,
};
use url::Url;

pub(crate) trait Value: Sized {
    /// Whether `key =` asks for the default, as it does for numbers.
    const EMPTY_IS_UNSET: bool = false;
    /// Whether every line with this key counts, through `add`, and not only the last.
    const REPEATS: bool = false;

    fn parse(text: &str) -> Result<Self, Invalid>;

    fn add(&mut self, text: &str) -> Result<(), Invalid> {
        *self = Self::parse(text)?;
        Ok(())
    }
}

/// Makes values of types whose `FromStr` already explains itself.
macro_rules! parsed {
    ($($type:ty),+) => {$(
        impl $crate::value::Value for $type {
            fn parse(text: &str) -> std::result::Result<Self, baryon_model::Invalid> {
                text.parse()
            }
        }
    )+};
}
pub(crate) use parsed;

parsed!(Capacity, Mac, NetworkType, PacketRates);

impl Value for InventoryDefaults {
    fn parse(text: &str) -> Result<Self, Invalid> {
        Self::parse(items(text))
    }
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Value for $type {
            const EMPTY_IS_UNSET: bool = true;

            fn parse(text: &str) -> Result<Self, Invalid> {
                text.trim().parse().map_err(|_| {
                    Invalid(format!("{text:?} is not a whole number from {} to {}", Self::MIN, Self::MAX))
                })
            }
        }
    )+};
}

numbers!(u8, u16, u32, usize, i64, NonZeroU16);

/// Makes values of the types that hold only some numbers, and say which.
macro_rules! bounded {
    ($($type:ty: $number:ty),+) => {$(
        impl Value for $type {
            fn parse(text: &str) -> Result<Self, Invalid> {
                <$number>::parse(text)?.try_into()
            }
        }
    )+};
}

bounded!(IpVersion: u8, VlanTag: u32, Vni: u32);

/// Seconds, with or without a fraction.
impl Value for Duration {
    const EMPTY_IS_UNSET: bool = true;

    fn parse(text: &str) -> Result<Self, Invalid> {
        // keystonemiddleware spells "not at all" as -1.
        let seconds =
            text.trim().parse::<f64>().ok().map(|seconds| if seconds == -1.0 { 0.0 } else { seconds });
        let seconds = seconds.filter(|seconds| (0.0..=f64::from(u32::MAX)).contains(seconds));
        seconds
            .map(Self::from_secs_f64)
            .ok_or_else(|| Invalid(format!("{text:?} is not a number of seconds from 0 to {}", u32::MAX)))
    }
}

impl Value for bool {
    fn parse(text: &str) -> Result<Self, Invalid> {
        match text.to_lowercase().as_str() {
            "true" | "1" | "on" | "yes" => Ok(true),
            "false" | "0" | "off" | "no" => Ok(false),
            _ => Err(Invalid(format!("{text:?} is not a boolean: write true or false"))),
        }
    }
}

impl Value for Text {
    fn parse(text: &str) -> Result<Self, Invalid> {
        Ok(text.into())
    }
}

impl Value for PathBuf {
    const EMPTY_IS_UNSET: bool = true;

    fn parse(text: &str) -> Result<Self, Invalid> {
        Ok(text.into())
    }
}

impl Value for IpAddr {
    fn parse(text: &str) -> Result<Self, Invalid> {
        text.parse().map_err(|_| Invalid(format!("{text:?} is not an IP address")))
    }
}

impl Value for SocketAddr {
    fn parse(text: &str) -> Result<Self, Invalid> {
        text.parse().ok().filter(|address: &Self| address.port() != 0).ok_or_else(|| {
            Invalid(format!(
                "{text:?} is not an address and a port: write it as 192.0.2.1:9694 or [::1]:9694"
            ))
        })
    }
}

impl Value for Url {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| Invalid("this is not a URL: write it as https://host:port/path".into()))
    }
}

/// `first:last`.
impl<T: Value + Ord + fmt::Display> Value for RangeInclusive<T> {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let ends =
            text.split_once(':').ok_or_else(|| Invalid(format!("{text:?} is not a range: write first:last")));
        let (first, last) = ends?;
        let (first, last) = (T::parse(first)?, T::parse(last)?);
        if first > last {
            return Err(Invalid(format!("{text:?} ends before it starts: write it as {last}:{first}")));
        }
        Ok(first..=last)
    }
}

impl<T: Value> Value for Option<T> {
    fn parse(text: &str) -> Result<Self, Invalid> {
        if text.is_empty() { Ok(None) } else { T::parse(text).map(Some) }
    }
}

/// The items of a list with commas.
pub(crate) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl<T: Value> Value for Vec<T> {
    const REPEATS: bool = T::REPEATS;

    fn parse(text: &str) -> Result<Self, Invalid> {
        items(text).map(T::parse).collect()
    }

    fn add(&mut self, text: &str) -> Result<(), Invalid> {
        self.extend(Option::<T>::parse(text)?);
        Ok(())
    }
}

/// A list of `physnet:value`.
pub type Mapping<T> = BTreeMap<Physnet, T>;

impl<T: Value> Value for Mapping<T> {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let mut mapping = Self::new();
        for item in items(text) {
            let pair = item.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
            let Some((name, value)) = pair.filter(|(name, value)| !name.is_empty() && !value.is_empty())
            else {
                return Err(Invalid(format!("{item:?} is not a pair: write physnet:value")));
            };
            if mapping.insert(name.into(), T::parse(value)?).is_some() {
                return Err(Invalid(format!("{name} is listed twice: keep one")));
            }
        }
        Ok(mapping)
    }
}

/// A password or token. It shows in no log and no error.
#[derive(derive_more::Debug, Clone, Default, PartialEq, Eq)]
#[debug("(secret)")]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl Value for Secret {
    fn parse(text: &str) -> Result<Self, Invalid> {
        Ok(text.into())
    }
}
