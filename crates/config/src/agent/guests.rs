//! What the agent serves to guests.

use std::net::IpAddr;
use std::path::PathBuf;

use baryon_model::{Text, words};

use crate::Secret;
use crate::key::keys;
use crate::value::parsed;

words!(Scheme { Http = "http", Https = "https" });
parsed!(Scheme);

keys! {
    Dhcp {
        /// Seconds that a lease lasts. With `-1` it never ends.
        dhcp_lease_duration: i64 = "86400";
        /// Where the built-in name server sends the names that it does not know.
        dnsmasq_dns_servers: Vec<IpAddr> = "";
        /// Without `dnsmasq_dns_servers`, send them to the host's own resolvers.
        dnsmasq_local_resolv: bool = "true";
    }
}

keys! {
    Metadata {
        /// The host of Nova's metadata service.
        nova_metadata_host: Text = "127.0.0.1";
        /// Its port.
        nova_metadata_port: u16 = "8775";
        /// `http` or `https`.
        nova_metadata_protocol: Scheme = "http";
        /// Do not check its certificate.
        nova_metadata_insecure: bool = "false";
        /// Certificate authorities to trust for it, as PEM.
        auth_ca_cert: Option<PathBuf> = "";
        /// Signs each request. Nova has the same value.
        metadata_proxy_shared_secret: Secret = "";
    }
}
