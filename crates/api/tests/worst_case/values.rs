//! Makes values from their schemas. It knows no rule, so the server has to tell which of them are legal.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::description::{Input, is_required, members, present};

/// The project's first subnet. Each later prefix is a /16 after it.
pub const HOME: &str = "20.0.0.0/14";
const HOME_START: u32 = 20 << 24;
pub const FIRST_PORTS_ADDRESS: &str = "20.0.0.9";

/// How an attribute's value is made. The same choice gives a like value again, with new names and addresses.
#[derive(Debug, Clone, Copy)]
pub struct Choice {
    pub seed: u64,
    /// Of a list.
    pub length: usize,
}

pub type Recipe<'a> = BTreeMap<&'a str, Choice>;

#[derive(Default)]
pub struct Values {
    /// The ids of the project's records, by the name of their resource.
    pub ids: BTreeMap<String, Vec<String>>,
    pub external_network: String,
    serial: Cell<u32>,
    prefixes: Cell<u32>,
    /// Where addresses come from: the prefix of the record that is being made, or else the first subnet.
    block: Cell<Option<u32>>,
}

impl Values {
    pub fn attributes(&self, input: Input, recipe: &Recipe) -> Value {
        let schema = |name: &str| &input.schema["properties"][name];
        let has_prefix = recipe.keys().any(|name| present(schema(name))["format"] == "cidr");
        self.block.set(has_prefix.then(|| HOME_START + ((4 + next(&self.prefixes) % 20_000) << 16)));
        recipe.iter().map(|(name, choice)| (*name, self.value(name, schema(name), *choice))).collect()
    }

    pub fn value(&self, name: &str, schema: &Value, choice: Choice) -> Value {
        if present(schema)["type"] != "array" {
            return self.single(name, present(schema), &mut Rng::with_seed(choice.seed), None);
        }
        let item = &present(schema)["items"];
        (0..choice.length)
            .map(|place| self.single(name, item, &mut Rng::with_seed(choice.seed), Some(place)))
            .collect()
    }

    /// `place` is that of the item in its list.
    fn single(&self, name: &str, schema: &Value, random: &mut Rng, place: Option<usize>) -> Value {
        let (serial, is_new) = (next(&self.serial), random.bool() || place.is_some());
        if let Some(words) = schema["enum"].as_array() {
            return words[random.usize(..words.len())].clone();
        }
        match schema["format"].as_str().or(schema["type"].as_str()).unwrap_or("integer") {
            "boolean" => random.bool().into(),
            "integer" => {
                let min = schema["minimum"].as_i64().unwrap_or(1).max(0);
                let max = schema["maximum"].as_i64().unwrap_or(65_535);
                if is_new { min + i64::from(serial) % (max - min + 1) } else { [min, max][random.usize(..2)] }
                    .into()
            }
            "uuid" => self.id(name, random, place).into(),
            "cidr" | "ip-or-cidr" => match self.block.get().filter(|_| place.is_none()) {
                Some(block) => format!("{}/16", Ipv4Addr::from(block)).into(),
                None => format!("{}/32", Ipv4Addr::from((200 << 24) + 2 * serial)).into(),
            },
            kind if kind == "ip" || name.ends_with("ip_address") => match (is_new, self.block.get()) {
                (false, _) => FIRST_PORTS_ADDRESS.into(),
                (true, Some(block)) => Ipv4Addr::from(block + 16 + serial % 65_000).to_string().into(),
                (true, None) => Ipv4Addr::from(HOME_START + 16 + serial % 262_000).to_string().into(),
            },
            "mac" => format!("02{serial:010x}").into(),
            "date-time" => "2001-02-03T04:05:06Z".into(),
            "object" if schema["properties"].is_null() => json!({"a": [{"b": serial}]}),
            "object" => {
                let mut object = json!({});
                for (name, member) in members(&schema["properties"]) {
                    let choice = Choice { seed: random.u64(..), length: 1 };
                    match present(member) {
                        _ if !is_required(schema, name) && random.bool() => {}
                        list if list["type"] == "array" => object[name] = self.value(name, list, choice),
                        member => {
                            // An item's references all lead to the same records.
                            let place = place.map(|place| if member["format"] == "uuid" { 0 } else { place });
                            object[name] = self.single(name, member, &mut Rng::with_seed(choice.seed), place);
                        }
                    }
                }
                object
            }
            _ => {
                let width = schema["maxLength"].as_u64().unwrap_or(1) as usize;
                let number = place.filter(|_| random.bool()).map_or(serial as usize, |place| 130 + place);
                format!("{number:0width$}").into()
            }
        }
    }

    /// The first record of the resource that the attribute is named after, so that as much as can depends on it.
    fn id(&self, name: &str, random: &mut Rng, place: Option<usize>) -> String {
        let name = name.strip_suffix("_id").or(name.strip_suffix('s')).unwrap_or(name);
        let named = self.ids.iter().find(|(resource, _)| name.ends_with(resource.as_str()));
        let (resource, ids) = named.or_else(|| self.ids.iter().nth(random.usize(..self.ids.len()))).unwrap();
        match ids.get(place.unwrap_or(0)) {
            _ if resource == "network" && place.is_none() && random.bool() => self.external_network.clone(),
            Some(id) => id.clone(),
            None => format!("{:032x}", next(&self.serial)),
        }
    }
}

fn next(counter: &Cell<u32>) -> u32 {
    counter.replace(counter.get() + 1)
}
