//! A stand-in for Nova's metadata service.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use ring::hmac;
use serde_json::{Map, Value, json};

use crate::{CONTROLLER_IP, Guest, Machine, Service};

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

impl Guest {
    /// One attempt to fetch a path from the metadata address.
    pub fn metadata(&self, path: &str) -> Option<String> {
        let mut wget = self.command("busybox");
        let url = format!("http://169.254.169.254{path}");
        let output = wget.args(["timeout", "5", "busybox", "wget", "-q", "-O", "-", &url]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn answer(stream: TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next().unwrap_or_default();
    let mut headers = Map::new();
    for header in lines {
        let (name, value) = header.split_once(':').unwrap_or_default();
        if let Value::Array(values) = headers.entry(name.to_lowercase()).or_insert(json!([])) {
            values.push(value.trim().into());
        }
    }
    let header = |name| headers.get(name).and_then(|values| values[0].as_str()).unwrap_or_default();
    let mut body = String::new();
    reader.take(header("content-length").parse().unwrap_or(0)).read_to_string(&mut body)?;

    let (instance, signature) = (header("x-instance-id"), hex::decode(header("x-instance-id-signature")));
    let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes());
    let (status, text) = if hmac::verify(&key, instance.as_bytes(), &signature.unwrap_or_default()).is_err() {
        ("403 Forbidden", "Invalid proxy request signature.".into())
    } else if line.starts_with("GET /latest/meta-data/instance-id ") {
        ("200 OK", instance.into())
    } else {
        ("200 OK", json!({"line": line, "headers": headers, "body": body}).to_string())
    };
    let response =
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{text}", text.len());
    (&stream).write_all(response.as_bytes())
}
