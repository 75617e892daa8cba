//! The clients against the real Keystone, with a stand-in before it to count calls and to cause trouble.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use baryon_config::{AuthType, Interface, Login, ServerSettings, Sources};
use baryon_lab::rig::Keystone;
use baryon_lab::{Asked, FakeServer, Reply};
use baryon_model::{PortId, Uuid};
use baryon_openstack::keystone::{Identity, Refusal, Validator};
use baryon_openstack::nova::{Event, EventStatus, Notifier, Outcome};
use baryon_openstack::{Cloud, Session};
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use tokio::runtime::Runtime;

struct Fixture {
    keystone: Keystone,
    relay: FakeServer,
    settings: ServerSettings,
    runtime: Runtime,
}

impl Fixture {
    fn new() -> Option<Self> {
        Self::with(|_, reply| Some(reply))
    }

    /// `tamper` may change or withhold each of Keystone's answers.
    fn with(tamper: impl Fn(&Asked, Reply) -> Option<Reply> + Send + Sync + 'static) -> Option<Self> {
        let keystone = Keystone::find()?;
        let real = keystone.api.clone();
        let relay = FakeServer::start(move |asked| tamper(asked, pass_on(asked, &real)));
        let file = tempfile::NamedTempFile::new().unwrap();
        let ini =
            format!("{}auth_url = {}\ntimeout = 120", keystone.section("keystone_authtoken"), relay.url());
        fs::write(&file, ini).unwrap();
        let (settings, _) =
            ServerSettings::load(&Sources { files: vec![file.path().into()], dirs: vec![] }).unwrap();
        Some(Self { keystone, relay, settings, runtime: Runtime::new().unwrap() })
    }

    fn validator(&self) -> Validator {
        Validator::new(&self.settings.keystone_login, &self.settings.tokens).unwrap()
    }

    fn validate(
        &self,
        validator: &Validator,
        token: &str,
        service: Option<&str>,
    ) -> Result<Arc<Identity>, Refusal> {
        self.runtime.block_on(validator.validate(token, service, "GET", "/v2.0/ports"))
    }

    /// Logins are `POST`, and validations `GET`.
    fn calls(&self, method: &str) -> usize {
        self.relay.asked().iter().filter(|asked| asked.method == method).count()
    }
}

fn is_rejected(outcome: Result<Arc<Identity>, Refusal>) -> bool {
    matches!(outcome, Err(Refusal::Rejected(_)))
}

#[test]
fn many_requests_with_one_token_cost_one_call() {
    let Some(fixture) = Fixture::new() else { return };
    let (validator, token) = (fixture.validator(), fixture.keystone.token("demo"));
    let all =
        fixture.runtime.block_on(join_all((0..50).map(|_| validator.validate(&token, None, "GET", "/"))));
    assert!(all.iter().all(Result::is_ok), "{all:?}");
    let identity = fixture.validate(&validator, &token, None).unwrap();
    let baryon_policy::Credentials { user_name, project_name, user_domain_id, .. } = &identity.credentials;
    assert_eq!([user_name, project_name, user_domain_id], ["demo", "demo", "default"]);
    assert!(
        identity.credentials.roles.contains(&"reader".into()) && identity.credentials.domain_id.is_empty()
    );
    assert_eq!((fixture.calls("POST"), fixture.calls("GET")), (1, 1));
}

#[test]
fn forged_and_revoked_tokens_are_rejected() {
    let Some(mut fixture) = Fixture::new() else { return };
    fixture.settings.tokens.token_cache_time = Duration::ZERO;
    let (validator, token) = (fixture.validator(), fixture.keystone.token("demo"));
    assert!(fixture.validate(&validator, &token, None).is_ok());
    fixture.keystone.revoke(&token);
    for token in [&token, "forged", "", "a\r\nx-auth-token: b", &"a".repeat(100_000)] {
        assert!(is_rejected(fixture.validate(&validator, token, None)), "{token:.40}");
    }
}

