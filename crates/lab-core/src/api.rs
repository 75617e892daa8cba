//! A client of the Networking API.

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use crate::{Reply, Resource, WAIT_TIMEOUT, wait_for};

/// A path is relative to `/v2.0/` unless it starts with a slash.
#[derive(Clone)]
pub struct Api {
    client: Client,
    url: String,
    headers: HeaderMap,
}

impl Api {
    /// A client whose connections all start in the calling thread's network namespace.
    pub fn new(url: &str) -> Self {
        Self::with_client(url, http_client().timeout(WAIT_TIMEOUT).build().expect("an HTTP client"))
    }

    pub fn with_client(url: &str, client: Client) -> Self {
        Self { client, url: url.into(), headers: HeaderMap::new() }
    }

    /// The same client, sending one more header.
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.insert(HeaderName::try_from(name).expect("a name"), value.parse().expect("a value"));
        api
    }

    /// Acts for a project with these roles, such as `member,reader`. Only `noauth` believes it.
    pub fn acting_as(&self, project: &str, roles: &str) -> Self {
        self.with_header("x-auth-token", &format!("user-of-{project}:{project}"))
            .with_header("x-roles", roles)
    }

    pub fn member_of(&self, project: &str) -> Self {
        self.acting_as(project, "member,reader")
    }

    /// A request to finish by hand: for odd bodies, and for a server that may be gone.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let prefix = if path.starts_with('/') { "" } else { "/v2.0/" };
        let url = format!("{}{prefix}{path}", self.url);
        self.client.request(method.parse().expect("a method"), url).headers(self.headers.clone())
    }

    /// Sends `body` as it is, unless it is null, and accepts any status.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        let request = self.request(method, path);
        let request = if body.is_null() { request } else { request.json(&body) };
        Reply::to(request).unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, Value::Null)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.call("POST", path, body)
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.call("PUT", path, body)
    }

    /// Adds the envelope, and expects success: `create("networks", json!({"name": "web"}))`.
    #[track_caller]
    pub fn create(&self, collection: &str, attributes: Value) -> Resource {
        let name = singular(collection);
        Resource(self.post(collection, json!({&name: attributes})).expect(201)[name].take())
    }

    #[track_caller]
    pub fn show(&self, collection: &str, id: &str) -> Resource {
        Resource(self.get(&format!("{collection}/{id}")).expect(200)[singular(collection)].take())
    }

    /// `list("ports?device_id=...")`.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Resource> {
        let body = self.get(path).expect(200);
        let mut members = body.as_object().into_iter().flatten();
        let items =
            members.find(|(name, _)| !name.ends_with("_links")).and_then(|(_, items)| items.as_array());
        items.unwrap_or_else(|| panic!("{path} is no list: {body}")).iter().cloned().map(Resource).collect()
    }

    #[track_caller]
    pub fn update(&self, collection: &str, id: &str, attributes: Value) -> Resource {
        let name = singular(collection);
        Resource(self.put(&format!("{collection}/{id}"), json!({&name: attributes})).expect(200)[name].take())
    }

    #[track_caller]
    pub fn delete(&self, collection: &str, id: &str) {
        self.call("DELETE", &format!("{collection}/{id}"), Value::Null).expect(204);
    }

    #[track_caller]
    pub fn network(&self, name: &str) -> Resource {
        self.create("networks", json!({"name": name}))
    }

    #[track_caller]
    pub fn subnet(&self, network: &Resource, cidr: &str) -> Resource {
        self.subnet_with(network, cidr, json!({}))
    }

    /// Addresses are given out at random, so a /24 keeps those from 5 to 109 and from 200 up for callers to choose.
    #[track_caller]
    pub fn subnet_with(&self, network: &Resource, cidr: &str, more: Value) -> Resource {
        let version = if cidr.contains(':') { 6 } else { 4 };
        let mut subnet = json!({"network_id": network.id(), "cidr": cidr, "ip_version": version});
        if let Some(start) = cidr.strip_suffix(".0/24") {
            let pool =
                |first, last| json!({"start": format!("{start}.{first}"), "end": format!("{start}.{last}")});
            subnet["allocation_pools"] = json!([pool(2, 4), pool(110, 199)]);
        }
        self.create("subnets", merged(subnet, more))
    }

    #[track_caller]
    pub fn port(&self, network: &Resource) -> Resource {
        self.port_with(network, json!({}))
    }

    #[track_caller]
    pub fn port_with(&self, network: &Resource, more: Value) -> Resource {
        self.create("ports", merged(json!({"network_id": network.id()}), more))
    }

    /// A router with an interface on each of these subnets.
    #[track_caller]
    pub fn router(&self, name: &str, subnets: &[&Resource]) -> Resource {
        let router = self.create("routers", json!({"name": name}));
        for subnet in subnets {
            self.add_interface(&router, subnet);
        }
        router
    }

    #[track_caller]
    pub fn add_interface(&self, router: &Resource, subnet: &Resource) {
        let path = format!("routers/{}/add_router_interface", router.id());
        self.put(&path, json!({"subnet_id": subnet.id()})).expect(200);
    }

    #[track_caller]
    pub fn group(&self, name: &str) -> Resource {
        self.create("security-groups", json!({"name": name}))
    }

    /// An ingress rule, unless `more` says otherwise.
    #[track_caller]
    pub fn rule(&self, group: &Resource, more: Value) -> Resource {
        let rule = json!({"security_group_id": group.id(), "direction": "ingress"});
        self.create("security-group-rules", merged(rule, more))
    }

    /// A token for an `agent` or a `driver`.
    #[track_caller]
    pub fn token(&self, role: &str, name: &str) -> String {
        self.create("baryon/credentials", json!({"role": role, "name": name})).text("token").into()
    }

    #[track_caller]
    pub fn await_status(&self, collection: &str, id: &str, status: &str) -> Resource {
        wait_for(&format!("{collection}/{id} is {status}"), || {
            Some(self.show(collection, id)).filter(|resource| resource["status"] == status)
        })
    }

    #[track_caller]
    pub fn await_active(&self, port: &Resource) -> Resource {
        self.await_status("ports", port.id(), "ACTIVE")
    }
}

/// The envelope of one member of a collection: `rbac_policy` for `rbac-policies`.
fn singular(collection: &str) -> String {
    let plural = collection.rsplit('/').next().unwrap_or(collection).replace('-', "_");
    match plural.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => plural.strip_suffix('s').unwrap_or(&plural).into(),
    }
}

pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    for (name, value) in more.as_object().expect("a JSON object") {
        object[name] = value.clone();
    }
    object
}

/// A client that uses no proxy, and trusts no authority.
pub fn http_client() -> reqwest::blocking::ClientBuilder {
    #[allow(deprecated, reason = "it only lacks post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([])
}
