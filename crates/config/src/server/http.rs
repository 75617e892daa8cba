//! Where and how the API listens.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use baryon_model::{Invalid, Text};

use crate::Result;
use crate::key::keys;
use crate::reader::Reader;
use crate::value::Value;

keys! {
    Http {
        /// The address or host name to listen on.
        bind_host: Text = "127.0.0.1";
        /// The port to listen on. 0 picks a free one.
        bind_port: u16 = "9696";
        /// Serve HTTPS, with the files in `[ssl]`.
        use_ssl: bool = "false";
        /// The server's certificate chain, as PEM.
        cert_file: Option<PathBuf> = "", section("ssl");
        /// Its private key, as PEM, if `cert_file` does not hold it.
        key_file: Option<PathBuf> = "${ssl.cert_file}", section("ssl");
        /// Build links from a proxy's `X-Forwarded-*` headers.
        enable_proxy_headers_parsing: bool = "false", section("oslo_middleware");
        /// The largest request body, in bytes.
        max_request_body_size: usize = "4194304", section("oslo_middleware");
        /// The path that the API is served under, such as `/networking`.
        path_prefix: PathPrefix = "", section("baryon");
        /// Whether the web console is served.
        console: bool = "true", section("baryon");
        /// Whether the console asks for passwords. Without that it takes only Keystone's tokens.
        console_passwords: bool = "true", section("baryon");
        /// Seconds after SIGTERM for which a server that has peers fails its health check and still answers.
        drain_time: Duration = "5", section("baryon");
        /// The most items in one page of a list. `-1` or `infinite` sets no limit.
        pagination_max_limit: PageLimit = "-1";
        /// Where the server's [metrics](monitoring.md) are served, without a login, such as `127.0.0.1:9693`.
        metrics_listen: Option<SocketAddr> = "", section("metrics"), named("server_listen");
    }
}

impl Http {
    pub(super) fn check(&self, reader: &Reader) -> Result<()> {
        let refuse_if = |is_bad, key, problem| reader.refuse_if(is_bad, "DEFAULT", key, problem);
        refuse_if(self.bind_host.is_empty(), "bind_host", "is empty: write 0.0.0.0 for every address")?;
        let lacks_files = self.use_ssl && (self.cert_file.is_none() || self.key_file.is_none());
        refuse_if(lacks_files, "use_ssl", "needs a certificate: set [ssl] cert_file and key_file")
    }
}

/// Empty, or a path with a slash before it and none after.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PathPrefix(pub Text);

impl Value for PathPrefix {
    fn parse(text: &str) -> Result<Self, Invalid> {
        if !text.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~".contains(c)) {
            return Err(Invalid(format!("{text:?} is not a plain path: write it like /networking")));
        }
        Ok(Self(text.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect()))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PageLimit(pub Option<NonZeroUsize>);

impl Value for PageLimit {
    const EMPTY_IS_UNSET: bool = true;

    fn parse(text: &str) -> Result<Self, Invalid> {
        let limit = if text.eq_ignore_ascii_case("infinite") { -1 } else { i64::parse(text)? };
        Ok(Self(usize::try_from(limit).ok().and_then(NonZeroUsize::new)))
    }
}