#[test]
fn a_cached_token_ends_at_its_expiry() {
    let Some(fixture) = Fixture::with(|asked, mut reply| {
        static EXPIRY: std::sync::OnceLock<Timestamp> = std::sync::OnceLock::new();
        if asked.method == "GET" && reply.body["token"]["user"]["name"] == "demo" {
            reply.body["token"]["expires_at"] =
                json!(EXPIRY.get_or_init(|| Timestamp::now() + Duration::from_secs(3)));
        }
        Some(reply)
    }) else {
        return;
    };
    let (validator, token) = (fixture.validator(), fixture.keystone.token("demo"));
    let expiry = fixture.validate(&validator, &token, None).unwrap().expires_at;
    baryon_lab::eventually("the token expires", || Timestamp::now() > expiry);
    assert!(is_rejected(fixture.validate(&validator, &token, None)));
    assert!(fixture.validate(&validator, &token, Some(&fixture.keystone.token("nova"))).is_ok());
}

#[test]
fn our_own_token_is_renewed_when_refused() {
    let Some(fixture) = Fixture::new() else { return };
    let validator = fixture.validator();
    fixture.validate(&validator, &fixture.keystone.token("demo"), None).unwrap();
    fixture.keystone.revoke(&fixture.relay.asked()[1].headers["x-auth-token"]);
    fixture.validate(&validator, &fixture.keystone.token("demo"), None).unwrap();
    assert_eq!(fixture.calls("POST"), 2);
}

#[test]
fn our_own_token_is_renewed_before_it_expires() {
    let Some(fixture) = Fixture::with(|asked, mut reply| {
        if asked.method == "POST" {
            reply.body["token"]["expires_at"] = reply.body["token"]["issued_at"].clone();
        }
        Some(reply)
    }) else {
        return;
    };
    let validator = fixture.validator();
    for _ in 0..2 {
        fixture.validate(&validator, &fixture.keystone.token("demo"), None).unwrap();
    }
    assert_eq!((fixture.calls("POST"), fixture.calls("GET")), (2, 2));
}

#[test]
fn an_outage_is_not_the_callers_fault_and_is_not_remembered() {
    static DOWN: AtomicBool = AtomicBool::new(true);
    let Some(mut fixture) = Fixture::with(|_, reply| (!DOWN.load(SeqCst)).then_some(reply)) else { return };
    let (validator, token) = (fixture.validator(), fixture.keystone.token("demo"));
    assert!(matches!(fixture.validate(&validator, &token, None), Err(Refusal::Unavailable(_))));
    DOWN.store(false, SeqCst);
    assert!(fixture.validate(&validator, &token, None).is_ok());

    fixture.settings.keystone_login.password = Some("wrong".into());
    assert!(matches!(fixture.validate(&fixture.validator(), &token, None), Err(Refusal::Unavailable(_))));
}

#[test]
fn only_a_real_service_lifts_access_rules() {
    let Some(mut fixture) = Fixture::new() else { return };
    let keystone = &fixture.keystone;
    let rules =
        json!({"access_rules": [{"service": "network", "method": "GET", "path": "/v2.0/networks/*"}]});
    let limited = keystone.token_of(&keystone.application_credential("demo", rules));
    let (member, nova) = (keystone.token("demo"), keystone.token("nova"));
    let validator = fixture.validator();

    assert!(fixture.runtime.block_on(validator.validate(&limited, None, "GET", "/v2.0/networks/1")).is_ok());
    assert!(is_rejected(fixture.validate(&validator, &limited, None)));
    assert!(is_rejected(fixture.validate(&validator, &limited, Some(&member))));
    let vouched = fixture.validate(&validator, &limited, Some(&nova)).unwrap();
    assert!(vouched.credentials.service.as_ref().unwrap().roles.contains(&"service".into()));

    assert!(fixture.validate(&validator, &member, Some(&member)).unwrap().credentials.service.is_none());
    fixture.settings.tokens.service_token_roles_required = true;
    assert!(is_rejected(fixture.validate(&fixture.validator(), &member, Some(&member))));
}

