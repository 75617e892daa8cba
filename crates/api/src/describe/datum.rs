//! An attribute's value, borrowed from its record. Rendering, filters, sorting and the policy all work on this.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::net::{IpAddr, Ipv4Addr};

use baryon_model::{FreeForm, IpNet, Mac, Text, Timestamp, Uuid};
use serde::{Serialize, Serializer};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub enum Datum<'a> {
    /// The attribute is left out.
    Absent,
    Null,
    Bool(bool),
    Int(i64),
    /// Of addresses, which in IPv6 goes beyond 64 bits.
    Count(u128),
    Text(Cow<'a, str>),
    Id(Uuid),
    Ip(IpAddr),
    Prefix(IpNet),
    Mac(Mac),
    Time(Timestamp),
    List(Vec<Datum<'a>>),
    Object(Vec<(&'static str, Datum<'a>)>),
    Free(Cow<'a, FreeForm>),
    /// An object whose names are not the API's own, and so may need escaping.
    Map(Vec<(Cow<'a, str>, Datum<'a>)>),
    Json(&'a Value),
}

impl<'a> Datum<'a> {
    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn id(id: impl Into<Uuid>) -> Self {
        Self::Id(id.into())
    }

    pub fn id_or_null(id: Option<impl Into<Uuid>>) -> Self {
        id.map(Self::id).into()
    }

    pub fn ids(ids: impl IntoIterator<Item = impl Into<Uuid>>) -> Self {
        Self::list(ids.into_iter().map(Self::id))
    }

    /// An object with one more member.
    pub fn with(mut self, name: &'static str, value: impl Into<Self>) -> Self {
        if let Self::Object(members) = &mut self {
            members.push((name, value.into()));
        }
        self
    }

    /// Whether a policy rule or a filter with this text means this value. A list matches if an item does.
    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Null => text.is_empty(),
            Self::Bool(value) => super::shape::boolean(text) == Some(*value),
            Self::Int(value) => super::shape::integer(text) == Some(*value),
            Self::Count(value) => text.parse() == Ok(*value),
            Self::Text(value) => value == text,
            Self::Id(value) => text.parse() == Ok(*value),
            Self::Ip(value) => text.parse() == Ok(*value),
            Self::Prefix(value) => baryon_model::parse_prefix(text) == Some(*value),
            Self::Mac(value) => text.parse() == Ok(*value),
            Self::Time(value) => super::shape::time(text) == Some(*value),
            Self::List(items) => items.iter().any(|item| item.matches(text)),
            Self::Object(members) => text.split_once('=').is_some_and(|(key, text)| {
                members.iter().any(|(name, value)| match (key.strip_prefix(name), value) {
                    (Some(""), _) => value.matches(text),
                    (Some("_substr"), Self::Ip(ip)) => ip.to_string().contains(text),
                    _ => false,
                })
            }),
            Self::Absent | Self::Free(_) | Self::Map(_) | Self::Json(_) => false,
        }
    }

    /// The order of two values of one attribute. Nothing comes first, and addresses sort as their text does.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Id(a), Self::Id(b)) => a.cmp(b),
            (Self::Ip(a), Self::Ip(b)) => a.to_string().cmp(&b.to_string()),
            (Self::Prefix(a), Self::Prefix(b)) => a.to_string().cmp(&b.to_string()),
            (Self::Mac(a), Self::Mac(b)) => a.cmp(b),
            (Self::Time(a), Self::Time(b)) => a.cmp(b),
            _ => other.is_nothing().cmp(&self.is_nothing()),
        }
    }

    /// One that [compares](Self::compare) alike, and without being formatted each time.
    pub fn into_sort_key(self) -> Self {
        match self {
            Self::Ip(ip) => ip.to_string().into(),
            Self::Prefix(prefix) => prefix.to_string().into(),
            other => other,
        }
    }

    fn is_nothing(&self) -> bool {
        matches!(self, Self::Absent | Self::Null)
    }
}

impl Serialize for Datum<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent | Self::Null => out.serialize_none(),
            Self::Bool(value) => value.serialize(out),
            Self::Int(value) => value.serialize(out),
            Self::Count(value) => value.serialize(out),
            Self::Text(value) => value.serialize(out),
            Self::Id(value) => value.serialize(out),
            Self::Ip(value) => value.serialize(out),
            Self::Prefix(value) => value.serialize(out),
            Self::Mac(value) => value.serialize(out),
            Self::Time(value) => jiff::Timestamp::from_second(value.0).unwrap_or_default().serialize(out),
            Self::List(items) => items.serialize(out),
            Self::Object(members) => out
                .collect_map(members.iter().filter(|(_, value)| *value != Self::Absent).map(|(k, v)| (k, v))),
            Self::Free(members) => members.serialize(out),
            Self::Map(members) => out.collect_map(members.iter().map(|(name, value)| (name, value))),
            Self::Json(value) => value.serialize(out),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $convert:expr,)+) => {$(
        impl<'a> From<$from> for Datum<'a> {
            fn from(value: $from) -> Self {
                $convert(value)
            }
        }
    )+};
}

conversions! {
    bool => Self::Bool,
    u8 => |value: u8| Self::Int(value.into()),
    u16 => |value: u16| Self::Int(value.into()),
    u32 => |value: u32| Self::Int(value.into()),
    u64 => |value: u64| Self::Int(value.try_into().unwrap_or(i64::MAX)),
    &'a str => |value: &'a str| Self::Text(value.into()),
    &'a Text => |value: &'a Text| Self::Text(value.as_str().into()),
    String => |value: String| Self::Text(value.into()),
    IpAddr => Self::Ip,
    Ipv4Addr => |value: Ipv4Addr| Self::Ip(value.into()),
    IpNet => Self::Prefix,
    Mac => Self::Mac,
    Timestamp => Self::Time,
    &'a FreeForm => |value| Self::Free(Cow::Borrowed(value)),
    FreeForm => |value| Self::Free(Cow::Owned(value)),
}

impl<'a, T: Into<Self>> From<Option<T>> for Datum<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a, const N: usize> From<[(&'static str, Self); N]> for Datum<'a> {
    fn from(members: [(&'static str, Self); N]) -> Self {
        Self::Object(members.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixed_ips() -> Datum<'static> {
        let ip = IpAddr::from([10, 0, 0, 177]);
        Datum::list([[
            ("subnet_id", Datum::Id(Uuid::max())),
            ("hidden", Datum::Absent),
            ("ip_address", ip.into()),
        ]])
    }

    #[test]
    fn a_filter_matches_by_meaning_and_never_what_is_hidden() {
        for (datum, filter, is_match) in [
            (Datum::Bool(true), "True", true),
            (Datum::Null, "", true),
            (Datum::Absent, "", false),
            (Mac([2, 0, 0, 0, 0, 10]).into(), "02-00-00-00-00-0A", true),
            (Datum::Prefix("10.9.0.0/24".parse().unwrap()), "10.9.0.0/255.255.255.0", true),
            (fixed_ips(), "ip_address=10.0.0.177", true),
            (fixed_ips(), "ip_address=10.0.0.17", false),
            (fixed_ips(), "ip_address_substr=.0.17", true),
            (fixed_ips(), "hidden=", false),
        ] {
            assert_eq!(datum.matches(filter), is_match, "{datum:?} by {filter}");
        }
    }
}
