//! Clients that send too much, or too slowly, beside one that behaves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use baryon_lab::{Api, Reply, Server, WAIT_TIMEOUT, eventually, output_of, wait_for};
use serde_json::json;
use socket2::{Domain, Socket, Type};

use super::agent::{HOST, RoamingAgent};
use super::{NO_QUOTAS, VXLAN};
use crate::BARYON;

const BODY: &str = r#"{"network": {}}"#;

fn server() -> Server {
    Server::builder(BARYON).config(VXLAN).config(NO_QUOTAS).start()
}

pub fn send(server: &Server, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// Small segments keep the kernel's buffers small at both ends.
pub fn narrow_connection(server: &Server) -> TcpStream {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_tcp_mss(536).and(socket.set_recv_buffer_size(4096)).unwrap();
    socket.connect(&server.address().into()).unwrap();
    socket.into()
}

/// A request that the server has admitted, and whose body of this length is yet to come.
fn admitted(server: &Server, project: &str, length: usize) -> TcpStream {
    let head = format!(
        "POST /v2.0/networks HTTP/1.1\r\nhost: test\r\nx-auth-token: user:{project}\r\n\
         expect: 100-continue\r\ncontent-length: {length}\r\n\r\n"
    );
    let (mut stream, mut answer) = (send(server, &head), [0; 25]);
    stream.read_exact(&mut answer).unwrap();
    assert_eq!(String::from_utf8_lossy(&answer), "HTTP/1.1 100 Continue\r\n\r\n");
    stream
}

pub fn status_line(stream: &TcpStream) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

fn assert_told_to_retry(reply: &Reply, status: u16) {
    assert_eq!((reply.status, reply.headers["retry-after"].to_str().unwrap()), (status, "1"), "{reply:?}");
}

#[test]
fn a_project_that_floods_gets_429_and_others_are_served() {
    let server = server();
    let mut flood = Vec::from_iter((0..256).map(|_| admitted(&server, "greedy", BODY.len())));
    assert_told_to_retry(&server.api.member_of("greedy").get("networks"), 429);
    server.api.member_of("modest").network("net");

    flood.iter_mut().for_each(|stream| stream.write_all(BODY.as_bytes()).unwrap());
    flood.iter().for_each(|stream| assert_eq!(status_line(stream), "HTTP/1.1 201 Created"));
    assert_eq!(server.api.member_of("greedy").list("networks").len(), 256);
}

#[test]
fn large_bodies_are_turned_away_before_they_are_read() {
    const LARGE: usize = 4 << 20;
    let server = server();
    let announce = |project: &str| {
        let head = format!(
            "POST /v2.0/ports HTTP/1.1\r\nx-auth-token: user:{project}\r\ncontent-length: {LARGE}\r\n\r\n"
        );
        status_line(&send(&server, &head))
    };
    let held = Vec::from_iter((0..16).map(|number| admitted(&server, &format!("p{}", number / 4), LARGE)));
    assert_eq!(announce("p0"), "HTTP/1.1 429 Too Many Requests");
    assert_eq!(announce("another"), "HTTP/1.1 503 Service Unavailable");
    server.api.member_of("another").network("small bodies still fit");

    drop(held);
    let padded = json!({"network": {}}).to_string() + &" ".repeat(100_000);
    let create = || server.api.request("POST", "networks").body(padded.clone()).send();
    eventually("there is room again", || create().is_ok_and(|response| response.status() == 201));
}

#[test]
fn no_route_reads_a_large_body_from_a_stranger() {
    let server = Server::builder(BARYON).config("[DEFAULT]\nauth_strategy = http_basic").start();
    for (method, route) in baryon_api::route_list() {
        let head = format!(
            "{method} {} HTTP/1.1\r\nauthorization: Bearer wrong\r\nexpect: 100-continue\r\n\
             content-length: 4000000\r\n\r\n",
            route.replace(['{', '*', '}'], "")
        );
        // This returns once the server has closed the connection.
        let answer = std::io::read_to_string(send(&server, &head)).unwrap();
        let is_open_to_all = route == "/" || route == "/healthcheck" || route.starts_with("/console");
        assert!(!answer.contains("100 Continue"), "{method} {route}");
        assert!(is_open_to_all || answer.starts_with("HTTP/1.1 401"), "{method} {route}: {answer}");
    }
}

#[test]
fn strangers_who_never_send_their_bodies_keep_nobody_out() {
    let server = server();
    let announce = |path: &str| {
        send(&server, &format!("{path} HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n"))
    };
    let strangers = Vec::from_iter((0..300).map(|_| announce("POST /console/token")));
    strangers.iter().for_each(|stream| assert_eq!(status_line(stream), "HTTP/1.1 100 Continue"));
    assert_ne!(server.api.post("/console/token", json!({})).status, 429);
    for _ in 0..10_000 {
        assert!(std::io::read_to_string(announce("GET /healthcheck")).unwrap().starts_with("HTTP/1.1 200"));
    }

    let agent =
        server.api.with_header("authorization", &format!("Bearer {}", server.api.token("agent", HOST)));
    let report = agent.request("POST", "/baryon/agent/report").body("{}".to_owned() + &" ".repeat(100_000));
    assert_eq!(report.send().unwrap().status(), 204);
}

#[test]
fn clients_that_never_finish_make_way_for_those_that_do() {
    let server = server();
    server.kill();
    // A server with room for 96 connections.
    let mut command = Command::new("prlimit");
    command
        .args(["--nofile=128", BARYON, "serve", "--config-file"])
        .arg(server.state_path().join("server.conf"));
    let _process = baryon_lab::Process::spawn(command, server.state_path().join("server.log"));
    wait_for("the server listens", || TcpStream::connect(server.address()).ok());
    let agent = RoamingAgent::start(&server.api, &[server.url()]);

    let mut upload = admitted(&server, "slow", BODY.len());
    let beginnings = [
        "",
        "GET /v2.0/networks HTTP/1.1\r\nhost:",
        "POST /console/token HTTP/1.1\r\ncontent-length: 9\r\n\r\n",
    ];
    let _dawdlers = beginnings.map(|text| Vec::from_iter((0..150).map(|_| send(&server, text))));
    let newcomer = Api::new(&server.url());
    let port = newcomer.port_with(&newcomer.network("net"), json!({"binding:host_id": HOST}));
    eventually("the agent has the port", || agent.ports() == [port.id()]);
    assert_eq!(agent.syncs(), 1, "its stream was kept");
    upload.write_all(BODY.as_bytes()).unwrap();
    assert_eq!(status_line(&upload), "HTTP/1.1 201 Created", "a user's request was kept");
    assert!(server.log().contains("the idle ones are closed"));
}

#[test]
fn a_watcher_that_stops_reading_holds_up_nobody() {
    let server = server();
    let agent = RoamingAgent::start(&server.api, &[server.url()]);
    let linux_bridge = json!({"interface_mappings": {}, "bridge_mappings": {}, "local_ip": "192.0.2.2"});
    let hello = json!({"versions": [1], "host": "stalled", "linux_bridge": linux_bridge}).to_string();
    let (token, length) = (server.api.token("agent", "stalled"), hello.len());
    let head = format!(
        "POST /baryon/agent/watch HTTP/1.1\r\nauthorization: Bearer {token}\r\ncontent-length: {length}"
    );
    let mut stalled = narrow_connection(&server);
    write!(stalled, "{head}\r\n\r\n{hello}").unwrap();
    assert_eq!(status_line(&stalled), "HTTP/1.1 200 OK");

    let network = server.api.network("net");
    let port = server.api.port_with(&network, json!({"binding:host_id": "stalled"}));
    for turn in 0.. {
        let path = format!("ports/{}?fields=id", port.id());
        server.api.put(&path, json!({"port": {"admin_state_up": turn % 2 == 1}})).expect(200);
        if turn % 100 == 0 && server.log().contains("stalled is too far behind") {
            break;
        }
        assert!(turn < 20_000, "the server keeps all that the watcher has not read");
    }
    server.api.await_active(&server.api.port_with(&network, json!({"binding:host_id": HOST})));
    assert_eq!(agent.syncs(), 1);
}

#[test]
fn sigterm_lets_a_request_in_progress_finish() {
    let server = server();
    let mut request = admitted(&server, "admin", BODY.len());
    output_of(Command::new("kill").arg(server.pid().to_string()));
    eventually("the server takes no more connections", || TcpStream::connect(server.address()).is_err());
    request.write_all(BODY.as_bytes()).unwrap();
    assert_eq!(status_line(&request), "HTTP/1.1 201 Created");
    assert!(server.terminate().success());
}
