//! A client that sends each request to any server, and writes down what it was told.

use std::thread::sleep;
use std::time::{Duration, Instant};

use baryon_lab::Reply;
use baryon_model::Uuid;
use fastrand::Rng;
use serde_json::{Value, json};

use super::super::agent::HOST;
use super::site::Site;

/// Low enough that the projects keep running into it.
pub const PORT_QUOTA: usize = 8;
const PROJECTS: [&str; 3] = ["red", "green", "blue"];

/// Shorter than a pause, so that the other servers get requests meanwhile.
const REQUEST_TIMEOUT: Duration = Duration::from_millis(1500);

#[derive(Debug, Clone)]
pub struct Event {
    pub server: usize,
    pub start: Instant,
    pub end: Instant,
    pub operation: Operation,
    pub outcome: Outcome,
}

/// On a network or a port, by its id.
#[derive(Debug, Clone)]
pub enum Operation {
    Create,
    Rename(String),
    Delete(String),
    Show(String),
}

#[derive(Debug, Clone)]
pub enum Outcome {
    /// The resource, if the answer had one.
    Answered(Value),
    Refused(u16),
    /// A 503 or no answer: it may take effect at any later time, or never.
    Unknown,
}

impl Event {
    pub fn answer(&self) -> Option<&Value> {
        if let Outcome::Answered(resource) = &self.outcome { Some(resource) } else { None }
    }

    pub fn id(&self) -> Option<&str> {
        match &self.operation {
            Operation::Create => self.answer()?["id"].as_str(),
            Operation::Rename(id) | Operation::Delete(id) | Operation::Show(id) => Some(id),
        }
    }

    pub fn is_write(&self) -> bool {
        !matches!(self.operation, Operation::Show(_))
    }
}

pub struct Client<'a> {
    site: &'a Site<'a>,
    random: Rng,
    /// The collection and id of what it has made and not yet tried to delete.
    own: Vec<(&'static str, String)>,
}

impl<'a> Client<'a> {
    pub fn new(site: &'a Site<'a>, random: Rng) -> Self {
        Self { site, random, own: Vec::new() }
    }

    pub fn act(&mut self) {
        let register = self.random.choice(&self.site.registers).unwrap().id();
        // Each write has a name of its own, so that one that is applied twice shows.
        let name = self.random.u64(..).to_string();
        match self.random.u8(..10) {
            0..3 => {
                let port = json!({
                    "name": name, "network_id": self.site.network.id(), "project_id": self.random.choice(PROJECTS),
                    "binding:host_id": HOST, "device_owner": "compute:nova", "device_id": Uuid::new_v4(),
                });
                self.create("ports", json!({"port": port}));
            }
            3 => self.create("networks", json!({"network": {"name": name}})),
            4..7 if self.own.len() > 4 => {
                let (collection, id) = self.own.swap_remove(self.random.usize(..self.own.len()));
                let path = format!("{collection}/{id}");
                self.send(Operation::Delete(id.clone()), "DELETE", &path, Value::Null);
                if self.send(Operation::Show(id.clone()), "GET", &path, Value::Null).is_some() {
                    self.own.push((collection, id));
                }
            }
            _ => {
                let path = format!("networks/{register}");
                self.send(
                    Operation::Rename(register.into()),
                    "PUT",
                    &path,
                    json!({"network": {"name": name}}),
                );
                self.send(Operation::Show(register.into()), "GET", &path, Value::Null);
            }
        }
        sleep(Duration::from_millis(self.random.u64(..40)));
    }

    fn create(&mut self, collection: &'static str, body: Value) {
        if let Some(id) = self.send(Operation::Create, "POST", collection, body) {
            self.send(Operation::Show(id.clone()), "GET", &format!("{collection}/{id}"), Value::Null);
            self.own.push((collection, id));
        }
    }

    /// Returns the id of the resource in the answer.
    fn send(&mut self, operation: Operation, method: &str, path: &str, body: Value) -> Option<String> {
        let server = self.random.usize(..3);
        let request = self.site.trio.servers[server].api.request(method, path).timeout(REQUEST_TIMEOUT);
        let start = Instant::now();
        let outcome = match Reply::to(if body.is_null() { request } else { request.json(&body) }) {
            Ok(Reply { status: 200..300, body, .. }) => {
                Outcome::Answered(body.get("port").or(body.get("network")).cloned().unwrap_or_default())
            }
            Ok(Reply { status: 503, .. }) | Err(_) => Outcome::Unknown,
            Ok(Reply { status, .. }) => Outcome::Refused(status),
        };
        let event = Event { server, start, end: Instant::now(), operation, outcome };
        let id = event.answer().and_then(|resource| resource["id"].as_str()).map(String::from);
        self.site.history.lock().unwrap().push(event);
        id
    }
}
