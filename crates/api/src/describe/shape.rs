//! The form of an attribute's value. Input is as lenient as Neutron's, and leaves here in one spelling.

use std::collections::HashSet;
use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;

use baryon_model::{IpNet, Kind, Mac, Timestamp, Uuid, parse_prefix};
use baryon_rules::dns::KEYWORDS as DNS_KEYWORDS;
use serde_json::Value;

use crate::http::Object;

const MAX_ITEMS: usize = 10_000;

#[derive(Debug, Clone)]
pub enum Shape {
    Bool,
    /// From, to.
    Int(i64, i64),
    /// With its most characters.
    Text(usize),
    /// Text that is not empty.
    Name,
    /// Text, or a number that stands for its digits.
    TextOrNumber,
    Id,
    /// An id, where any other text is just another record that does not exist.
    Reference(Kind),
    Ip,
    /// An address that keeps its spelling.
    IpAsWritten,
    /// With its length, or with a netmask.
    Prefix,
    /// An address stands for the prefix that holds it alone.
    IpOrPrefix,
    Mac,
    Time,
    /// One of these.
    Word(Vec<String>),
    /// Empty, or a DNS name. A domain must end with a dot, and may have keywords such as `<project_id>`.
    Dns {
        is_domain: bool,
    },
    /// Any object.
    Free,
    List(Box<Shape>),
    /// A list in which nothing comes twice.
    Set(Box<Shape>),
    Object(Vec<Member>),
    Nullable(Box<Shape>),
    /// `null` stands for the empty value.
    Clearable(Box<Shape>),
}

#[derive(Debug, Clone)]
pub struct Member {
    pub name: &'static str,
    pub shape: Shape,
    pub is_required: bool,
}

pub fn required(name: &'static str, shape: Shape) -> Member {
    Member { name, shape, is_required: true }
}

pub fn optional(name: &'static str, shape: Shape) -> Member {
    Member { name, shape, is_required: false }
}

/// Why a value does not have a shape.
pub enum ShapeError {
    Invalid(String),
    /// It is not even a boolean, a number or a name's text. Neutron has another name for that.
    Inconvertible(String),
    NoSuch(Kind, String),
}

impl From<String> for ShapeError {
    fn from(reason: String) -> Self {
        Self::Invalid(reason)
    }
}

impl Shape {
    pub const TEXT: Self = Self::Text(255);
    pub const COUNT: Self = Self::Int(0, i64::MAX);

    pub fn word(words: &[impl Display]) -> Self {
        Self::Word(words.iter().map(ToString::to_string).collect())
    }

    pub fn tags() -> Self {
        Self::Name.set()
    }

    pub fn list(self) -> Self {
        Self::List(Box::new(self))
    }

    pub fn set(self) -> Self {
        Self::Set(Box::new(self))
    }

    pub fn nullable(self) -> Self {
        Self::Nullable(Box::new(self))
    }

    pub fn clearable(self) -> Self {
        Self::Clearable(Box::new(self))
    }

    /// The shape of a value that is not null.
    pub fn present(&self) -> &Self {
        match self {
            Self::Nullable(shape) | Self::Clearable(shape) => shape,
            _ => self,
        }
    }

