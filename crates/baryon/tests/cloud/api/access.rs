//! Reaching the server: with no config, with passwords, over TLS and behind a proxy.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use baryon_lab::{Api, Machine, Reply, Server, eventually, output_of, require, require_lab};

use super::serve;
use crate::BARYON;

#[test]
fn with_no_config_it_is_safe_and_ready_for_the_real_client() {
    require_lab!();
    require!("openstack", "curl");
    let machine = Machine::new("fresh");
    machine.sh("mount -t tmpfs state /var/lib");
    let start = || {
        let server = machine.spawn("server", [BARYON, "serve"]);
        eventually("it listens", || server.log().contains("listening on 127.0.0.1:9696"));
        server
    };
    let client = |words: &str| {
        machine.sh(&format!(
            "OS_CLIENT_CONFIG_FILE=/var/lib/baryon/clouds.yaml openstack --os-cloud baryon {words}"
        ))
    };
    let first = start();
    assert_eq!(
        machine.sh("curl -s -o /dev/null -w '%{http_code}' http://127.0.0.1:9696/v2.0/networks"),
        "401"
    );
    client("network create kept");
    for file in ["admin-password", "baryon.db", "clouds.yaml"] {
        let metadata = fs::metadata(machine.path_from_outside(format!("/var/lib/baryon/{file}"))).unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600, "{file}");
    }
    drop(first);
    let _second = start();
    assert_eq!(client("network list -f value -c Name"), "kept\n");
}

#[test]
fn users_come_from_an_htpasswd_file() {
    let server = serve("");
    let file = server.state_path().join("users");
    fs::write(&file, format!("# operators\r\nada:{}\r\n", bcrypt::hash("pass:word", 4).unwrap())).unwrap();
    server.add_config(&format!(
        "[DEFAULT]\nauth_strategy = http_basic\nhttp_basic_auth_user_file = {}",
        file.display()
    ));
    server.restart();
    for (user, password, status) in
        [("ada", "x", 401), ("ada", "pass:word", 200), ("ada", "y", 401), ("bob", "pass:word", 401)]
    {
        let request = server.api.request("GET", "networks").basic_auth(user, Some(password));
        assert_eq!(Reply::to(request).unwrap().status, status, "{user} with {password}");
    }
}

#[test]
fn clients_and_agents_speak_tls() {
    require_lab!();
    require!("openssl");
    let machine = Machine::new("secure");
    let server = Server::builder(BARYON).on(&machine, [127, 0, 0, 1].into()).start();
    let token = server.api.token("agent", "secure");
    let directory = machine.directory().display().to_string();
    let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=baryon -keyout key.pem -out cert.pem \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    output_of(Command::new("openssl").args(certify.split_whitespace()).current_dir(server.state_path()));
    server.add_config(&format!(
        "[DEFAULT]\nuse_ssl = true\n[ssl]\ncert_file = {directory}/cert.pem\nkey_file = {directory}/key.pem"
    ));
    server.restart();
    assert!(server.api.request("GET", "/").send().is_err());

    let url = format!("https://{}", server.address());
    let config = format!(
        "[DEFAULT]\nhost = secure\nstate_path = {directory}\n\
         [baryon]\nserver_url = {url}\ntoken = {token}\nca_file = {directory}/cert.pem\n"
    );
    fs::write(server.state_path().join("agent.conf"), config).unwrap();
    let _agent =
        machine.spawn("agent", [BARYON, "agent", "--config-file", &format!("{directory}/agent.conf")]);
    let authority =
        reqwest::Certificate::from_pem(&fs::read(server.state_path().join("cert.pem")).unwrap()).unwrap();
    let client = || baryon_lab::http_client().tls_certs_only([authority]).build().unwrap();
    let api = Api::with_client(&url, machine.enter(client));
    assert_eq!(api.get("/").expect(200)["versions"][0]["links"][0]["href"], format!("{url}/v2.0/"));
    eventually("the agent has registered", || !api.list("agents?host=secure").is_empty());
}

#[test]
fn links_follow_a_trusted_proxy_and_the_prefix() {
    for (trusted, root) in [(true, "https://cloud.example/networking"), (false, "http://inner/networking")] {
        let server = serve(&format!(
            "[baryon]\npath_prefix = /networking\n[oslo_middleware]\nenable_proxy_headers_parsing = {trusted}"
        ));
        let headers =
            [("host", "inner"), ("x-forwarded-proto", "https"), ("x-forwarded-host", "cloud.example")];
        let api = headers.iter().fold(server.api.clone(), |api, (name, value)| api.with_header(name, value));
        assert_eq!(
            api.get("/networking/").expect(200)["versions"][0]["links"][0]["href"],
            format!("{root}/v2.0/")
        );
        let page = api.get("/networking/v2.0/ports?limit=1").expect(200);
        assert_eq!(page["ports_links"][0]["href"], format!("{root}/v2.0/ports?limit=1&page_reverse=True"));
    }
}
