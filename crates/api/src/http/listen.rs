//! Accepts connections until it is told to stop, and then drains them.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::HeaderValue;
use http::header::CONNECTION;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::io::InspectReader;

use super::connections::{Connections, Registration};
use crate::Api;

/// For a TLS handshake, for a request's headers, and for a client to read on. It also ends idle connections.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(75);

const MAX_CONNECTIONS: u64 = 10_000;
const MAX_HEAD_BYTES: usize = 96 << 10;

/// What the kernel keeps for a client that does not read. By itself it would keep megabytes.
const MAX_UNSENT_BYTES: u32 = 256 << 10;

const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// For the requests in progress at a stop.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(30);

/// For their answers to leave. Watch streams never end by themselves.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Tells each connection that holds a receiver to end, once it has answered the request that it is at.
type CloseSignal = watch::Sender<()>;

impl Api {
    pub async fn serve(self: Arc<Self>, listener: TcpListener, stop: impl Future<Output = ()>) {
        let close = CloseSignal::new(());
        tokio::select! {
            () = self.accept(listener, &close) => {}
            () = self.drain(stop) => {}
        }
        close.send_replace(());
        let answered = async {
            while !self.admission.is_idle() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let _ = timeout(SHUTDOWN_TIMEOUT, answered).await;
        let _ = timeout(FLUSH_TIMEOUT, close.closed()).await;
    }

    /// After `stop`, goes on answering until a load balancer has had time to send its clients elsewhere.
    async fn drain(&self, stop: impl Future<Output = ()>) {
        stop.await;
        self.is_draining.store(true, Relaxed);
        if self.store.has_peers() {
            let time = self.settings.http.drain_time;
            tracing::info!("draining for {time:?}");
            tokio::join!(sleep(time), self.store.resign());
        }
    }

    async fn accept(self: &Arc<Self>, listener: TcpListener, close: &CloseSignal) {
        let (limit, connections) = (connection_limit(), Arc::<Connections>::default());
        let mut next_warning = Instant::now();
        loop {
            while connections.count() >= limit {
                if Instant::now() >= next_warning {
                    tracing::warn!("{limit} connections are open, so the idle ones are closed");
                    next_warning = Instant::now() + WARNING_INTERVAL;
                }
                connections.make_room();
                sleep(Duration::from_millis(5)).await;
            }
            match listener.accept().await {
                Ok((stream, _)) => {
                    let (api, entry, close) = (self.clone(), connections.register(), close.subscribe());
                    tokio::spawn(async move {
                        tokio::select! {
                            biased;
                            () = api.connection(stream, &entry, close) => {}
                            () = entry.connection.evicted() => {}
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn connection(
        self: &Arc<Self>,
        stream: TcpStream,
        entry: &Registration,
        mut close: watch::Receiver<()>,
    ) {
        let _ = tune(SockRef::from(&stream));
        let stream = InspectReader::new(stream, |bytes: &[u8]| entry.note_read(bytes.len()));
        let Some(tls) = &self.tls else { return self.serve_http(stream, entry, close).await };
        let handshake = tokio::select! {
            handshake = timeout(CLIENT_TIMEOUT, tls.0.accept(stream)) => handshake,
            _ = close.changed() => return,
        };
        match handshake {
            Ok(Ok(stream)) => self.serve_http(stream, entry, close).await,
            Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
            Err(_) => {}
        }
    }

    async fn serve_http(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        entry: &Registration,
        mut close: watch::Receiver<()>,
    ) {
        let has_asked = AtomicBool::new(false);
        let service = service_fn(|request| async {
            has_asked.store(true, Relaxed);
            let mut response = self.answer(request, &entry.connection).await;
            entry.note_answer();
            if self.is_draining.load(Relaxed) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(CLIENT_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            _ = close.changed() => connection.as_mut().graceful_shutdown(),
        }
        // hyper would wait for the rest of a first request's headers.
        if has_asked.load(Relaxed) {
            let _ = connection.await;
        }
    }
}

/// The kernel keeps the write timeout: it ends a connection whose client takes nothing for that long.
fn tune(socket: SockRef<'_>) -> std::io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_user_timeout(Some(CLIENT_TIMEOUT))?;
    socket.set_tcp_notsent_lowat(MAX_UNSENT_BYTES)
}

/// Takes all the open files that the process may have, and keeps some back for the database and the back ends.
fn connection_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files - files / 4).min(MAX_CONNECTIONS) as usize
}