    /// The shape of a single value: an item's, if this is a list.
    pub fn single(&self) -> &Self {
        match self.present() {
            Self::List(shape) | Self::Set(shape) => shape.present(),
            shape => shape,
        }
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self.present(), Self::Free | Self::List(_) | Self::Set(_) | Self::Object(_))
    }

    /// Checks a value, and rewrites it as the rules expect it.
    pub fn conform(&self, value: &mut Value) -> Result<(), ShapeError> {
        *value = match (self, &mut *value) {
            (Self::Nullable(_), Value::Null) | (Self::Free, Value::Object(_)) => return Ok(()),
            (Self::Clearable(shape), Value::Null) => shape.empty(),
            (Self::Nullable(shape) | Self::Clearable(shape), _) => return shape.conform(value),
            (Self::List(shape), Value::Array(items)) => return conform_items(shape, items),
            (Self::Set(shape), Value::Array(items)) => {
                conform_items(shape, items)?;
                let mut seen = HashSet::new();
                return match items.iter().find(|item| !seen.insert(*item)) {
                    Some(twice) => Err(format!("{} is listed twice", quoted(twice)).into()),
                    None => Ok(()),
                };
            }
            (Self::Object(members), Value::Object(given)) => return conform_members(members, given),
            (Self::Reference(kind), Value::String(text)) => match text.parse::<Uuid>() {
                Ok(id) => id.to_string().into(),
                Err(_) => return Err(ShapeError::NoSuch(*kind, std::mem::take(text))),
            },
            (_, value) => self.scalar(value).ok_or_else(|| self.error_for(value))?,
        };
        Ok(())
    }

    fn scalar(&self, value: &Value) -> Option<Value> {
        let text = match (self, value) {
            (Self::Bool, Value::Bool(_)) => return Some(value.clone()),
            (Self::Bool | Self::Int(..) | Self::TextOrNumber, Value::Number(number)) => {
                &number.to_string().trim_end_matches(".0").to_owned()
            }
            (_, Value::String(text)) if !text.contains('\0') => text,
            _ => return None,
        };
        match self {
            Self::Bool => boolean(text).map(Value::from),
            Self::Int(min, max) => integer(text).filter(|it| (min..=max).contains(&it)).map(Value::from),
            Self::Text(max) => (text.chars().count() <= *max).then(|| text.as_str().into()),
            Self::Name if text.is_empty() => None,
            Self::Name | Self::TextOrNumber => Self::TEXT.scalar(&text.as_str().into()),
            Self::Id => canonical::<Uuid>(text),
            Self::Ip => canonical::<IpAddr>(text),
            Self::IpAsWritten => text.parse::<IpAddr>().ok().map(|_| text.as_str().into()),
            Self::Prefix => parse_prefix(text).map(|it| it.to_string().into()),
            Self::IpOrPrefix => parse_prefix(text)
                .or(text.parse::<IpAddr>().ok().map(IpNet::from))
                .map(|it| it.to_string().into()),
            Self::Mac => {
                text.parse::<Mac>().ok().filter(|mac| mac.is_unicast()).map(|mac| mac.to_string().into())
            }
            Self::Word(words) => words.contains(text).then(|| text.as_str().into()),
            Self::Dns { is_domain } => {
                let keywords = DNS_KEYWORDS.iter().filter(|_| *is_domain);
                let name = keywords.fold(text.to_lowercase(), |name, keyword| name.replace(keyword, "x"));
                let is_valid = text.is_empty()
                    || text.len() <= 255 && is_dns_name(&name) && (!is_domain || text.ends_with('.'));
                is_valid.then(|| text.to_lowercase().into())
            }
            _ => None,
        }
    }

    fn error_for(&self, value: &Value) -> ShapeError {
        let reason = format!("{} is not {}", quoted(value), self.wanted());
        match self {
            Self::Int(..) if Self::Int(i64::MIN, i64::MAX).scalar(value).is_some() => {
                ShapeError::Invalid(reason)
            }
            Self::Bool | Self::Int(..) => ShapeError::Inconvertible(reason),
            Self::Dns { .. } if !value.is_string() => ShapeError::Inconvertible(reason),
            _ => ShapeError::Invalid(reason),
        }
    }

    fn wanted(&self) -> String {
        match self {
            Self::Int(min, i64::MAX) => return format!("a whole number of at least {min}"),
            Self::Int(min, max) => return format!("a whole number from {min} to {max}"),
            Self::Text(max) => return format!("a string of at most {max} characters"),
            Self::Word(words) => return format!("one of: {}", words.join(", ")),
            Self::Nullable(shape) | Self::Clearable(shape) => return shape.wanted(),
            Self::Bool => "a boolean",
            Self::Name => "a string of 1 to 255 characters",
            Self::TextOrNumber => "a string or a number",
            Self::Id | Self::Reference(_) => "a valid UUID",
            Self::Ip | Self::IpAsWritten => "a valid IP address",
            Self::Prefix => "a valid IP subnet, such as 10.0.0.0/24",
            Self::IpOrPrefix => "a valid IP address or subnet",
            Self::Mac => "a valid unicast MAC address",
            Self::Time => "a time",
            Self::Dns { is_domain: true } => "a valid DNS domain that ends with a dot",
            Self::Dns { is_domain: false } => "a valid DNS name",
            Self::Free | Self::Object(_) => "an object",
            Self::List(_) | Self::Set(_) => "a list",
        }
        .into()
    }

    fn empty(&self) -> Value {
        match self {
            Self::List(_) | Self::Set(_) => Value::Array(Vec::new()),
            Self::Free | Self::Object(_) => Value::Object(Object::new()),
            _ => "".into(),
        }
    }
}

fn conform_items(shape: &Shape, items: &mut [Value]) -> Result<(), ShapeError> {
    if items.len() > MAX_ITEMS {
        return Err(format!("a list can have {MAX_ITEMS} items").into());
    }
    items.iter_mut().try_for_each(|item| shape.conform(item))
}

