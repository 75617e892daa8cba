//! Security groups, their rules, and what new ones start with.

use baryon_model::{
    AddressGroup, DefaultRule, DefaultStatefulness, Direction, IpVersion, Kind, Protocol, Remote,
    SecurityGroup, SecurityRule, Text, Traffic,
};
use baryon_rules::binding::has_ovn;
use baryon_rules::security::protocol;
use baryon_rules::security::rule::Ethertype;

use super::{prefix, prefixes};
use crate::Source;
use crate::draft::{Draft, derived_id};
use crate::raw::{Obstacle, Raw, Result};

pub const DEFAULT_RULES: &str = "security-groups-default-rules";

pub fn group(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    raw.skip(&["shared", "security_group_rules"]);
    let meta = raw.take_meta(draft.began)?;
    let (stateful, is_default) = (raw.take_or("stateful", true)?, meta.name == "default");
    draft.put(SecurityGroup { id: raw.take("id")?, meta, stateful, is_default });
    Ok(())
}

pub fn rule(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    raw.skip(&["normalized_cidr", "belongs_to_default_sg"]);
    let (traffic, protocol_name) = traffic(draft, raw)?;
    let (id, group) = (raw.take("id")?, raw.take("security_group_id")?);
    draft.put(SecurityRule { id, meta: raw.take_meta(draft.began)?, group, traffic, protocol_name });
    Ok(())
}

pub fn default_rule(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    if raw.text("remote_group_id") == "PARENT" {
        raw.set("remote_group_id", DefaultRule::PARENT.to_string().into());
    }
    let (traffic, protocol_name) = traffic(draft, raw)?;
    draft.put(DefaultRule {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        traffic,
        protocol_name,
        for_default_groups: raw.take("used_in_default_sg")?,
        for_other_groups: raw.take("used_in_non_default_sg")?,
        is_deleted: false,
    });
    Ok(())
}

/// For a cloud whose operator has deleted them all.
pub fn keep_built_in_rules_away(source: &Source, draft: &mut Draft) {
    if source.extensions.contains(DEFAULT_RULES) && draft.cloud.default_rules.is_empty() {
        let (direction, ip_version) = (Direction::Egress, IpVersion::V4);
        draft.put(DefaultRule {
            id: derived_id(Kind::DefaultRule, ""),
            meta: Default::default(),
            traffic: Traffic { direction, ip_version, protocol: Protocol::Any, remote: Remote::Any },
            protocol_name: None,
            for_default_groups: false,
            for_other_groups: false,
            is_deleted: true,
        });
    }
}

/// With the protocol as it was written.
fn traffic(draft: &Draft, raw: &mut Raw) -> Result<(Traffic, Option<Text>)> {
    let ip_version =
        if raw.take::<Ethertype>("ethertype")? == Ethertype::Ipv6 { IpVersion::V6 } else { IpVersion::V4 };
    let name: Option<Text> = raw.take("protocol")?;
    let (mut protocol, _) = protocol::parse(
        name.as_deref(),
        ip_version,
        raw.take("port_range_min")?,
        raw.take("port_range_max")?,
    )
    .map_err(|cause| Obstacle::of_value("protocol and ports", cause))?;
    // Neutron's OVN driver takes protocol 0 at its word. To its other drivers it means any.
    if protocol == Protocol::Any && name.is_some() && has_ovn(draft.settings) {
        protocol = Protocol::Number { number: 0, ports: None };
    }
    let text: String = raw.take_any("remote_ip_prefix")?;
    let remote = match (raw.take("remote_group_id")?, raw.take("remote_address_group_id")?) {
        (Some(group), _) => Remote::Group(group),
        (None, Some(group)) => Remote::AddressGroup(group),
        (None, None) if text.is_empty() => Remote::Any,
        (None, None) => Remote::Prefix(prefix("remote_ip_prefix", &text)?),
    };
    Ok((Traffic { direction: raw.take("direction")?, ip_version, protocol, remote }, name))
}

pub fn statefulness(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    draft.put(DefaultStatefulness {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        stateful: raw.take("stateful")?,
    });
    Ok(())
}

pub fn address_group(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    raw.skip(&["shared"]);
    draft.put(AddressGroup {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        addresses: prefixes(raw, "addresses")?,
    });
    Ok(())
}
