//! A small HTTP server on loopback, in the place of another service.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use crate::{Api, Reply};

/// What a stand-in was asked.
#[derive(Debug, Clone)]
pub struct Asked {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

/// Serves until the process ends.
pub struct FakeServer {
    address: SocketAddr,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl FakeServer {
    /// With `None`, `answer` hangs up, as a service that is down would.
    pub fn start(answer: impl Fn(&Asked) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let fake_server =
            Self { address: listener.local_addr().expect("its address"), asked: Arc::default() };
        let log = fake_server.asked.clone();
        let serve = Arc::new(move |stream: TcpStream| {
            let asked = read(&stream)?;
            log.lock().expect("the log").push(asked.clone());
            answer(&asked).map_or(Ok(()), |reply| write(&stream, reply))
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        fake_server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().expect("the log").clone()
    }
}

impl Asked {
    /// Passes the request on to the real service.
    pub fn relay_to(&self, service: &Api) -> Reply {
        let own = |(name, _): &(&String, &String)| {
            !matches!(name.as_str(), "host" | "content-length" | "content-type")
        };
        let api = self
            .headers
            .iter()
            .filter(own)
            .fold(service.clone(), |api, (name, value)| api.with_header(name, value));
        api.call(&self.method, &self.path, self.body.clone())
    }
}

fn read(stream: &TcpStream) -> io::Result<Asked> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let [method, path, _] = head.first().map_or(vec![], |line| line.split(' ').collect())[..] else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: BTreeMap<_, String> =
        headers.map(|(name, value)| (name.to_lowercase(), value.trim().into())).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Asked {
        method: method.into(),
        path: path.into(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

fn write(mut stream: &TcpStream, reply: Reply) -> io::Result<()> {
    let body = reply.body.to_string();
    let mut head =
        format!("HTTP/1.1 {} -\r\nconnection: close\r\ncontent-length: {}\r\n", reply.status, body.len());
    for (name, value) in reply.headers.iter().filter(|(name, _)| name.as_str().starts_with("x-")) {
        head += &format!("{name}: {}\r\n", value.to_str().unwrap_or_default());
    }
    stream.write_all(format!("{head}content-type: application/json\r\n\r\n{body}").as_bytes())
}
