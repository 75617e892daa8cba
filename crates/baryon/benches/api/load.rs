//! Keeps a number of connections busy, each sending its next request when the last is answered.
//!
//! It shares the machine with the server, so it runs on one thread and parses no JSON.

use std::error::Error;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub struct Call {
    pub method: &'static str,
    pub path: String,
    pub body: String,
    /// Text without which the answer counts as an error.
    pub proof: String,
}

pub struct Load<'a> {
    pub server: SocketAddr,
    pub token: &'a str,
    pub connections: usize,
    pub duration: Duration,
}

pub struct Figures {
    /// Good answers a second.
    pub rate: f64,
    pub median: Duration,
    pub p99: Duration,
    pub errors: usize,
}

type Connection = SendRequest<Full<Bytes>>;

impl Load<'_> {
    /// `call` is given the connection's number, and how many requests it has made.
    pub fn run(&self, call: impl Fn(usize, usize) -> Call) -> Figures {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let start = Instant::now();
        let clients = (0..self.connections).map(|client| self.client(client, start, &call));
        let outcomes = runtime.block_on(async { join_all(clients).await }).concat();
        let elapsed = start.elapsed();

        let mut times: Vec<Duration> = outcomes.iter().flatten().copied().collect();
        times.sort();
        let percentile = |percent: usize| times.get(times.len() * percent / 100).copied().unwrap_or_default();
        Figures {
            rate: times.len() as f64 / elapsed.as_secs_f64(),
            median: percentile(50),
            p99: percentile(99),
            errors: outcomes.len() - times.len(),
        }
    }

    /// How long each request took, or `None` for an error.
    async fn client(
        &self,
        number: usize,
        start: Instant,
        call: impl Fn(usize, usize) -> Call,
    ) -> Vec<Option<Duration>> {
        let (mut connection, mut outcomes) = (None, Vec::new());
        while start.elapsed() < self.duration {
            let (call, sent) = (call(number, outcomes.len()), Instant::now());
            let outcome = self.send(&mut connection, call).await;
            if let Err(error) = &outcome
                && !outcomes.contains(&None)
            {
                eprintln!("the first error of connection {number}: {error:.300}", error = error.to_string());
            }
            outcomes.push(outcome.ok().map(|()| sent.elapsed()));
        }
        outcomes
    }

    async fn send(&self, kept: &mut Option<Connection>, call: Call) -> Result<(), Box<dyn Error>> {
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let request = http::Request::builder()
            .method(call.method)
            .uri(call.path)
            .header("host", "localhost")
            .header("x-auth-token", self.token)
            .header("content-type", "application/json")
            .body(call.body.into())?;
        connection.ready().await?;
        let (head, body) = connection.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        // Neutron's uWSGI closes the connection after each answer.
        *kept = head.headers.get("connection").is_none_or(|value| value != "close").then_some(connection);

        let text = str::from_utf8(&body)?;
        if !head.status.is_success() || !text.contains(&call.proof) || text.contains("binding_failed") {
            return Err(format!("{} {text}", head.status).into());
        }
        Ok(())
    }

    async fn connect(&self) -> Result<Connection, Box<dyn Error>> {
        let stream = TcpStream::connect(self.server).await?;
        stream.set_nodelay(true)?;
        let (connection, driver) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        Ok(connection)
    }
}
