//! What the Networking API answers.

use std::net::IpAddr;

use derive_more::Deref;
use itertools::Itertools;
use reqwest::blocking::RequestBuilder;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// Any answer, good or bad.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if it was empty, and a string if it was not JSON.
    pub body: Value,
}

/// A network, a port or the like, without its envelope. Index it as JSON: `port["status"]`.
#[derive(Debug, Clone, PartialEq, Deref)]
pub struct Resource(pub Value);

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: HeaderMap::new(), body }
    }

    pub fn to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text()?;
        let body =
            if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap_or(text.into()) };
        Ok(Self { status, headers, body })
    }

    /// The body, if the status is this one.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "the server answered: {}", self.body);
        self.body
    }

    /// The `type` of a `NeutronError`, or nothing.
    pub fn error_type(&self) -> &str {
        self.body["NeutronError"]["type"].as_str().unwrap_or_default()
    }

    /// The `message` of a `NeutronError`, or nothing.
    pub fn error_message(&self) -> &str {
        self.body["NeutronError"]["message"].as_str().unwrap_or_default()
    }
}

impl Resource {
    #[track_caller]
    pub fn text(&self, attribute: &str) -> &str {
        self[attribute].as_str().unwrap_or_else(|| panic!("no text for {attribute} in {}", self.0))
    }

    #[track_caller]
    pub fn id(&self) -> &str {
        self.text("id")
    }

    /// A port's MAC.
    #[track_caller]
    pub fn mac(&self) -> &str {
        self.text("mac_address")
    }

    /// A port's fixed addresses, IPv4 first.
    pub fn ips(&self) -> Vec<IpAddr> {
        let fixed = self["fixed_ips"].as_array().into_iter().flatten();
        let ips = fixed.filter_map(|fixed| fixed["ip_address"].as_str()?.parse().ok());
        ips.sorted_by_key(IpAddr::is_ipv6).collect()
    }

    #[track_caller]
    pub fn ip(&self) -> IpAddr {
        *self.ips().first().expect("a port with an address")
    }

    #[track_caller]
    pub fn ipv6(&self) -> IpAddr {
        self.ips().into_iter().find(IpAddr::is_ipv6).expect("a port with an IPv6 address")
    }

    /// The host's end of a port, as Nova names it.
    pub fn tap_name(&self) -> String {
        format!("tap{}", &self.id()[..11])
    }
}
