//! Accepts connections, until it is told to stop.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::Api;

/// For a TLS handshake, and for a request's headers. It also ends idle connections.
const PATIENCE: Duration = Duration::from_secs(75);

/// For the requests in progress at a stop. Watch streams never end by themselves.
const GRACE: Duration = Duration::from_secs(2);

impl Api {
    pub async fn serve(self: Arc<Self>, listener: TcpListener, stop: impl Future<Output = ()>) {
        let (stopping, _) = watch::channel(());
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => break,
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => drop(tokio::spawn(self.clone().connection(stream, stopping.subscribe()))),
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        drop(listener);
        stopping.send_replace(());
        let _ = timeout(GRACE, stopping.closed()).await;
    }

    async fn connection(self: Arc<Self>, stream: TcpStream, stopping: watch::Receiver<()>) {
        let _ = stream.set_nodelay(true);
        match &self.tls {
            None => self.converse(stream, stopping).await,
            Some(tls) => match timeout(PATIENCE, tls.0.accept(stream)).await {
                Ok(Ok(stream)) => self.converse(stream, stopping).await,
                Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
                Err(_) => {}
            },
        }
    }

    async fn converse(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        mut stopping: watch::Receiver<()>,
    ) {
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = connection.as_mut() => return,
            _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}
