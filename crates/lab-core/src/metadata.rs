//! A fake of Nova's metadata service.

use std::io;
use std::net::TcpStream;

use reqwest::header::HeaderMap;
use ring::hmac;
use serde_json::json;

use crate::{CONTROLLER_IP, Machine, Service, http};

const PORT: u16 = 8775;
const SECRET: &str = "known to Nova and the agents";

/// Checks the signature as Nova does. `/latest/meta-data/instance-id` gives the instance's id, and any other path
/// gives the request as JSON: `line`, `headers` (each a list of values) and `body`.
pub struct NovaMetadata {
    _service: Service,
}

impl NovaMetadata {
    /// What agents need in order to use it.
    pub fn agent_config() -> String {
        format!("[DEFAULT]\nnova_metadata_host = {CONTROLLER_IP}\nmetadata_proxy_shared_secret = {SECRET}")
    }

    pub fn start(controller: &Machine) -> Self {
        Self { _service: controller.serve_tcp_with(PORT, |stream| drop(answer(stream))) }
    }
}

impl Machine {
    /// One attempt to fetch a path from the metadata address.
    pub fn metadata(&self, path: &str) -> Option<String> {
        let mut wget = self.command("busybox");
        let url = format!("http://169.254.169.254{path}");
        let output = wget.args(["timeout", "5", "busybox", "wget", "-q", "-O", "-", &url]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn answer(stream: TcpStream) -> io::Result<()> {
    let request = http::read(&stream)?;
    let header = |name| request.header(name);

    let (instance, signature) = (header("x-instance-id"), hex::decode(header("x-instance-id-signature")));
    let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes());
    let (status, text) = if hmac::verify(&key, instance.as_bytes(), &signature.unwrap_or_default()).is_err() {
        (403, "Invalid proxy request signature.".into())
    } else if request.method == "GET" && request.path == "/latest/meta-data/instance-id" {
        (200, instance.into())
    } else {
        (200, json!({"line": request.line, "headers": request.headers, "body": request.body}).to_string())
    };
    http::write(&stream, status, &HeaderMap::new(), &text)
}
