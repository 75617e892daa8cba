//! Serves `/metrics`, apart from the API: it answers while that is overloaded or has no database, and whoever can
//! reach the API cannot therefore read it.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::{Group, process};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const MAX_CONNECTIONS: usize = 32;

/// For a whole connection, which carries one request.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Endpoint {
    registry: Registry,
    measure: Box<dyn Fn() + Send>,
}

/// One scrape at a time, so that eager scrapers cannot take more than one core.
type Shared = Arc<Mutex<Endpoint>>;

impl Endpoint {
    /// `measure` sets the gauges that are worked out for each scrape. It may block.
    pub fn new(metrics: &impl Group, measure: impl Fn() + Send + 'static) -> Self {
        let mut registry = Registry::default();
        metrics.register(&mut registry);
        process::register(&mut registry);
        Self { registry, measure: Box::new(measure) }
    }

    /// Listens from now on, for as long as the runtime lasts.
    pub async fn start(self, address: SocketAddr) -> io::Result<()> {
        tokio::spawn(accept(TcpListener::bind(address).await?, Arc::new(Mutex::new(self))));
        tracing::info!("metrics are at http://{address}/metrics");
        Ok(())
    }

    fn scrape(&self) -> String {
        (self.measure)();
        process::measure();
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}

async fn accept(listener: TcpListener, endpoint: Shared) {
    let mut connections = JoinSet::new();
    loop {
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => {
                drop(connections.spawn(timeout(CONNECTION_TIMEOUT, converse(stream, endpoint.clone()))))
            }
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn converse(stream: TcpStream, endpoint: Shared) {
    let service = service_fn(|request| answer(request, endpoint.clone()));
    let _ = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service).await;
}

async fn answer(request: Request<Incoming>, endpoint: Shared) -> Result<Response<String>, Infallible> {
    let reply = |status, kind, text| {
        Ok(Response::builder().status(status).header(CONTENT_TYPE, kind).body(text).expect("a valid head"))
    };
    if request.uri().path() != "/metrics" || !matches!(*request.method(), Method::GET | Method::HEAD) {
        return reply(StatusCode::NOT_FOUND, "text/plain", "There is only GET /metrics here.\n".into());
    }
    let endpoint = endpoint.lock_owned().await;
    match spawn_blocking(move || endpoint.scrape()).await {
        Ok(text) => reply(StatusCode::OK, OPEN_METRICS, text),
        Err(_) => reply(StatusCode::INTERNAL_SERVER_ERROR, "text/plain", "See the log.\n".into()),
    }
}
