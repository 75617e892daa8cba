//! Keeps resource providers in Placement as they should be.

use std::collections::{BTreeMap, BTreeSet};

use baryon_config::Login;
use baryon_model::{Host, Uuid};
use futures_util::TryFutureExt;
use itertools::Itertools;
use reqwest::{Client, Method};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Error, Result, Session};

/// The first in which all of an inventory may be reserved.
const VERSION: &str = "placement 1.26";

/// Baryon's providers have this trait, and it deletes no others.
const OWN: &str = "CUSTOM_OWNER_BARYON";

#[derive(Debug, Clone, PartialEq)]
pub struct Provider {
    pub id: Uuid,
    pub name: String,
    pub parent: Option<Parent>,
    pub traits: BTreeSet<String>,
    /// By resource class.
    pub inventories: BTreeMap<&'static str, Value>,
    /// If present, an aggregate with the provider's own id holds it and the providers of just these hosts.
    pub aggregate: Option<BTreeSet<Host>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Parent {
    /// The provider that Nova has made for a host.
    Host(Host),
    Own(Uuid),
}

pub struct Placement {
    session: Session,
}

/// What Placement is known to have. With the default, everything is checked.
#[derive(Default)]
pub struct Known {
    reported: BTreeMap<Uuid, Provider>,
    /// Whether it has no other providers of Baryon's.
    is_complete: bool,
}

#[derive(Deserialize)]
struct Listed {
    uuid: Uuid,
    name: String,
    parent_provider_uuid: Option<Uuid>,
}

impl Placement {
    pub fn new(login: &Login) -> Result<Self> {
        Ok(Self { session: Session::new(login)? })
    }

    /// Sends what has changed. `wanted` has parents before their children. Returns what went wrong, which holds
    /// up nothing else.
    pub async fn converge(&self, known: &mut Known, wanted: &[Provider]) -> Vec<Error> {
        let ids: BTreeSet<Uuid> = wanted.iter().map(|provider| provider.id).collect();
        known.is_complete &= known.reported.keys().all(|id| ids.contains(id));
        known.reported.retain(|id, _| ids.contains(id));
        let due: Vec<_> = wanted.iter().filter(|&it| known.reported.get(&it.id) != Some(it)).collect();
        if due.is_empty() && known.is_complete {
            return Vec::new();
        }
        let existing = match self.ensure_trait(OWN).and_then(|()| self.list("")).await {
            Ok(existing) => existing,
            Err(error) => return vec![error],
        };
        let mut errors = Vec::new();
        for provider in due {
            match self.report(provider, &existing).await {
                Ok(()) => drop(known.reported.insert(provider.id, provider.clone())),
                Err(error) => {
                    known.is_complete = false;
                    errors.push(error);
                }
            }
        }
        if !known.is_complete {
            errors.extend(self.delete_others(&ids).await.err());
            known.is_complete = errors.is_empty();
        }
        errors
    }

    async fn report(&self, provider: &Provider, existing: &[Listed]) -> Result<()> {
        let Provider { id, name, parent, traits, inventories, aggregate } = provider;
        if existing.iter().all(|listed| listed.uuid != *id) {
            let parent = match parent {
                Some(Parent::Host(host)) => Some(provider_of(host, existing).ok_or_else(|| unknown(host))?),
                Some(Parent::Own(parent)) => Some(*parent),
                None => None,
            };
            let body = json!({"uuid": id, "name": name, "parent_provider_uuid": parent});
            self.call(Method::POST, "resource_providers", body).await?;
        }
        for name in traits {
            self.ensure_trait(name).await?;
        }
        // Operators may give it traits of their own.
        let is_foreign =
            |name: &String| !name.starts_with("CUSTOM_PHYSNET_") && !name.starts_with("CUSTOM_VNIC_TYPE_");
        self.edit_set(*id, "traits", |all| {
            all.retain(is_foreign);
            all.extend(traits.iter().cloned().chain([OWN.into()]));
        })
        .await?;
        self.edit(*id, "inventories", |actual| (!has_all(actual, inventories)).then(|| json!(inventories)))
            .await?;
        let Some(hosts) = aggregate else { return Ok(()) };
        let members = hosts.iter().filter_map(|host| provider_of(host, existing)).chain([*id]).collect();
        self.set_members(*id, members).await
    }

