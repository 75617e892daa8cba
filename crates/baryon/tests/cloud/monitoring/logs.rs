//! What the logs say, and what they never do.

use std::fs;

use baryon_lab::rig::Keystone;
use baryon_lab::{Cloud, FakeAgent, FakeServer, Reply, Server, eventually, require_lab};
use baryon_model::Uuid;
use serde_json::{Value, json};

use crate::BARYON;

const ID: &str = "x-openstack-request-id";
const GLOBAL_ID: &str = "req-3dccb8c4-08fe-4706-a91d-e843b8fe9ed2";
const EVERYTHING_AS_JSON: &str = "[DEFAULT]\nuse_json = true\ndebug = true";

/// Every line must be JSON.
fn lines(log: &str) -> Vec<Value> {
    let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

fn lines_about(server: &Server, reply: &Reply) -> Vec<Value> {
    let id = reply.headers[ID].to_str().unwrap();
    lines(&server.log()).into_iter().filter(|line| line["context"]["request_id"] == id).collect()
}

#[track_caller]
fn assert_keeps(log: &str, secrets: &[&str]) {
    for secret in secrets {
        assert!(!secret.is_empty());
        assert_eq!(log.lines().find(|line| line.contains(secret)), None, "{secret} is in the log");
    }
}

#[test]
fn a_change_that_nova_asked_for_is_logged_under_both_ids() {
    let server = Server::builder(BARYON).config("[DEFAULT]\nuse_json = true").start();
    let nova = server.api.member_of("web").with_header(ID, GLOBAL_ID);
    let reply = nova.post("networks?fields=id", json!({"network": {}}));
    let [line] = &lines_about(&server, &reply)[..] else { panic!("{}", server.log()) };
    let (id, context) = (reply.headers[ID].to_str().unwrap(), &line["context"]);
    assert_ne!(id, GLOBAL_ID);
    assert_eq!(
        *context,
        json!({"request_id": id, "global_request_id": GLOBAL_ID, "user": "user-of-web", "project_id": "web"})
    );
    assert_eq!(
        json!([line["levelname"], line["message"], line["extra"]["status"]]),
        json!(["INFO", "POST /v2.0/networks", 201])
    );

    let refused = server.api.with_header(ID, "req-\" forged").post("networks", json!({}));
    let line = &lines_about(&server, &refused)[0];
    assert_eq!(
        json!([line["context"]["global_request_id"], line["extra"]["error"]]),
        json!([null, "HTTPBadRequest"])
    );
    for routine in [nova.get("networks"), server.api.post("networks", json!({"network": {}}))] {
        assert!(lines_about(&server, &routine).is_empty());
    }
}

#[test]
fn with_debug_a_line_of_text_names_every_request() {
    let server = Server::builder(BARYON).config("[DEFAULT]\ndebug = true").start();
    let reply = server.api.with_header(ID, GLOBAL_ID).get("ports");
    let id = reply.headers[ID].to_str().unwrap();
    assert!(server.log().contains(&format!("[{GLOBAL_ID} {id} admin admin] GET /v2.0/ports status=200")));
}

#[test]
fn no_secret_of_keystone_or_nova_reaches_the_log() {
    let Some(keystone) = Keystone::find() else { return };
    let nova = FakeServer::start(|_| Some(Reply::new(500, json!({}))));
    let server = Server::builder(BARYON)
        .config(&format!("{EVERYTHING_AS_JSON}\nauth_strategy = keystone\ntransport_url = rabbit://a:of-the-queue@mq"))
        .config("[designate]\nurl = http://a:of-designate@dns\n[nova]\npasword = mistyped\npassword no-equals-sign==")
        .config(&(keystone.section("keystone_authtoken") + &keystone.section("nova")))
        .config(&format!("endpoint_override = {}", nova.url()))
        .start();
    let (token, service_token) = (keystone.token("admin"), keystone.token("nova"));
    let admin = server.api.with_header("x-auth-token", &token).with_header("x-service-token", &service_token);
    server.api.with_header("x-auth-token", "not-a-token").get("networks").expect(401);
    admin.get("networks?password=in-a-query").expect(400);
    admin.post("ports", json!({"port": {"network_id": "in-a-body"}})).expect(400);
    let agent = FakeAgent::register(&admin, "host1", [192, 0, 2, 1].into());
    let guest =
        json!({"device_owner": "compute:nova", "device_id": Uuid::new_v4(), "binding:host_id": "host1"});
    agent.report_wired(&admin.port_with(&admin.network("net"), guest));
    eventually("Nova's failure is logged", || server.log().contains("cannot notify Nova"));

    let (log, own_token) = (server.log(), nova.asked()[0].headers["x-auth-token"].clone());
    assert!(lines(&log).iter().any(|line| line["extra"]["status"] == 401));
    assert_keeps(&log, &[&keystone.password, &token, &service_token, &own_token, "not-a-token"]);
    assert_keeps(
        &log,
        &["of-the-queue", "of-designate", "mistyped", "no-equals-sign", "in-a-query", "in-a-body"],
    );
}

#[test]
fn the_generated_password_stays_out_of_the_log() {
    let server =
        Server::builder(BARYON).config(&format!("{EVERYTHING_AS_JSON}\nauth_strategy = http_basic")).start();
    let password = fs::read_to_string(server.state_path().join("admin-password")).unwrap();
    for (password, status) in [(password.trim(), 200), ("a-wrong-one", 401)] {
        let request = server.api.request("GET", "networks").basic_auth("admin", Some(password));
        let sent = request.try_clone().unwrap().build().unwrap();
        assert_eq!(lines_about(&server, &Reply::to(request).unwrap())[0]["extra"]["status"], status);
        let encoded = sent.headers()["authorization"].to_str().unwrap().trim_start_matches("Basic ");
        assert_keeps(&server.log(), &[password, encoded]);
    }
}

#[test]
fn an_agent_and_its_elector_log_json_and_no_secret() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).server_config(EVERYTHING_AS_JSON).agent_config(EVERYTHING_AS_JSON);
    let cloud = cloud.agent_config("metadata_proxy_shared_secret = shared-with-nova").start();
    let network = cloud.api.network("net");
    cloud.api.router("router", &[&cloud.api.subnet(&network, "10.0.0.0/24")]);
    cloud.boot(0, &network).await_ping("10.0.0.1");
    cloud.server.restart();

    for host in &cloud.hosts {
        eventually("the agent misses its server", || host.agent_log().contains("no plan from"));
        let config = fs::read_to_string(host.path_from_outside(host.agent_config())).unwrap();
        let token = config.lines().find_map(|line| line.strip_prefix("token = ")).unwrap();
        assert!(lines(&host.agent_log()).iter().any(|line| line["levelname"] == "WARNING"));
        assert_keeps(&(host.agent_log() + &cloud.server.log()), &[token, "shared-with-nova"]);
    }
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let server = Server::builder(BARYON).config("[DEFAULT]\ndebug = true").start();
    server.kill();
    let log = server.state_path().join("server.log");
    fs::remove_file(&log).and_then(|()| std::os::unix::fs::symlink("/dev/full", &log)).unwrap();
    server.start();
    // Reading that device would never end.
    fs::remove_file(&log).unwrap();
    let network = server.api.network("kept");
    assert_eq!(server.api.show("networks", network.id())["name"], "kept");
}
