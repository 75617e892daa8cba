//! Keeps the record sets of a port's or floating IP's name in Designate as they should be.
//!
//! Each set that Baryon makes has the id of that port or floating IP in its description, and no other set is ever
//! changed. Every step looks before it writes, so all of them can be repeated.

use std::collections::BTreeSet;
use std::net::IpAddr;

use baryon_config::Login;
use baryon_model::{DnsName, DnsNameId, DnsRecords, Snapshot, Uuid};
use itertools::Itertools;
use reqwest::{Client, Method};
use serde::Deserialize;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use crate::{Error, Result, Session};

/// A set's description is this, and an id.
const MARK: &str = "Made by Baryon for ";

pub struct Designate {
    session: Session,
    settings: baryon_config::Designate,
}

/// Why a name is not published.
#[derive(Debug)]
pub enum Failure {
    /// For good, as when the project has no such zone.
    Refused(String),
    /// Worth another try.
    Error(Error),
}

#[derive(Debug, PartialEq)]
struct RecordSet {
    /// Whose zone it is in. Absent for a reverse zone, which is the login's own.
    project: Option<String>,
    zone: String,
    name: String,
    kind: &'static str,
    records: BTreeSet<String>,
}

/// A zone or a record set, as Designate has it.
#[derive(Deserialize)]
struct Listed {
    id: Uuid,
    name: String,
    description: Option<String>,
    #[serde(default)]
    records: BTreeSet<String>,
}

impl Designate {
    pub fn new(login: &Login, settings: &baryon_config::Designate) -> Result<Self> {
        Ok(Self { session: Session::new(login)?, settings: settings.clone() })
    }

