//! Makes a question for the tracer out of a query, and lends it the caller's eyes.

use std::net::IpAddr;
use std::sync::Arc;

use baryon_explain::trace::{Probe, Question, Sight, trace};
use baryon_model::{FloatingIp, Kind, Network, Port, Role, Router, SecurityGroup, Transport};
use baryon_rules::Error;
use serde_json::json;

use super::diagnosis::absent_providers;
use super::floating_ip::FLOATING_IP;
use super::network::NETWORK;
use super::port::PORT;
use super::router::ROUTER;
use super::security::GROUP;
use crate::http::{Call, Fault, Reply, Result, Routes, View};

pub fn register(routes: &mut Routes) {
    routes.get("/baryon/trace", answer);
}

async fn answer(call: Call) -> Result<Reply> {
    let trace = trace(&call, &call.api.settings, &absent_providers(&call), &call.view, &question(&call)?);
    Ok(Reply::ok(&json!({"trace": trace})))
}

fn question(call: &Call) -> Result<Question<'_>> {
    let end = |key| {
        let text = call.query.last(key).filter(|text| !text.is_empty());
        text.ok_or_else(|| {
            Fault::bad_request(format!("A trace needs {key}: a port, a server's id or an address."))
        })
    };
    let (from, to, probe) = (end("from")?, end("to")?, probe(call)?);
    let (sender, sources) = match from.parse::<IpAddr>() {
        Ok(address) => (the_only(call, from, call.ports.by_ip(address))?, vec![address]),
        Err(_) => named(call, from).map(|port| (Some(port), port.ips().collect()))?,
    };
    let sources = match call.query.last("source") {
        Some(text) => {
            vec![text.parse().map_err(|_| Fault::bad_request(format!("The source {text} is no address.")))?]
        }
        None => sources,
    };
    let (receiver, destinations) = match to.parse::<IpAddr>() {
        // An address means the port of the sender's project that has it, if there is just one.
        Ok(address) => {
            let own = call
                .ports
                .by_ip(address)
                .filter(|port| sender.is_some_and(|it| it.meta.project == port.meta.project));
            (the_only(call, to, own).unwrap_or(None), vec![address])
        }
        Err(_) => {
            let port = named(call, to)?;
            let floating = call
                .floating_ips
                .by_port(port.id)
                .find(|it| sender.is_none() && sources[0].is_ipv4() && call.floating_ip(it));
            match floating {
                Some(floating) => (None, vec![floating.ip.into()]),
                None => (Some(port), port.ips().collect()),
            }
        }
    };
    let pairs =
        sources.iter().flat_map(|&source| destinations.iter().map(move |&destination| (source, destination)));
    let pairs = pairs.filter(|(source, destination)| source.is_ipv4() == destination.is_ipv4());
    let (source, destination) = pairs.min_by_key(|(source, _)| source.is_ipv6()).ok_or_else(|| {
        Fault::bad_request(format!("{from} and {to} do not have addresses of the same IP version."))
    })?;
    Ok(Question { sender, source, destination, receiver, probe })
}

fn probe(call: &Call) -> Result<Probe> {
    let port = call.query.last("port").filter(|text| !text.is_empty());
    let transport = match call.query.last("protocol").unwrap_or(if port.is_some() { "tcp" } else { "icmp" }) {
        "icmp" => return Ok(Probe::Ping),
        other => other
            .parse::<Transport>()
            .map_err(|cause| Fault::bad_request(format!("protocol: {cause}, icmp.")))?,
    };
    match port.and_then(|text| text.parse().ok()) {
        Some(port @ 1..) => Ok(Probe::Transport(transport, port)),
        _ => Err(Fault::bad_request(format!("A trace of {transport} needs a port from 1 to 65535."))),
    }
}

/// By its id, its name, or the id of its server.
fn named<'a>(view: &'a View, text: &str) -> Result<&'a Port> {
    let found = match text.parse().ok().and_then(|id| view.ports.get(id)) {
        Some(port) => the_only(view, text, [port].into_iter())?,
        None => {
            let is_named = |port: &&Arc<Port>| port.meta.name == text || port.device_id == text;
            the_only(view, text, PORT.candidates(view).filter(is_named))?
        }
    };
    found.ok_or_else(|| Error::not_found(Kind::Port, text).into())
}

/// The guest's port among these that the caller may read.
fn the_only<'a>(
    view: &View,
    text: &str,
    ports: impl Iterator<Item = &'a Arc<Port>>,
) -> Result<Option<&'a Port>> {
    let ports = Vec::from_iter(ports.filter(|port| view.port(port)).take(5));
    match ports[..] {
        [] => Ok(None),
        [port] if port.role == Role::Guest => Ok(Some(port)),
        [_] => Err(Fault::bad_request(format!(
            "{text} is not a guest's port. It can only be sent to, by its address."
        ))),
        _ => {
            let ids = Vec::from_iter(ports.iter().map(|port| port.id.to_string())).join(", ");
            Err(Fault::bad_request(format!("{text} stands for several ports. Name one by its id: {ids}.")))
        }
    }
}

impl Sight for View {
    fn port(&self, port: &Port) -> bool {
        PORT.is_readable(self, port)
    }

    fn router(&self, router: &Router) -> bool {
        ROUTER.is_readable(self, router)
    }

    fn network(&self, network: &Network) -> bool {
        NETWORK.is_readable(self, network)
    }

    fn floating_ip(&self, floating: &FloatingIp) -> bool {
        FLOATING_IP.is_readable(self, floating)
    }

    fn group(&self, group: &SecurityGroup) -> bool {
        GROUP.is_readable(self, group)
    }

    fn all_ports_on(&self, network: &Network) -> bool {
        self.caller.owns(network)
    }
}
