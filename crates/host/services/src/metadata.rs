//! The proxy between guests and Nova's metadata service. It vouches for who is asking.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use baryon_config::Metadata;
use baryon_host_kernel::{Context, Error, Result};
use baryon_openstack::https::{self, root_cause};
use baryon_protocol::host::Owner;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use reqwest::{Body, Url};
use ring::hmac;
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::client::Client;

pub const PORT: u16 = 80;

/// How long a guest may take over its request's head, or stay idle between two.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const NOVA_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 16 << 10;
/// The only thing that a guest sends is its encrypted password.
const MAX_BODY_BYTES: usize = 64 << 10;

/// All else that a guest sends is dropped, so no spelling of an identity header can get through.
const PASSED_HEADERS: [HeaderName; 3] = [ACCEPT, CONTENT_TYPE, USER_AGENT];

pub struct Proxy {
    http: reqwest::Client,
    nova: Url,
    key: hmac::Key,
}

type Refusal = (StatusCode, &'static str);

fn response(status: StatusCode, body: Body) -> Response<Body> {
    Response::builder().status(status).body(body).expect("a status alone is a valid head")
}

impl Proxy {
    pub fn new(settings: &Metadata) -> Result<Self> {
        let (scheme, host, port) =
            (settings.nova_metadata_protocol, &settings.nova_metadata_host, settings.nova_metadata_port);
        let host =
            if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_string() };
        let nova = Url::parse(&format!("{scheme}://{host}:{port}")).map_err(|why| {
            Error::Refused(format!("nova_metadata_host: {host:?} is not a host's name or address: {why}"))
        })?;

        let trust = https::Trust::of(
            nova.scheme() == "https",
            settings.auth_ca_cert.as_deref(),
            settings.nova_metadata_insecure,
        );
        let http = https::client(trust)
            .map_err(|error| Error::Refused(format!("auth_ca_cert: {error}")))?
            .no_proxy()
            .timeout(NOVA_TIMEOUT)
            .pool_max_idle_per_host(8);
        let http =
            http.build().map_err(std::io::Error::other).to(|| "make a client for Nova's metadata service")?;
        let key =
            hmac::Key::new(hmac::HMAC_SHA256, settings.metadata_proxy_shared_secret.expose().as_bytes());
        Ok(Self { http, nova, key })
    }

    /// Serves one connection, which came from the address `source`. Each request sees the port as it is by then.
    pub async fn serve(&self, client: &watch::Sender<Arc<Client>>, source: IpAddr, stream: TcpStream) {
        let service = service_fn(|request| async move {
            let client = client.borrow().clone();
            let relayed = self.relay(&client, source, request).await;
            Ok::<_, Infallible>(relayed.unwrap_or_else(|(status, why)| response(status, why.into())))
        });
        let mut server = http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .half_close(true);
        let _ = server.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn relay(
        &self,
        client: &Client,
        source: IpAddr,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let mut headers = self.identity(client, source)?;
        let (head, body) = request.into_parts();
        let passed = |name: HeaderName| Some((name.clone(), head.headers.get(name)?.clone()));
        headers.extend(PASSED_HEADERS.into_iter().filter_map(passed));
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let body = body.map_err(|_| {
            (StatusCode::PAYLOAD_TOO_LARGE, "The request's body is too long, or cut short.\n")
        })?;

        // Only the path and the query are the guest's, even if it names a whole URL.
        let mut url = self.nova.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        let sent = self.http.request(head.method, url).headers(headers).body(body.to_bytes()).send().await;
        let answer = sent.map_err(|error| {
            let cause = root_cause(&error);
            tracing::warn!("cannot reach Nova's metadata service at {}: {cause}", self.nova);
            let status =
                if error.is_timeout() { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::BAD_GATEWAY };
            (status, "The metadata service does not answer. Try again.\n")
        })?;
        if answer.status() == StatusCode::FORBIDDEN {
            tracing::warn!(
                "Nova refused a metadata request: is metadata_proxy_shared_secret the same on both sides?"
            );
        }

        let (head, body) = Response::from(answer).into_parts();
        let mut response = response(head.status, body);
        response.headers_mut().extend(head.headers.get(CONTENT_TYPE).map(|it| (CONTENT_TYPE, it.clone())));
        Ok(response)
    }

    /// The headers from which Nova learns whose metadata to give.
    fn identity(&self, client: &Client, source: IpAddr) -> Result<HeaderMap, Refusal> {
        const NO_INSTANCE: Refusal = (StatusCode::NOT_FOUND, "This port belongs to no instance.\n");
        let Owner::Guest { device_id, project_id } = &client.port.owner else { return Err(NO_INSTANCE) };
        if device_id.is_empty() {
            return Err(NO_INSTANCE);
        }
        let first = client.port.addresses.first().map_or(source, |own| own.ip);
        let address = match source {
            source if client.owns(source) => source,
            IpAddr::V4(ip) if ip.is_link_local() => first,
            IpAddr::V6(ip) if ip.is_unicast_link_local() => first,
            // A guest that routes for others would otherwise give them its own secrets.
            _ => return Err((StatusCode::FORBIDDEN, "Ask from one of the port's own addresses.\n")),
        };
        let signature = hex::encode(hmac::sign(&self.key, device_id.as_bytes()));
        [
            ("x-instance-id", device_id.as_str()),
            ("x-instance-id-signature", &signature),
            ("x-tenant-id", project_id),
            ("x-forwarded-for", &address.to_string()),
        ]
        .into_iter()
        .map(|(name, value)| {
            Ok((HeaderName::from_static(name), HeaderValue::from_str(value).map_err(|_| NO_INSTANCE)?))
        })
        .collect()
    }
}
