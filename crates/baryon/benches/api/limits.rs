//! What no service could beat on this machine.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use baryon_lab::SqlServer;
use bytes::Bytes;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::load::{Call, Figures, Load};

/// The rate of an HTTP server that does no work, under the same load.
pub fn fixed_answers(connections: usize, duration: Duration) -> Figures {
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("a port");
    let server = listener.local_addr().expect("an address");
    runtime.spawn(async move {
        let answer =
            async |_| Ok::<_, Infallible>(http::Response::new(Full::new(Bytes::from_static(&[b'x'; 1024]))));
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(answer)));
        }
    });
    let call = |_, _| Call { method: "GET", path: "/".into(), body: String::new(), proof: "x".into() };
    Load { server, token: "", connections, duration }.run(call)
}

/// Transactions a second, each of one small row.
pub fn bare_commits(database: &SqlServer) -> f64 {
    const COMMITS: usize = 3000;
    database.create("bare");
    database.sql("bare", "CREATE TABLE t (n INT)");
    let start = Instant::now();
    database.sql("bare", &"INSERT INTO t VALUES (1);".repeat(COMMITS));
    COMMITS as f64 / start.elapsed().as_secs_f64()
}
