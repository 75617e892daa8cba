//! What one project's requests cost the server, and so its neighbours.

use std::io::Write;
use std::net::TcpStream;

use baryon_lab::{Api, Reply, Server, eventually, loopback_address};
use serde_json::{Value, json};

use super::overload::{narrow_connection, send, status_line};
use super::{NO_QUOTAS, VXLAN};
use crate::BARYON;
use crate::monitoring::scrape;

struct Site {
    server: Server,
    metrics: Api,
}

impl Site {
    fn start() -> Self {
        let address = loopback_address();
        let metrics = format!("[metrics]\nserver_listen = {address}");
        let server = Server::builder(BARYON).config(VXLAN).config(NO_QUOTAS).config(&metrics).start();
        Self { server, metrics: Api::new(&format!("http://{address}")) }
    }

    /// A member of a new project that has so many ports like this one, from 10.0.0.2 on.
    fn project(&self, name: &str, count: usize, mut port: Value) -> Api {
        let member = self.server.api.member_of(name);
        let network = member.network("net");
        member.subnet_with(&network, "10.0.0.0/16", json!({"enable_dhcp": false}));
        port["network_id"] = network.id().into();
        let ports = (2..).take(count).map(|number| {
            port["fixed_ips"] = json!([{"ip_address": format!("10.0.{}.{}", number / 256, number % 256)}]);
            port.clone()
        });
        for bulk in Vec::from_iter(ports).chunks(50) {
            member.post("ports?fields=id", json!({"ports": bulk})).expect(201);
        }
        member
    }

    /// How many records a list has, how many the server looked at for it, and whether that was in turns.
    fn cost_of(&self, api: &Api, list: &str) -> (usize, usize, bool) {
        let (before, found, after) = (scrape(&self.metrics), api.list(list).len(), scrape(&self.metrics));
        let growth = |series: &str| (after[series] - before[series]) as usize;
        (found, growth("baryon_http_records_examined_total"), growth("baryon_http_turns_total") > 0)
    }

    fn peak_mib(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.server.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        peak.unwrap().parse::<usize>().unwrap() >> 10
    }
}

#[test]
fn a_members_list_looks_at_its_own_records_alone_and_each_once() {
    let site = Site::start();
    let (large, small) = (site.project("large", 300, json!({})), site.project("small", 20, json!({})));
    for (list, cost) in [
        ("ports", (20, 20, true)),
        ("ports?name=nothing", (0, 20, true)),
        ("ports?project_id=large", (0, 20, true)),
        ("ports?fixed_ips=ip_address=10.0.0.5", (1, 2, false)),
    ] {
        assert_eq!(site.cost_of(&small, list), cost, "{list}");
    }

    let parts = String::from_iter((0..1900).map(|it| format!("&fixed_ips=ip_address_substr=1.{it}")));
    assert_eq!(site.cost_of(&large, &format!("ports?fields=id{parts}")), (46, 300, true));
    let refusal = large.get(&format!("ports?{}", "name=a&".repeat(2001)));
    assert_eq!((refusal.status, refusal.error_message()), (400, "A query can have 2000 values."));
}

#[test]
fn a_page_costs_the_same_wherever_it_is_in_the_list() {
    let site = Site::start();
    let ports = site.project("large", 300, json!({})).list("ports?fields=id");
    let page = format!("ports?limit=10&marker={}", ports[250].id());
    assert_eq!(site.cost_of(&site.server.api, &page), (10, 10, true));
}

#[test]
fn lists_that_are_never_read_are_charged_to_their_project_and_take_little_memory() {
    let site = Site::start();
    let tags = Vec::from_iter((0..50).map(|number| format!("{number:0255}")));
    let noisy = site.project("noisy", 300, json!({"tags": tags}));
    let (quiet, before) = (site.project("quiet", 300, json!({})), site.peak_mib());

    let stalled = Vec::from_iter((0..256).map(|_| {
        let mut stream = narrow_connection(&site.server);
        stream
            .write_all(
                b"GET /v2.0/ports?limit=500 HTTP/1.1\r\nx-auth-token: user:noisy\r\nx-roles: reader\r\n\r\n",
            )
            .unwrap();
        stream.set_nonblocking(true).unwrap();
        stream
    }));
    let first_byte = |stream: &TcpStream| stream.peek(&mut [0]).is_ok();
    eventually("some are being answered", || stalled.iter().filter(|it| first_byte(it)).count() >= 8);
    assert_eq!(quiet.list("ports").len(), 300);
    eventually("the rest count as well", || noisy.get("ports/none").status == 429);
    assert!(site.peak_mib() < before + 48, "from {before} to {} MiB", site.peak_mib());

    drop(stalled);
    eventually("they are forgotten", || noisy.get("ports/none").status == 404);
    assert_eq!(noisy.list("ports").len(), 300, "a list without a limit is whole");
}

#[test]
fn a_body_of_tiny_objects_never_becomes_a_tree() {
    let site = Site::start();
    let token = format!("Bearer {}", site.server.api.token("agent", "host"));
    let (api, before) = (site.server.api.with_header("authorization", &token), site.peak_mib());
    for (path, count, cause) in [
        ("ports", 590_000, "500000 keys and values"),
        ("ports", 160_000, "50000 objects"),
        ("/baryon/agent/report", 590_000, "500000 keys and values"),
        ("/baryon/agent/report", 160_000, "missing field"),
    ] {
        let body = format!(r#"{{"ports":[{}{{}}]}}"#, r#"{"":0},"#.repeat(count));
        let reply = Reply::to(api.request("POST", path).body(body)).unwrap();
        assert!(reply.status == 400 && reply.error_message().contains(cause), "{path}: {reply:?}");
    }
    assert!(site.peak_mib() < before + 32, "from {before} to {} MiB", site.peak_mib());
}

#[test]
fn a_write_is_answered_as_it_left_the_cloud_whatever_follows_in_its_batch() {
    let site = Site::start();
    let (server, api) = (&site.server, &site.server.api);
    let request = |line: &str, body: &str| {
        format!("{line} HTTP/1.1\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    };
    let mut overtaken = 0;
    for round in 0..40 {
        let network = api.network("doomed");
        let port = api.port_with(&network, json!({"name": "same"}));
        // Every other update changes nothing, and so has no record of its own in the commit.
        let name = ["same", "new"][round % 2];
        let requests = [
            request("POST /v2.0/networks", r#"{"network": {}}"#),
            request(&format!("PUT /v2.0/ports/{}", port.id()), &json!({"port": {"name": name}}).to_string()),
            request(&format!("DELETE /v2.0/ports/{}", port.id()), ""),
            request(&format!("DELETE /v2.0/networks/{}", network.id()), ""),
        ];
        let before = scrape(&site.metrics)["baryon_http_turns_total"];
        let [_first, update, deletions @ ..] = server.pause(|| requests.map(|text| send(server, &text)));
        let answer = std::io::read_to_string(update).unwrap();
        let is_own = answer.starts_with("HTTP/1.1 200") && answer.contains(&format!(r#""name":"{name}""#));
        // Nothing but the order of their arrival keeps the deletion from coming first.
        assert!(is_own || answer.starts_with("HTTP/1.1 404"), "{answer}");
        let are_deleted = deletions.iter().all(|it| status_line(it).contains("204"));
        overtaken +=
            usize::from(is_own && are_deleted && scrape(&site.metrics)["baryon_http_turns_total"] > before);
    }
    assert!(overtaken > 0, "no update shared a batch with the deletions");
}
