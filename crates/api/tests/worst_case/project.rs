//! Builds the largest project that the server lets a member have, by trying.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::description::{Description, Input, Operation, is_required, members, present};
use crate::server::{ADMIN, Reply, Server};
use crate::values::{Choice, FIRST_PORTS_ADDRESS, HOME, Recipe, Values};

pub const NOISY: &str = "noisy";

/// The most that the API takes of any list, and of any bulk create.
const MAX_ITEMS: usize = 10_000;
const MAX_BULK: usize = 5000;

/// A member who can make more of anything has found a kind without a quota.
const MAX_RECORDS: usize = 5000;

/// How many records of a resource get all the records inside them that they can have.
const PARENTS: usize = 3;

const TRIES_FOR_A_RECORD: usize = 2000;
pub const TRIES_FOR_AN_ATTRIBUTE: usize = 6;

pub struct Project<'a> {
    pub server: &'a Server,
    pub values: Values,
    pub random: Rng,
    /// The name of the resource under each collection's route.
    pub resources: BTreeMap<&'a str, &'a str>,
    /// What makes the least record of each collection that a member can add to.
    pub recipes: BTreeMap<&'a str, Recipe<'a>>,
}

impl<'a> Project<'a> {
    pub fn build(server: &'a Server, description: &'a Description, seed: u64) -> Self {
        let (values, resources, recipes) = Default::default();
        let mut project = Self { server, values, random: Rng::with_seed(seed), resources, recipes };
        project.wire();
        let creations = description
            .operations()
            .filter_map(|it| Some((it, it.input().filter(|it| it.plural.is_some())?)));
        let mut creations = Vec::from_iter(creations);
        // A record comes after its parent, and one with many attributes may refer to those with fewer.
        creations.sort_by_key(|(it, input)| {
            (it.route.contains('{'), members(&input.schema["properties"]).count())
        });
        project.resources.extend(creations.iter().map(|(it, input)| (it.route, input.key.unwrap())));
        for (operation, input) in creations {
            let Some(least) = project.least(operation, input) else { continue };
            let largest = project.enlarge(operation, input, least.clone());
            for parent in 0..if operation.route.contains('{') { PARENTS } else { 1 } {
                let path = project.path(operation.route, |ids| ids.get(parent));
                // Once a limit on the size of them all is reached, small ones may still fit.
                [&largest, &least].into_iter().for_each(|recipe| project.fill(&path, input, recipe));
            }
            project.recipes.insert(operation.route, least);
        }
        project
    }

