//! The server behind the real Keystone.

use baryon_lab::rig::Keystone;
use baryon_lab::{Api, Server};
use serde_json::json;

use super::{assert_refused, serve};

fn behind(keystone: &Keystone, more: &str) -> Server {
    serve(&format!("[DEFAULT]\nauth_strategy = keystone\n{}{more}", keystone.section("keystone_authtoken")))
}

fn holding(server: &Server, token: &str) -> Api {
    server.api.with_header("x-auth-token", token)
}

#[test]
fn the_token_alone_says_who_the_caller_is() {
    let Some(keystone) = Keystone::find() else { return };
    let server = behind(&keystone, "token_cache_time = -1");
    let (admin, token) = (holding(&server, &keystone.token("admin")), keystone.token("demo"));
    let secret = admin.network("secret");
    let demo = holding(&server, &token)
        .with_header("x-roles", "admin")
        .with_header("x-project-id", secret.text("project_id"));
    assert_eq!(demo.network("own")["project_id"], keystone.describe(&token)["project"]["id"]);
    assert_eq!((demo.list("networks").len(), admin.list("networks").len()), (1, 2));

    keystone.revoke(&token);
    let refusal = demo.get("networks");
    assert!(refusal.headers["www-authenticate"].to_str().unwrap().contains(&keystone.port.to_string()));
    assert_refused(refusal, 401, "HTTPUnauthorized", "not valid");
}

#[test]
fn an_application_credential_keeps_to_its_access_rules() {
    let Some(keystone) = Keystone::find() else { return };
    let server = behind(&keystone, "");
    let rules = json!({"access_rules": [{"service": "network", "method": "GET", "path": "/v2.0/networks"}]});
    let limited = holding(&server, &keystone.token_of(&keystone.application_credential("demo", rules)));
    limited.get("networks").expect(200);
    assert_refused(limited.get("ports"), 401, "HTTPUnauthorized", "access rules");
    assert_refused(limited.post("networks", json!({"network": {}})), 401, "HTTPUnauthorized", "access rules");
}

#[test]
fn with_keystone_away_nobody_gets_in() {
    let Some(keystone) = Keystone::find() else { return };
    let stopped = serve("");
    stopped.kill();
    let server = behind(&keystone, &format!("auth_url = {}/v3", stopped.url()));
    assert_refused(
        holding(&server, &keystone.token("admin")).get("networks"),
        503,
        "ServiceUnavailable",
        "Keystone",
    );
}