    /// Withdraws what is stale, and publishes what is wanted. Addresses go first, so that no PTR record leads to a
    /// name that the project cannot have.
    pub async fn converge(&self, name: &DnsName, cloud: &Snapshot) -> std::result::Result<(), Failure> {
        let project = &name.meta.project;
        // Without a project in the header, Designate would act for the login's own.
        if project.is_empty() || !project.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::Refused(format!("Designate cannot act for the project {project:?}")));
        }
        let (wanted, stale) = (self.sets(project, &name.wanted), self.sets(project, &name.stale));
        for set in stale.iter().filter(|set| !set.is_among(&wanted)) {
            self.withdraw(set, name).await?;
        }
        for (done, set) in wanted.iter().enumerate() {
            let outcome = self.publish(set, &stale, name, cloud).await;
            if matches!(outcome, Err(Failure::Refused(_))) {
                for unreplaced in stale.iter().filter(|set| set.is_among(&wanted[done..])) {
                    self.withdraw(unreplaced, name).await?;
                }
            }
            outcome?;
        }
        Ok(())
    }

    /// Whether the login may act for other projects. Returns the URL that answered.
    pub(crate) async fn check(&self) -> Result<String> {
        self.call(Some("baryon-doctor"), Method::GET, "zones?limit=1", Value::Null).await?;
        self.url().await
    }

    async fn publish(
        &self,
        set: &RecordSet,
        stale: &[RecordSet],
        name: &DnsName,
        cloud: &Snapshot,
    ) -> std::result::Result<(), Failure> {
        let RecordSet { project, kind, records, .. } = set;
        let zone = match (self.find_zone(set).await?, project) {
            (Some(zone), _) => zone,
            (None, None) => self.create_reverse_zone(set, name).await?,
            (None, Some(project)) => {
                return Err(Failure::Refused(format!("the project {project} has no zone {}", set.zone)));
            }
        };
        let mut path = format!("zones/{zone}/recordsets");
        let mut body = json!({"records": records, "description": format!("{MARK}{}", name.id.owner())});
        let method = match self.find_set(zone, set).await? {
            None => {
                (body["name"], body["type"]) = (json!(set.name), json!(kind));
                Method::POST
            }
            Some(found) => {
                let is_free = found.holder().is_some_and(|holder| self.has_let_go(cloud, holder, set));
                if !is_free && found.records == *records {
                    return Ok(());
                }
                if !is_free && !found.is_of(name, stale) {
                    return Err(Failure::Refused(format!("{} has another {kind} record set", set.name)));
                }
                path = format!("{path}/{}", found.id);
                Method::PUT
            }
        };
        match self.call(project.as_deref(), method, &path, body).await {
            Err(error) if is_refusal(&error) => Err(Failure::Refused(error.to_string())),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// A name or an address can pass to another port before Designate has heard that the first one lost it.
    fn has_let_go(&self, cloud: &Snapshot, holder: DnsNameId, set: &RecordSet) -> bool {
        cloud.dns_names.get(holder).is_some_and(|it| !set.is_among(&self.sets(&it.meta.project, &it.wanted)))
    }

    async fn withdraw(&self, set: &RecordSet, name: &DnsName) -> Result<()> {
        let Some(zone) = self.find_zone(set).await? else { return Ok(()) };
        let found = self.find_set(zone, set).await?;
        let Some(own) = found.filter(|it| it.is_of(name, std::slice::from_ref(set))) else { return Ok(()) };
        let path = format!("zones/{zone}/recordsets/{}", own.id);
        match self.call(set.project.as_deref(), Method::DELETE, &path, Value::Null).await {
            Err(error) if is_refusal(&error) => {
                tracing::warn!("{} is left in Designate: {error}", set.name);
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    async fn create_reverse_zone(
        &self,
        set: &RecordSet,
        name: &DnsName,
    ) -> std::result::Result<Uuid, Failure> {
        let domain = name.wanted.as_ref().map_or("", |it| it.zone.trim_end_matches('.'));
        let email = self.settings.ptr_zone_email.as_deref().map_or(format!("admin@{domain}"), String::from);
        let body = json!({"name": set.zone, "email": email, "description": "Made by Baryon for PTR records"});
        let reason = match self.call(None, Method::POST, "zones", body).await {
            Ok(_) => format!("the new zone {} has gone", set.zone),
            // The zone is another project's, or an earlier request has only now made it.
            Err(error) if is_refusal(&error) || error.status() == Some(409) => error.to_string(),
            Err(error) => return Err(error.into()),
        };
        self.find_zone(set).await?.ok_or(Failure::Refused(reason))
    }

    /// Among the project's own zones, and those that are shared with it.
    async fn find_zone(&self, set: &RecordSet) -> Result<Option<Uuid>> {
        Ok(self.find(set, "zones?", "zones", &set.zone).await?.map(|zone| zone.id))
    }

    async fn find_set(&self, zone: Uuid, set: &RecordSet) -> Result<Option<Listed>> {
        self.find(set, &format!("zones/{zone}/recordsets?type={}&", set.kind), "recordsets", &set.name).await
    }

    async fn find(&self, set: &RecordSet, query: &str, key: &str, name: &str) -> Result<Option<Listed>> {
        let path = format!("{query}name={}", String::from_iter(byte_serialize(name.as_bytes())));
        let body = self.call(set.project.as_deref(), Method::GET, &path, Value::Null).await?;
        let listed = Vec::<Listed>::deserialize(&body[key])
            .map_err(|cause| Error::Garbled { url: "Designate".into(), cause: cause.to_string() })?;
        // A filter has wildcards, and a keyword can bring one into a zone's name.
        Ok(listed.into_iter().find(|it| it.name.eq_ignore_ascii_case(name)))
    }

    async fn call(&self, project: Option<&str>, method: Method, path: &str, body: Value) -> Result<Value> {
        let url = format!("{}/{path}", self.url().await?);
        let request = |http: &Client| {
            let request = http.request(method.clone(), &url).header("accept", "application/json");
            project.iter().fold(request, |request, &id| request.header("x-auth-sudo-project-id", id))
        };
        self.session.call(request, body).await
    }

    /// `[designate] url` usually has the version, and the catalog does not.
    async fn url(&self) -> Result<String> {
        Ok(format!("{}/v2", self.session.endpoint("dns").await?.trim_end_matches("/v2")))
    }

    /// Of each name its A and AAAA sets, and then its PTR sets.
    fn sets<'a>(&self, project: &str, names: impl IntoIterator<Item = &'a DnsRecords>) -> Vec<RecordSet> {
        let mut sets = Vec::new();
        for DnsRecords { name, zone, ips, reversed, .. } in names {
            for (kind, is_ipv4) in [("A", true), ("AAAA", false)] {
                let records =
                    ips.iter().filter(|ip| ip.is_ipv4() == is_ipv4).map(IpAddr::to_string).collect();
                let (zone, name) = (zone.to_string(), name.to_string());
                sets.push(RecordSet { project: Some(project.into()), zone, name, kind, records });
            }
            for &ip in reversed.iter().filter(|_| self.settings.allow_reverse_dns_lookup) {
                let prefix_size = match ip {
                    IpAddr::V4(_) => self.settings.ipv4_ptr_zone_prefix_size,
                    IpAddr::V6(_) => self.settings.ipv6_ptr_zone_prefix_size,
                };
                let (zone, records) = (reverse_name(ip, prefix_size), [name.to_string()].into());
                sets.push(RecordSet {
                    project: None,
                    zone,
                    name: reverse_name(ip, 128),
                    kind: "PTR",
                    records,
                });
            }
        }
        sets.retain(|set| !set.records.is_empty());
        sets
    }
}

impl RecordSet {
    /// Whatever its records.
    fn is_among(&self, sets: &[Self]) -> bool {
        sets.iter().any(|it| (&it.zone, &it.name, it.kind) == (&self.zone, &self.name, self.kind))
    }
}

impl Listed {
    /// One that Neutron made has no description, and is known by the records that the name has had.
    fn is_of(&self, name: &DnsName, had: &[RecordSet]) -> bool {
        let is_neutrons = self.description.is_none() && had.iter().any(|set| set.records == self.records);
        self.holder() == Some(name.id) || name.is_inherited && is_neutrons
    }

    /// For whom Baryon has made it.
    fn holder(&self) -> Option<DnsNameId> {
        self.description.as_ref()?.strip_prefix(MARK)?.parse().ok().map(DnsNameId::of)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Of a write: it is invalid, forbidden or over quota. After 404 or 409 another look finds what has changed.
fn is_refusal(error: &Error) -> bool {
    matches!(error.status(), Some(400 | 403 | 413))
}

/// The name in `in-addr.arpa.` or `ip6.arpa.` of an address's first `bits`.
fn reverse_name(ip: IpAddr, bits: usize) -> String {
    match ip {
        IpAddr::V4(ip) => format!("{}.in-addr.arpa.", ip.octets().iter().take(bits / 8).rev().join(".")),
        IpAddr::V6(ip) => {
            format!("{}.ip6.arpa.", format!("{:032x}", ip.to_bits())[..bits / 4].chars().rev().join("."))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::reverse_name;

    #[test]
    fn a_reverse_zone_is_named_after_its_prefix() {
        for (ip, bits, name) in [
            ("203.0.113.7", 128, "7.113.0.203.in-addr.arpa."),
            ("203.0.113.7", 24, "113.0.203.in-addr.arpa."),
            ("203.0.113.7", 8, "203.in-addr.arpa."),
            ("2001:db8::1", 36, "0.8.b.d.0.1.0.0.2.ip6.arpa."),
        ] {
            assert_eq!(reverse_name(ip.parse().unwrap(), bits), name);
        }
    }
}
