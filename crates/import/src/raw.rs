//! A record as the API gives it. Each attribute is taken out as it is used, so that what is left shows.

use baryon_model::{Meta, Text, Timestamp};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Raw(pub Map<String, Value>);

/// Why a record cannot be carried, and what to do about it.
#[derive(Debug)]
pub struct Obstacle {
    pub text: String,
    pub advice: String,
    /// It lacks another record, which may just have been made after its own list was read.
    pub may_pass: bool,
}

pub type Result<T> = std::result::Result<T, Obstacle>;

impl Obstacle {
    pub fn new(text: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { text: text.into(), advice: advice.into(), may_pass: false }
    }

    pub fn of_absence(text: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { may_pass: true, ..Self::new(text, advice) }
    }

    pub fn of_value(name: &str, cause: impl std::fmt::Display) -> Self {
        Self::new(format!("Baryon cannot hold its {name}: {cause}"), "Change or delete it in Neutron.")
    }
}

impl Raw {
    /// A quota has only its project.
    pub fn id(&self) -> &str {
        ["id", "project_id", "tenant_id"]
            .into_iter()
            .map(|name| self.text(name))
            .find(|it| !it.is_empty())
            .unwrap_or_default()
    }

    pub fn revision(&self) -> Option<u64> {
        self.0.get("revision_number")?.as_u64()
    }

    /// A look, which takes nothing. Empty unless it is text.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| !is_blank(value))
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.0.insert(name.into(), value);
    }

    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        serde_json::from_value(self.0.remove(name).unwrap_or_default())
            .map_err(|cause| Obstacle::of_value(name, cause))
    }

    /// For an attribute that may be null, or that only some releases and extensions have.
    pub fn take_or<T: DeserializeOwned>(&mut self, name: &str, default: T) -> Result<T> {
        Ok(self.take::<Option<T>>(name)?.unwrap_or(default))
    }

    pub fn take_any<T: DeserializeOwned + Default>(&mut self, name: &str) -> Result<T> {
        self.take_or(name, T::default())
    }

    /// Neutron gives some numbers as text.
    pub fn take_number<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        if let Ok(number) = self.text(name).parse::<i64>() {
            self.set(name, number.into());
        }
        self.take(name)
    }

    /// Reads each object of a list.
    pub fn take_each<T>(&mut self, name: &str, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.take_any::<Vec<Self>>(name)?.iter_mut().map(read).collect()
    }

    /// For what follows from other records, or means nothing outside Neutron.
    pub fn skip(&mut self, names: &[&str]) {
        names.iter().for_each(|name| drop(self.0.remove(*name)));
    }

    /// A record that has no times gets `now`.
    pub fn take_meta(&mut self, now: Timestamp) -> Result<Meta> {
        let mut time = |name| {
            let Some(text) = self.take::<Option<String>>(name)? else { return Ok(now) };
            let time = format!("{}Z", text.trim_end_matches('Z')).parse::<jiff::Timestamp>();
            time.map(|it| Timestamp(it.as_second())).map_err(|cause| Obstacle::of_value(name, cause))
        };
        let (created_at, updated_at) = (time("created_at")?, time("updated_at")?);
        let tenant: Text = self.take_any("tenant_id")?;
        self.skip(&["standard_attr_id"]);
        Ok(Meta {
            project: self.take_or("project_id", tenant)?,
            name: self.take_any("name")?,
            description: self.take_any("description")?,
            tags: self.take_any("tags")?,
            created_at,
            updated_at,
            revision: self.take_or("revision_number", 1)?,
        })
    }

    /// The attributes that nothing has taken, and that say something.
    pub fn rest(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter().filter(|(_, value)| !is_blank(value))
    }
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(true) | Value::Number(_) => false,
    }
}

/// One spelling for values that differ only in the order of their lists, which is that of Neutron's database.
pub fn sorted(value: Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items = Vec::from_iter(items.into_iter().map(sorted));
            items.sort_by_cached_key(|item| item.get("id").unwrap_or(item).to_string());
            items.into()
        }
        Value::Object(members) => members.into_iter().map(|(name, member)| (name, sorted(member))).collect(),
        other => other,
    }
}