#[test]
fn an_application_credential_logs_in_and_reads_the_catalog() {
    let Some(fixture) = Fixture::new() else { return };
    let credential = fixture.keystone.application_credential("demo", json!({}));
    let session = Session::new(&Login {
        auth_type: AuthType::ApplicationCredential,
        auth_url: fixture.settings.keystone_login.auth_url.clone(),
        application_credential_id: credential["id"].as_str().map(Into::into),
        application_credential_secret: credential["secret"].as_str().map(Into::into),
        interface: Some(Interface::Internal),
        region_name: Some("RegionOne".into()),
        ..Login::default()
    })
    .unwrap();
    let endpoint = |service| fixture.runtime.block_on(session.endpoint(service));
    assert_eq!(endpoint("identity").unwrap(), format!("http://127.0.0.1:{}/v3", fixture.keystone.port));
    assert!(
        endpoint("compute")
            .unwrap_err()
            .to_string()
            .contains("no internal endpoint for compute in RegionOne")
    );
}

fn without_keystone(service: &FakeServer) -> Login {
    Login { auth_type: AuthType::None, endpoint_override: service.url().parse().ok(), ..Login::default() }
}

#[tokio::test]
async fn an_event_is_retried_only_if_nova_may_still_want_it() {
    use Outcome::{Failed, Settled, Unavailable};
    let (name, status) = (baryon_model::NovaEventName::Plugged, EventStatus::Completed);
    let event = Event { name, server_uuid: Uuid::nil(), port: PortId(Uuid::max()), status };
    let receipts = |first: u16, second: u16| json!({"events": [{"code": first}, {"code": second}]});
    for (status, body, expected) in [
        (200, receipts(200, 200), Settled),
        (207, receipts(404, 200), Settled),
        (207, receipts(200, 422), Settled),
        (404, json!({"itemNotFound": {"message": "No instances found for any event"}}), Settled),
        (404, json!("a proxy's page"), Unavailable),
        (403, json!({"forbidden": {"message": "policy"}}), Unavailable),
        (500, json!({}), Failed),
        (503, json!({}), Unavailable),
        (200, json!({"events": []}), Unavailable),
    ] {
        let nova = FakeServer::start(move |_| Some(Reply::new(status, body.clone())));
        assert_eq!(
            Notifier::new(&without_keystone(&nova)).unwrap().send(&[event; 2]).await,
            expected,
            "{status}"
        );
        let asked = &nova.asked()[0];
        assert_eq!(asked.path, "/v2.1/os-server-external-events");
        let sent =
            json!({"name": name, "server_uuid": Uuid::nil(), "tag": Uuid::max(), "status": "completed"});
        assert_eq!(asked.body["events"][1], sent);
    }
}

#[tokio::test]
async fn a_command_reports_the_services_own_words() {
    let fault = json!({"NeutronError": {"type": "PortNotFound", "message": "Port x could not be found."}});
    let service = FakeServer::start(move |_| Some(Reply::new(404, fault.clone())));
    let error = Cloud::new(&without_keystone(&service)).unwrap().get("/v2.0/ports/x").await.unwrap_err();
    assert!(
        error.to_string().ends_with("/v2.0/ports/x answered 404 Not Found: Port x could not be found."),
        "{error}"
    );
}

/// Passes a request on to the real service.
fn pass_on(asked: &Asked, service: &baryon_lab::Api) -> Reply {
    let is_own = |name: &str| !matches!(name, "host" | "content-length" | "content-type");
    let headers = asked.headers.iter().filter(|(name, _)| is_own(name));
    let api = headers.fold(service.clone(), |api, (name, value)| api.with_header(name, value));
    api.call(&asked.method, &asked.path, asked.body.clone())
}
