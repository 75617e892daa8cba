//! Values, and their JSON notation (RFC 7047, section 5.1).

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use compact_str::CompactString;
use derive_more::From;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

/// There is no real number: the schemas of OVN and Open vSwitch have none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, From, Serialize)]
#[serde(untagged)]
pub enum Atom {
    Integer(i64),
    Boolean(bool),
    #[from(skip)]
    String(CompactString),
    #[serde(serialize_with = "tagged")]
    Uuid(Uuid),
}

fn tagged<S: Serializer>(uuid: &Uuid, serializer: S) -> Result<S::Ok, S::Error> {
    ("uuid", uuid).serialize(serializer)
}

impl Atom {
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_uuid(&self) -> Option<Uuid> {
        if let Self::Uuid(uuid) = self { Some(*uuid) } else { None }
    }
}

/// OVSDB's strings cannot hold a NUL, and a server drops the connection at one. It becomes U+FFFD.
impl From<&str> for Atom {
    fn from(text: &str) -> Self {
        Self::String(if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() })
    }
}

impl From<String> for Atom {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

/// A column's value. `==` compares meanings: a set of one equals that atom, and an empty map the empty set.
#[derive(Debug, Clone, Default, Eq)]
pub struct Datum(Form);

impl PartialEq for Datum {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || (self.is_empty() && other.is_empty())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
enum Form {
    #[default]
    Empty,
    One(Atom),
    /// Of two or more.
    Set(BTreeSet<Atom>),
    Map(BTreeMap<Atom, Atom>),
}

impl Datum {
    pub const EMPTY: Self = Self(Form::Empty);

    pub fn set<A: Into<Atom>>(atoms: impl IntoIterator<Item = A>) -> Self {
        Self::from_set(atoms.into_iter().map(Into::into).collect())
    }

    /// Of two pairs with one key, the later counts.
    pub fn map<K: Into<Atom>, V: Into<Atom>>(pairs: impl IntoIterator<Item = (K, V)>) -> Self {
        Self(Form::Map(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }

    pub fn is_empty(&self) -> bool {
        match &self.0 {
            Form::Map(map) => map.is_empty(),
            form => *form == Form::Empty,
        }
    }

    /// The value of a scalar, or of an optional column that is set.
    pub fn atom(&self) -> Option<&Atom> {
        if let Form::One(atom) = &self.0 { Some(atom) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.atom()?.as_str()
    }

    pub fn as_uuid(&self) -> Option<Uuid> {
        self.atom()?.as_uuid()
    }

    pub fn as_integer(&self) -> Option<i64> {
        if let Form::One(Atom::Integer(number)) = self.0 { Some(number) } else { None }
    }

    /// The members of a set.
    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        let many = if let Form::Set(atoms) = &self.0 { Some(atoms) } else { None };
        self.atom().into_iter().chain(many.into_iter().flatten())
    }

    /// The rows that a column refers to.
    pub fn uuids(&self) -> impl Iterator<Item = Uuid> {
        self.atoms().filter_map(Atom::as_uuid)
    }

    /// The pairs of a map from strings to strings.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let map = if let Form::Map(map) = &self.0 { Some(map) } else { None };
        map.into_iter().flatten().filter_map(|(key, value)| Some((key.as_str()?, value.as_str()?)))
    }

    /// Looks a key up in a map from strings to strings.
    pub fn get(&self, key: &str) -> Option<&str> {
        let Form::Map(map) = &self.0 else { return None };
        map.get(&key.into())?.as_str()
    }

    /// Applies a monitor's difference to a set or map, and returns what that removed and what it added.
    /// Takes time in proportion to the difference alone.
    pub(crate) fn toggle(&mut self, difference: Self) -> (Self, Self) {
        if let Form::Map(pairs) = difference.0 {
            let mut map =
                if let Form::Map(map) = std::mem::take(&mut self.0) { map } else { BTreeMap::new() };
            let (mut removed, mut added) = (BTreeMap::new(), BTreeMap::new());
            for (key, value) in pairs {
                let old = map.remove(&key);
                if old.as_ref() != Some(&value) {
                    map.insert(key.clone(), value.clone());
                    added.insert(key.clone(), value);
                }
                removed.extend(old.map(|old| (key, old)));
            }
            *self = Self(Form::Map(map));
            return (Self(Form::Map(removed)), Self(Form::Map(added)));
        }
        let mut set = std::mem::take(self).into_set();
        let (removed, added): (BTreeSet<_>, BTreeSet<_>) =
            difference.into_set().into_iter().partition(|atom| set.remove(atom));
        set.extend(added.iter().cloned());
        *self = Self::from_set(set);
        (Self::from_set(removed), Self::from_set(added))
    }

    fn into_set(self) -> BTreeSet<Atom> {
        match self.0 {
            Form::One(atom) => BTreeSet::from([atom]),
            Form::Set(atoms) => atoms,
            Form::Empty | Form::Map(_) => BTreeSet::new(),
        }
    }

    fn from_set(mut atoms: BTreeSet<Atom>) -> Self {
        Self(match atoms.len() {
            0 | 1 => atoms.pop_first().map_or(Form::Empty, Form::One),
            _ => Form::Set(atoms),
        })
    }
}

impl<A: Into<Atom>> From<A> for Datum {
    fn from(atom: A) -> Self {
        Self(Form::One(atom.into()))
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Form::Empty => ("set", [(); 0]).serialize(serializer),
            Form::One(atom) => atom.serialize(serializer),
            Form::Set(atoms) => ("set", atoms).serialize(serializer),
            Form::Map(map) => ("map", Vec::from_iter(map)).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Atom {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Datum::deserialize(deserializer)?.0 {
            Form::One(atom) => Ok(atom),
            _ => Err(de::Error::custom("expected an atom")),
        }
    }
}

impl<'de> Deserialize<'de> for Datum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DatumVisitor)
    }
}

struct DatumVisitor;

impl<'de> Visitor<'de> for DatumVisitor {
    type Value = Datum;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an atom, a set or a map")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Datum, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Datum, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Datum, E> {
        i64::try_from(number).map(Datum::from).map_err(E::custom)
    }

    fn visit_str<E>(self, text: &str) -> Result<Datum, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> Result<Datum, A::Error> {
        let datum = match pair.next_element::<CompactString>()?.as_deref() {
            Some("uuid") => pair.next_element::<Uuid>()?.map(Datum::from),
            Some("set") => pair.next_element::<Vec<Atom>>()?.map(Datum::set),
            Some("map") => pair.next_element::<Vec<(Atom, Atom)>>()?.map(Datum::map),
            _ => None,
        };
        datum.ok_or_else(|| de::Error::invalid_value(de::Unexpected::Seq, &self))
    }
}
