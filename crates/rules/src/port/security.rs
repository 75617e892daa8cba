//! A port's port security, groups and allowed address pairs.

use std::net::IpAddr;

use baryon_model::{AllowedAddress, IpNet, Mac, Network, Port, SecurityGroup, SecurityGroupId, Text};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::security::group;
use crate::{Context, Result, set};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SecurityChanges {
    pub port_security_enabled: Option<bool>,
    pub security_groups: Option<Vec<SecurityGroupId>>,
    pub allowed_address_pairs: Option<Vec<AddressPairRequest>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddressPairRequest {
    /// An address or a prefix.
    pub ip_address: Text,
    /// By default the port's own.
    pub mac_address: Option<Mac>,
}

impl SecurityChanges {
    /// A new port is as secure as its network, and in its project's default group. Network devices are trusted.
    pub(super) fn fill_defaults(
        &mut self,
        cx: &mut Context,
        port: &Port,
        network: &Network,
        owner: Option<&str>,
    ) {
        let is_trusted = owner.is_some_and(|owner| owner.starts_with("network:"));
        if *self.port_security_enabled.get_or_insert(network.port_security && !is_trusted)
            && self.security_groups.is_none()
        {
            self.security_groups = Some(Vec::from_iter(group::default_of(cx, &port.meta.project)));
        }
    }

    pub(super) fn apply(self, cx: &Context, port: &mut Port) -> Result<()> {
        set(&mut port.port_security, self.port_security_enabled);
        if let Some(pairs) = self.allowed_address_pairs {
            port.allowed_addresses = checked_pairs(cx, port.mac, &pairs)?;
            ensure_no_foreign_mac(cx, port)?;
        }
        if !port.port_security && !port.allowed_addresses.is_empty() {
            refuse!(Conflict "AddressPairAndPortSecurityRequired", "Allowed address pairs need port security.");
        }
        if let Some(groups) = self.security_groups {
            if !port.port_security && !groups.is_empty() {
                refuse!(Invalid "PortSecurityAndIPRequiredForSecurityGroups", "Security groups need port security.");
            }
            port.groups = checked_groups(cx, port, groups)?;
        }
        if !port.port_security && !port.groups.is_empty() {
            refuse!(Conflict "PortSecurityPortHasSecurityGroup", "Remove the port's security groups before its port security.");
        }
        Ok(())
    }
}

fn checked_groups(
    cx: &Context,
    port: &Port,
    mut groups: Vec<SecurityGroupId>,
) -> Result<Vec<SecurityGroupId>> {
    groups.sort();
    groups.dedup();
    // One that an admin attached may stay, though the caller cannot see it.
    for added in groups.iter().filter(|group| !port.groups.contains(group)) {
        cx.find::<SecurityGroup>(*added)?;
    }
    let stateful = groups.iter().filter(|group| cx.security_groups[**group].stateful).count();
    if stateful != 0 && stateful != groups.len() {
        refuse!(Conflict "SecurityGroupConflict", "A port's security groups must be all stateful or all stateless.");
    }
    Ok(groups)
}

/// A back end may deliver a MAC's frames to any port that claims it, answers from the metadata service included.
fn ensure_no_foreign_mac(cx: &Context, port: &Port) -> Result<()> {
    let mut holders = port.allowed_addresses.iter().flat_map(|allowed| cx.ports.by_mac(allowed.mac));
    match holders.find(|other| other.network == port.network && !cx.caller.owns(&***other)) {
        Some(other) => {
            refuse!(Conflict "MacAddressInUse", "Another project's port on the network has the MAC address {}.", other.mac)
        }
        None => Ok(()),
    }
}

fn checked_pairs(cx: &Context, own_mac: Mac, requests: &[AddressPairRequest]) -> Result<Vec<AllowedAddress>> {
    let max = cx.settings.networking.max_allowed_address_pair;
    if requests.len() > max {
        refuse!(Invalid "AllowedAddressPairExhausted", "A port can have {max} allowed address pairs.");
    }
    let mut allowed: Vec<AllowedAddress> = Vec::new();
    for AddressPairRequest { ip_address, mac_address } in requests {
        let (ip, prefix_len) = match (ip_address.parse::<IpAddr>(), ip_address.parse::<IpNet>()) {
            (Ok(ip), _) => (ip, None),
            (_, Ok(prefix)) => (prefix.addr(), Some(prefix.prefix_len())),
            _ => invalid!("'{ip_address}' is neither an IP address nor a prefix"),
        };
        let address = AllowedAddress { mac: mac_address.unwrap_or(own_mac), ip, prefix_len };
        if ip.is_multicast() || !address.mac.is_unicast() {
            invalid!("{ip_address} with {} is not a unicast address pair", address.mac);
        }
        if allowed.contains(&address) {
            refuse!(Invalid "DuplicateAddressPairInRequest", "{ip_address} with {} is listed twice.", address.mac);
        }
        allowed.push(address);
    }
    Ok(allowed)
}
