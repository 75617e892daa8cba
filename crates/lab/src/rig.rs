//! The real OpenStack services that the scripts in `rig/` install and start.

use std::env;
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::require::met;
use crate::{Api, Resource, rig_home};

/// The Python that has `keystone`, `neutron` or the `clients`. Without it the test is skipped, or fails in CI.
#[track_caller]
pub fn python(part: &str) -> Option<PathBuf> {
    let python = rig_home().unwrap_or_default().join(part).join("bin/python");
    met(python.exists().then_some(()).ok_or(format!("rig/install {part} has not been run"))).then_some(python)
}

/// The rig's Keystone. Its users are `admin` and `demo`, each with a project of that name, and `nova` and
/// `neutron` in the project `service`.
pub struct Keystone {
    pub port: u16,
    pub password: String,
    pub api: Api,
}

impl Keystone {
    /// If it is not running, the test is skipped, or fails in CI.
    #[track_caller]
    pub fn find() -> Option<Self> {
        let port = env::var("RIG_PORT_BASE").map_or(15000, |port| port.parse().expect("a port"));
        let password = env::var("RIG_PASSWORD").unwrap_or("rig-password".into());
        let is_up = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).map(drop);
        let api = Api::new(&format!("http://127.0.0.1:{port}"));
        let is_met = met(is_up.map_err(|_| "rig/keystone start has not been run".into()));
        is_met.then_some(Self { port, password, api })
    }

    /// An INI section, such as `keystone_authtoken` or `nova`, that logs in as `neutron`.
    pub fn section(&self, name: &str) -> String {
        let Self { port, password, .. } = self;
        format!(
            "[{name}]\nauth_url = http://127.0.0.1:{port}/v3\n\
             username = neutron\npassword = {password}\nproject_name = service\n"
        )
    }

    /// A new token of a user, scoped to their project.
    pub fn token(&self, user: &str) -> String {
        let project = if matches!(user, "nova" | "neutron") { "service" } else { user };
        let user = json!({"name": user, "domain": {"id": "default"}, "password": self.password});
        self.issue(json!({
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": project, "domain": {"id": "default"}}},
        }))
    }

    /// A new application credential of a user, with its `id` and `secret`.
    pub fn application_credential(&self, user: &str, mut attributes: Value) -> Value {
        let token = self.token(user);
        let user = Resource(self.describe(&token)["user"].take());
        let path = format!("/v3/users/{}/application_credentials", user.id());
        attributes["name"] = format!("test-{}", fastrand::u64(..)).into();
        let api = self.api.with_header("x-auth-token", &token);
        api.post(&path, json!({"application_credential": attributes})).expect(201)["application_credential"]
            .take()
    }

    pub fn token_of(&self, credential: &Value) -> String {
        let secret = json!({"id": credential["id"], "secret": credential["secret"]});
        self.issue(
            json!({"identity": {"methods": ["application_credential"], "application_credential": secret}}),
        )
    }

    /// A token's `user`, `project`, `roles` and so on.
    pub fn describe(&self, token: &str) -> Value {
        self.about(token).get("/v3/auth/tokens?nocatalog=1").expect(200)["token"].take()
    }

    pub fn revoke(&self, token: &str) {
        self.about(token).call("DELETE", "/v3/auth/tokens", Value::Null).expect(204);
    }

    fn about(&self, token: &str) -> Api {
        self.api.with_header("x-auth-token", token).with_header("x-subject-token", token)
    }

    fn issue(&self, auth: Value) -> String {
        let reply = self.api.post("/v3/auth/tokens?nocatalog=1", json!({"auth": auth}));
        let token = reply.headers.get("x-subject-token").and_then(|token| token.to_str().ok());
        token.unwrap_or_else(|| panic!("Keystone answered: {}", reply.body)).into()
    }
}