fn conform_members(members: &[Member], given: &mut Object) -> Result<(), ShapeError> {
    if let Some(missing) =
        members.iter().find(|member| member.is_required && !given.contains_key(member.name))
    {
        return Err(format!("{} is missing", missing.name).into());
    }
    given.iter_mut().try_for_each(|(name, value)| match members.iter().find(|member| member.name == name) {
        Some(member) => member.shape.conform(value),
        None => Err(format!("{} is not a known key", quoted(&name.as_str().into())).into()),
    })
}

fn canonical<T: FromStr + Display>(text: &str) -> Option<Value> {
    text.parse::<T>().ok().map(|value| value.to_string().into())
}

/// A value for an error's message, cut short.
fn quoted(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("'{}...'", &text[..end]),
        None => format!("'{text}'"),
    }
}

fn is_dns_name(name: &str) -> bool {
    let labels: Vec<&str> = name.strip_suffix('.').unwrap_or(name).split('.').collect();
    let is_label = |label: &&str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && !label.ends_with('-')
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let looks_like_an_address =
        matches!(labels[..], [_, .., last] if last.bytes().all(|it| it.is_ascii_digit()));
    name.len() <= 253 && labels.iter().all(is_label) && !looks_like_an_address
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    let (yes, no) = (["true", "t", "1", "yes", "y", "on"], ["false", "f", "0", "no", "n", "off"]);
    (is_among(yes) || is_among(no)).then(|| is_among(yes))
}

/// `22.0` is a whole number too.
pub(super) fn integer(text: &str) -> Option<i64> {
    text.trim().trim_end_matches(".0").parse().ok()
}

/// A time without an offset is in UTC.
pub fn time(text: &str) -> Option<Timestamp> {
    let civil = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse::<jiff::Timestamp>().ok().or_else(civil).map(|time| Timestamp(time.as_second()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn conformed(shape: &Shape, mut value: Value) -> Result<Value, String> {
        shape.conform(&mut value).map(|()| value).map_err(|error| match error {
            ShapeError::Invalid(reason) => reason,
            ShapeError::Inconvertible(reason) => format!("inconvertible: {reason}"),
            ShapeError::NoSuch(kind, id) => format!("no {kind} {id}"),
        })
    }

    #[test]
    fn values_may_be_spelt_as_neutron_allows() {
        for (shape, given, canonical) in [
            (Shape::Bool, json!("False"), json!(false)),
            (Shape::Bool, json!(1), json!(true)),
            (Shape::COUNT, json!("1400"), json!(1400)),
            (Shape::Mac, json!("FA-16-3E-00-00-01"), json!("fa:16:3e:00:00:01")),
            (Shape::TEXT.clearable(), json!(null), json!("")),
            (Shape::Id.set().clearable(), json!(null), json!([])),
            (Shape::IpOrPrefix, json!("2001:DB8::1"), json!("2001:db8::1/128")),
            (Shape::TextOrNumber, json!(6), json!("6")),
            (Shape::Dns { is_domain: true }, json!("Example.ORG."), json!("example.org.")),
        ] {
            assert_eq!(conformed(&shape, given), Ok(canonical));
        }
    }

    #[test]
    fn a_value_of_another_shape_is_refused_with_the_reason() {
        let route = Shape::Object(vec![required("nexthop", Shape::Ip)]);
        for (shape, given, reason) in [
            (Shape::Bool, json!("maybe"), "inconvertible: 'maybe' is not a boolean"),
            (Shape::Int(1, 9), json!(10), "'10' is not a whole number from 1 to 9"),
            (Shape::Text(3), json!("four"), "'four' is not a string of at most 3 characters"),
            (
                Shape::Mac,
                json!("01:00:5e:00:00:01"),
                "'01:00:5e:00:00:01' is not a valid unicast MAC address",
            ),
            (Shape::Dns { is_domain: false }, json!("10.0.0.1"), "'10.0.0.1' is not a valid DNS name"),
            (Shape::Ip.set(), json!(["::1", "0::1"]), "'::1' is listed twice"),
            (Shape::Reference(Kind::Flavor), json!("gold"), "no flavor gold"),
            (route.clone(), json!({}), "nexthop is missing"),
            (route, json!({"nexthop": "::1", "via": 1}), "'via' is not a known key"),
        ] {
            assert_eq!(conformed(&shape, given), Err(reason.into()));
        }
    }
}
