//! Where Baryon is meant to show an imported record differently. `docs/takeover.md` lists the same cases.

use std::net::IpAddr;

use baryon_model::{Kind, Mac, parse_prefix};
use serde_json::Value;

use super::{Caller, Terms};
use crate::raw::Raw;

/// What a record is known by on both sides. A range of the config file has another id in each.
pub fn key(kind: Kind, raw: &Raw) -> String {
    if kind == Kind::SegmentRange && raw.has("default") {
        return format!(
            "{} {}:{}:{}",
            raw.text("network_type"),
            raw.text("physical_network"),
            raw.0["minimum"],
            raw.0["maximum"]
        );
    }
    raw.id().into()
}

/// With one spelling for each address and number. The order of name servers counts, so they become one text.
pub fn respelt(raw: &Raw) -> Value {
    fn respell(value: &Value) -> Value {
        match value {
            Value::String(text) => {
                let address = || text.parse::<IpAddr>().ok().map(|it| it.to_string());
                let mac = || text.parse::<Mac>().ok().map(|it| it.to_string());
                let usual = parse_prefix(text).map(|it| it.to_string()).or_else(address).or_else(mac);
                usual.map_or_else(|| value.clone(), Value::from)
            }
            Value::Number(number) => number.to_string().into(),
            Value::Array(items) => items.iter().map(respell).collect(),
            Value::Object(members) => members.iter().map(member).collect(),
            Value::Null | Value::Bool(_) => value.clone(),
        }
    }
    fn member((name, value): (&String, &Value)) -> (String, Value) {
        let usual = match name.as_str() {
            "dns_nameservers" => value.to_string().into(),
            "segmentation_id" | "provider:segmentation_id" if value == 0 => Value::Null,
            _ => respell(value),
        };
        (name.clone(), usual)
    }
    raw.0.iter().map(member).collect()
}

/// Listing groups gives the caller's project its default one, with another id on each side.
pub fn is_made_by_reading(kind: Kind, raw: &Raw, terms: &Terms) -> bool {
    let is_of_a_default_group = match kind {
        Kind::SecurityGroup => raw.text("name") == "default",
        _ => kind == Kind::SecurityRule,
    };
    is_of_a_default_group && !terms.projects_with_groups.contains(raw.text("project_id"))
}

pub fn is_only_baryons(kind: Kind, ours: &Raw, caller: Caller) -> bool {
    match kind {
        Kind::SegmentRange => ours.has("default"),
        // Another project's, on the member's own network or in its own group.
        Kind::Subnet | Kind::SecurityRule => caller == Caller::Member,
        _ => false,
    }
}

pub fn is_meant(kind: Kind, attribute: &str, theirs: &Raw, ours: &Raw, caller: Caller) -> bool {
    let first = attribute.split('.').next().unwrap_or_default();
    match (kind, first) {
        _ if attribute.ends_with("standard_attr_id") => true,
        // Neutron leaves it null in most answers.
        _ if attribute.ends_with("belongs_to_default_sg") => true,
        (Kind::Network | Kind::Router, "availability_zones") => true,
        (Kind::Router, "qos_policy_id" | "qos_network_policy_id") => true,
        (Kind::QosPolicy, "is_default") => caller == Caller::Member,
        // Neutron's lists show them past its own policy.
        (Kind::Network, name) if name == "segments" || name.starts_with("provider:") => {
            caller == Caller::Member
        }
        // What Neutron has left of a router's other gateways when its first was removed.
        (Kind::Router, "external_gateways") => !theirs.has("external_gateway_info"),
        (Kind::FloatingIp | Kind::Trunk, "status") => true,
        (Kind::SegmentRange, "id" | "created_at" | "updated_at" | "revision_number") => theirs.has("default"),
        (Kind::Quota, name) => !ours.0.contains_key(name),
        (Kind::Port, name) => port(name, theirs),
        _ => false,
    }
}

fn port(name: &str, theirs: &Raw) -> bool {
    let owner = theirs.text("device_owner");
    let is_subport = owner == "trunk:subport"
        || theirs.0.get("binding:profile").is_some_and(|it| it["parent_name"].is_string());
    let is_placed_by_the_cloud = owner.starts_with("network:") || is_subport;
    match name {
        "port_security_enabled"
        | "security_groups"
        | "allowed_address_pairs"
        | "qos_policy_id"
        | "resource_request" => owner.starts_with("network:"),
        "binding:host_id" | "binding:vif_type" | "binding:vif_details" | "bindings"
            if matches!(theirs.text("binding:vif_type"), "unbound" | "virtual") =>
        {
            true
        }
        "status" | "bindings" => is_placed_by_the_cloud,
        _ => name.starts_with("binding:") && is_placed_by_the_cloud,
    }
}