    /// What no search would find: a port with a way out through a router. The rest is put around it.
    fn wire(&mut self) {
        let mut create = |project, key: &str, attributes: Value| {
            let reply =
                self.server.send(project, "POST", &format!("/v2.0/{key}s"), &json!({key: attributes})).json();
            let id = reply[key]["id"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned();
            self.values.ids.entry(key.into()).or_default().extend((project == NOISY).then(|| id.clone()));
            id
        };
        let external = create(ADMIN, "network", json!({"router:external": true}));
        create(ADMIN, "subnet", json!({"network_id": external, "ip_version": 4, "cidr": "198.18.0.0/16"}));
        let network = create(NOISY, "network", json!({}));
        let subnet = create(NOISY, "subnet", json!({"network_id": network, "ip_version": 4, "cidr": HOME}));
        create(
            NOISY,
            "port",
            json!({"network_id": network, "fixed_ips": [{"ip_address": FIRST_PORTS_ADDRESS}]}),
        );
        let router = create(NOISY, "router", json!({"external_gateway_info": {"network_id": external}}));
        create(NOISY, "security_group", json!({}));
        let path = format!("/v2.0/routers/{router}/add_router_interface");
        assert!(self.send("PUT", &path, &json!({"subnet_id": subnet})).is_ok());
        self.values.external_network = external;
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Reply {
        self.server.send(NOISY, method, path, body)
    }

    /// The route with a record, of those that `choose` is given, for each of its ids.
    pub fn path(&self, route: &str, choose: impl Fn(&[String]) -> Option<&String>) -> String {
        let parts = Vec::from_iter(route.split('/'));
        let filled = parts.iter().enumerate().map(|(place, part)| {
            let collection = parts[..place].join("/").replace("/baryon", "");
            let ids = self.resources.get(&*collection).and_then(|name| self.values.ids.get(*name));
            if part.starts_with('{') {
                ids.and_then(|ids| choose(ids)).map_or(NOISY, String::as_str)
            } else {
                part
            }
        });
        Vec::from_iter(filled).join("/")
    }

    pub fn choice(&mut self) -> Choice {
        Choice { seed: self.random.u64(..), length: 1 }
    }

    /// The ids of the new records, or the refusal's status.
    fn create(&self, path: &str, input: Input, recipe: &Recipe, count: usize) -> Result<Vec<String>, u16> {
        let plural = input.plural.unwrap();
        let records = Value::from_iter((0..count).map(|_| self.values.attributes(input, recipe)));
        let reply = self.send("POST", &format!("{path}?fields=id"), &Value::from_iter([(plural, records)]));
        let ids = |made: &Value| {
            made.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().into()).collect()
        };
        if reply.is_ok() { Ok(ids(&reply.json()[plural])) } else { Err(reply.status) }
    }

    /// Makes so many records, and deletes them again.
    pub fn try_out(&self, path: &str, input: Input, recipe: &Recipe, count: usize) -> Result<(), u16> {
        for id in self.create(path, input, recipe, count)? {
            let path = format!("{path}/{id}");
            let delete = || self.send("DELETE", &path, &Value::Null).is_ok();
            // A trunk that is down is locked.
            let unlock = || self.send("PUT", &path, &json!({"trunk": {"admin_state_up": true}})).is_ok();
            assert!(delete() || unlock() && delete(), "{path} stays");
        }
        Ok(())
    }

    /// A recipe with few attributes, and if there is one, such that it can be used again. None if it is for admins.
    fn least(&mut self, operation: Operation, input: Input<'a>) -> Option<Recipe<'a>> {
        let (path, mut found, mut refusals) = (self.path(operation.route, <[_]>::first), None, 0);
        let quotas = self.send("GET", &format!("/v2.0/quotas/{NOISY}"), &Value::Null).json();
        // A member can make many of whatever has a quota, so that is worth every try.
        let is_certain = quotas["quota"][input.key.unwrap()].as_i64() > Some(0);
        for attempt in 0..TRIES_FOR_A_RECORD {
            let mut recipe = Recipe::new();
            for (name, _) in members(&input.schema["properties"]) {
                if is_required(input.schema, name) || attempt > 0 && self.random.u8(..4) == 0 {
                    recipe.insert(name, self.choice());
                }
            }
            match self.try_out(&path, input, &recipe, 1) {
                Ok(()) if self.try_out(&path, input, &recipe, 3).is_ok() => return Some(recipe),
                Ok(()) => found = found.or(Some(recipe)),
                Err(status) => {
                    refusals += usize::from(status == 403 || status == 404 && path.contains(NOISY))
                }
            }
            if attempt >= 200 && !is_certain && (found.is_some() || refusals > 20) {
                return found;
            }
        }
        panic!("no {} could be made: wire what it needs, or teach the values its form", operation.route);
    }

    /// Adds each attribute that the server takes beside the others, and makes each list as long as it may be.
    fn enlarge(&mut self, operation: Operation, input: Input<'a>, mut recipe: Recipe<'a>) -> Recipe<'a> {
        let path = self.path(operation.route, <[_]>::first);
        // A switch or a number makes no record larger, and may rule out what does.
        let can_be_large = |schema| !["boolean", "integer"].iter().any(|it| present(schema)["type"] == *it);
        for (name, schema) in members(&input.schema["properties"]).filter(|(_, schema)| can_be_large(schema))
        {
            let choices = [(); TRIES_FOR_AN_ATTRIBUTE].map(|()| self.choice());
            let is_legal =
                |choice, count| self.try_out(&path, input, &with(&recipe, name, choice), count).is_ok();
            if let Some(choice) = choices.into_iter().find(|&it| is_legal(Choice { length: 2, ..it }, 2)) {
                let choice = longest(schema, choice, |choice| is_legal(choice, 1));
                recipe.insert(name, choice);
            }
        }
        recipe
    }

    /// Sends the largest bulk requests that the server takes, until it takes no more.
    fn fill(&mut self, path: &str, input: Input, recipe: &Recipe) {
        let record_bytes = self.values.attributes(input, recipe).to_string().len();
        let mut count = MAX_BULK.min((4 << 20) / (record_bytes + 16));
        while count > 0 {
            match self.create(path, input, recipe, count) {
                Ok(new) => {
                    let ids = self.values.ids.entry(input.key.unwrap().into()).or_default();
                    ids.extend(new);
                    assert!(ids.len() <= MAX_RECORDS, "nothing limits {path}");
                }
                Err(_) => count /= 2,
            }
        }
    }
}

pub fn with<'a>(recipe: &Recipe<'a>, name: &'a str, choice: Choice) -> Recipe<'a> {
    recipe.clone().into_iter().chain([(name, choice)]).collect()
}

/// If the attribute is a list, the choice at the greatest length that is legal. The longest of all is tried too.
pub fn longest(schema: &Value, choice: Choice, is_legal: impl Fn(Choice) -> bool) -> Choice {
    let of = |length| Choice { length, ..choice };
    if present(schema)["type"] != "array" || is_legal(of(MAX_ITEMS)) {
        return of(MAX_ITEMS);
    }
    let (mut legal, mut illegal) = (1, MAX_ITEMS);
    while legal + 1 < illegal {
        let length = (4 * legal).min(legal.midpoint(illegal));
        *if is_legal(of(length)) { &mut legal } else { &mut illegal } = length;
    }
    of(legal)
}
