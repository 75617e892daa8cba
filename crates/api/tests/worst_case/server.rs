//! A real server in this process, with the default quotas, on loopback. Each request to it is measured.

use std::cell::RefCell;
use std::future::pending;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use baryon_api::{Api, BasicUsers, Store};
use baryon_config::{ServerSettings, Sources};
use baryon_rules::Engine;
use baryon_watch::Watch;
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use crate::meter::{Cost, ROLE, Role, measure};

const CONFIG: &str = "[ml2]\nmechanism_drivers = linuxbridge\ntenant_network_types = vxlan\n\
    [ml2_type_vxlan]\nvni_ranges = 1:9999\n[DEFAULT]\nauth_strategy = noauth\n";

pub const ADMIN: &str = "admin";
const MAX_BODY_BYTES: usize = 4 << 20;

pub struct Server {
    address: SocketAddr,
    pub requests: RefCell<Vec<Request>>,
    _runtimes: [Runtime; 2],
    _directory: TempDir,
}

pub struct Request {
    pub project: &'static str,
    /// Its start, and its status.
    pub summary: String,
    pub cost: Cost,
}

pub struct Reply {
    pub status: u16,
    body: Vec<u8>,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        self.status < 300
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

fn runtime(role: Role) -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .on_thread_start(move || ROLE.set(role))
        .build()
        .unwrap()
}

impl Server {
    pub fn start(seed: u64) -> Self {
        ROLE.set(Role::Client);
        let directory = tempfile::tempdir().unwrap();
        let config = directory.path().join("server.conf");
        std::fs::write(&config, format!("{CONFIG}state_path = {}", directory.path().display())).unwrap();
        let settings =
            Arc::new(ServerSettings::load(&Sources { files: vec![config], dirs: vec![] }).unwrap().0);

        let [http, watching] = [Role::Http, Role::Watch].map(runtime);
        let store =
            http.block_on(Store::open(&settings.storage, Engine::seeded(settings.clone(), seed))).unwrap();
        let watch = watching.block_on(async { Watch::start(store.clone(), settings.clone()).unwrap() });
        let api = Api::new(store, watch, settings, BasicUsers::default(), |_| Box::pin(async { Vec::new() }))
            .unwrap();
        let listener = http.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        http.spawn(api.serve(listener, pending()));
        Self { address, requests: RefCell::default(), _runtimes: [http, watching], _directory: directory }
    }

    /// As a member of the project, unless that is the admin's. In HTTP/1.0 an answer ends with its connection.
    pub fn send(&self, project: &'static str, method: &str, path: &str, body: &Value) -> Reply {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        if body.len() > MAX_BODY_BYTES {
            return Reply { status: 413, body: Vec::new() };
        }
        let roles = if project == ADMIN { "admin,member,reader" } else { "member,reader" };
        let request = format!(
            "{method} {path} HTTP/1.0\r\nx-auth-token: user:{project}\r\nx-roles: {roles}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut answer, cost) = measure(|| {
            let (mut stream, mut answer) = (TcpStream::connect(self.address).unwrap(), Vec::new());
            stream.write_all(request.as_bytes()).unwrap();
            // A server that refuses a request before its body resets the connection after its answer.
            let _ = stream.read_to_end(&mut answer);
            answer
        });
        let status = String::from_utf8_lossy(&answer[9..12]).parse().unwrap();
        let summary = format!("{status} for {method} {path:.150} with {} bytes: {body:.100}", body.len());
        assert!(status < 500, "{summary}");
        self.requests.borrow_mut().push(Request { project, summary, cost });
        let head = answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
        Reply { status, body: answer.split_off(head + 4) }
    }
}