    async fn set_members(&self, aggregate: Uuid, members: BTreeSet<Uuid>) -> Result<()> {
        let listed = self.list(&format!("?member_of={aggregate}")).await?;
        let actual = listed.into_iter().map(|listed| listed.uuid).collect();
        for provider in members.symmetric_difference(&actual) {
            self.edit_set(*provider, "aggregates", |all| {
                all.remove(&aggregate.to_string());
                all.extend(members.contains(provider).then(|| aggregate.to_string()));
            })
            .await?;
        }
        Ok(())
    }

    /// One that still has allocations stays until they have gone.
    async fn delete_others(&self, kept: &BTreeSet<Uuid>) -> Result<()> {
        let mut own = self.list(&format!("?required={OWN}")).await?;
        // A child's name continues its parent's.
        own.sort_by(|a, b| b.name.cmp(&a.name));
        let mut outcome = Ok(());
        for Listed { uuid, parent_provider_uuid, .. } in own.into_iter().filter(|it| !kept.contains(&it.uuid))
        {
            if parent_provider_uuid.is_none() {
                self.set_members(uuid, BTreeSet::new()).await?;
            }
            let deleted = self.call(Method::DELETE, &format!("resource_providers/{uuid}"), Value::Null).await;
            outcome = outcome.and(deleted.map(drop));
        }
        outcome
    }

    async fn edit_set(
        &self,
        provider: Uuid,
        part: &str,
        edit: impl FnOnce(&mut BTreeSet<String>),
    ) -> Result<()> {
        self.edit(provider, part, |actual| {
            let old = BTreeSet::<String>::deserialize(actual).unwrap_or_default();
            let mut new = old.clone();
            edit(&mut new);
            (new != old).then(|| json!(new))
        })
        .await
    }

    /// Fails if somebody else changes the provider meanwhile.
    async fn edit(
        &self,
        provider: Uuid,
        part: &str,
        edit: impl FnOnce(&Value) -> Option<Value>,
    ) -> Result<()> {
        let path = format!("resource_providers/{provider}/{part}");
        let mut body = self.call(Method::GET, &path, Value::Null).await?;
        let Some(new) = edit(&body[part]) else { return Ok(()) };
        body = json!({part: new, "resource_provider_generation": body["resource_provider_generation"]});
        self.call(Method::PUT, &path, body).await.map(drop)
    }

    async fn ensure_trait(&self, name: &str) -> Result<()> {
        self.call(Method::PUT, &format!("traits/{name}"), Value::Null).await.map(drop)
    }

    async fn list(&self, query: &str) -> Result<Vec<Listed>> {
        let body = self.call(Method::GET, &format!("resource_providers{query}"), Value::Null).await?;
        Vec::deserialize(&body["resource_providers"])
            .map_err(|cause| Error::Garbled { url: "Placement".into(), cause: cause.to_string() })
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let url = format!("{}/{path}", self.session.endpoint("placement").await?);
        let request = |http: &Client| {
            let request = http.request(method.clone(), &url).header("openstack-api-version", VERSION);
            request.header("accept", "application/json")
        };
        self.session.call(request, body).await
    }
}

/// Nova names a host's provider after the hypervisor, which often has the domain that the host's name lacks.
fn provider_of(host: &str, existing: &[Listed]) -> Option<Uuid> {
    let roots = || existing.iter().filter(|listed| listed.parent_provider_uuid.is_none());
    let is_qualified = |it: &&Listed| it.name.strip_prefix(host).is_some_and(|rest| rest.starts_with('.'));
    let only_qualified = roots().filter(is_qualified).exactly_one().ok();
    roots().find(|listed| listed.name == host).or(only_qualified).map(|listed| listed.uuid)
}

fn unknown(host: &str) -> Error {
    Error::Settings(format!(
        "Placement has no provider named {host}: start nova-compute there, or set resource_provider_default_hypervisor"
    ))
}

/// Placement fills in the fields that were not given, and writes a whole ratio as `1.0`.
fn has_all(actual: &Value, wanted: &BTreeMap<&str, Value>) -> bool {
    let is_met = |(class, inventory): (&&str, &Value)| {
        let mut fields = inventory.as_object().into_iter().flatten();
        fields.all(|(field, value)| actual[class][field].as_f64() == value.as_f64())
    };
    actual.as_object().is_some_and(|classes| classes.len() == wanted.len()) && wanted.iter().all(is_met)
}
