//! Routers, floating IPs and port forwardings.

use baryon_model::{
    FlavorId, FloatingIp, Gateway, Meta, NetworkId, Port, PortForwarding, PortRange, Provider, Router,
    RouterHosts, RouterId, Target, Text, Uuid,
};
use baryon_rules::provider;

use super::{fixed_ips, routes};
use crate::draft::Draft;
use crate::link::{FLOATING_IP_PORT, GATEWAY_PORT};
use crate::raw::{Obstacle, Raw, Result};

/// Its hosts are [linked](crate::link) later.
pub fn router(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    let (id, flavor) = (raw.take("id")?, raw.take("flavor_id")?);
    let (provider, metainfo) = provider_of(draft, flavor)?;
    if raw.take_any("distributed")? && provider != Provider::Ovn {
        let advice = format!("openstack router set --disable {id}, then --centralized, then --enable.");
        return Err(Obstacle::new("It is distributed, and the provider linux has no DVR.", advice));
    }
    let mut gateways = gateways(draft, id, raw)?.into_iter();
    let earlier = draft.cloud.routers.get(id).map(|router| router.hosts.election_token);
    raw.skip(&["status", "status_reason", "availability_zones", "enable_snat"]);
    // They repeat those of its gateway and of its external network.
    raw.skip(&["qos_policy_id", "qos_network_policy_id"]);
    draft.put(Router {
        id,
        meta: raw.take_meta(draft.began)?,
        admin_up: raw.take("admin_state_up")?,
        gateway: gateways.next(),
        routes: routes(raw, "routes")?,
        zone_hints: raw.take_any("availability_zone_hints")?,
        flavor,
        standalone: !raw.take_any::<bool>("ha")? && provider != Provider::Ovn,
        provider,
        metainfo,
        hosts: RouterHosts { election_token: earlier.unwrap_or_else(Uuid::new_v4), ..RouterHosts::default() },
        failure: None,
        extra_gateways: gateways.collect(),
        ecmp: raw.take_any("enable_default_route_ecmp")?,
        bfd: raw.take_any("enable_default_route_bfd")?,
        chassis: None,
        inherited_chassis: Default::default(),
        moving_to: None,
    });
    Ok(())
}

fn provider_of(draft: &Draft, flavor: Option<FlavorId>) -> Result<(Provider, Text)> {
    let Some(flavor) = flavor else { return Ok((provider::default(draft.settings), Text::default())) };
    let profiles = draft.cloud.flavors.get(flavor).into_iter().flat_map(|flavor| &flavor.profiles).copied();
    let mut profiles = draft.cloud.service_profiles.all_of(profiles);
    let found =
        profiles.find_map(|it| Some((provider::by_driver(draft.settings, &it.driver)?, it.metainfo.clone())));
    let advice = "List the driver of its service profile in [service_providers] service_provider.";
    found.ok_or_else(|| Obstacle::new(format!("No provider serves its flavor {flavor}."), advice))
}

/// The first is `external_gateway_info`, whose `enable_snat` holds for all.
fn gateways(draft: &mut Draft, router: RouterId, raw: &mut Raw) -> Result<Vec<Gateway>> {
    let mut shown: Vec<Raw> = raw.take_any("external_gateways")?;
    let Some(mut first) = raw.take::<Option<Raw>>("external_gateway_info")? else { return Ok(Vec::new()) };
    let (snat, policy) = (first.take_or("enable_snat", true)?, first.take("qos_policy_id")?);
    shown.insert(0, first);
    let mut gateways = Vec::<Gateway>::new();
    for gateway in &mut shown {
        let (network, ips): (NetworkId, _) =
            (gateway.take("network_id")?, fixed_ips(gateway, "external_fixed_ips")?);
        let fits = |port: &Port| {
            port.device_owner == GATEWAY_PORT
                && port.network == network
                && ips.iter().all(|it| port.fixed_ips.contains(it))
        };
        let Some(port) = draft.cloud.ports.by_device(router.to_string().into()).find(|port| fits(port))
        else {
            let advice = format!("openstack router unset --external-gateway {router}, and set it again.");
            return Err(Obstacle::of_absence(
                format!("Its gateway on network {network} has no port."),
                advice,
            ));
        };
        if gateways.iter().all(|it| it.port != port.id) {
            gateways.push(Gateway { port: port.id, snat });
        }
    }
    draft.edit::<Port>(gateways[0].port, |port| port.qos_policy = policy);
    Ok(gateways)
}

/// A floating IP shows only a part of each of its port forwardings.
pub fn child(floating_ip: &Raw) -> Option<&'static str> {
    floating_ip.has("port_forwardings").then_some("port_forwardings")
}

pub fn floating_ip(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    let (id, network, ip) =
        (raw.take("id")?, raw.take("floating_network_id")?, raw.take("floating_ip_address")?);
    let reserves = |port: &Port| port.device_owner == FLOATING_IP_PORT && port.network == network;
    let Some(floating_port) =
        draft.cloud.ports.by_ip(std::net::IpAddr::V4(ip)).find(|port| reserves(port)).map(|it| it.id)
    else {
        return Err(Obstacle::of_absence(
            "No port reserves its address.",
            format!("openstack floating ip delete {id}"),
        ));
    };
    let target = raw
        .take::<Option<_>>("port_id")?
        .zip(raw.take("fixed_ip_address")?)
        .map(|(port, ip)| Target { port, ip });
    raw.skip(&["status", "port_details", "qos_network_policy_id"]);
    let meta = raw.take_meta(draft.began)?;
    let forwarding = |it: &mut Raw| {
        Ok(PortForwarding {
            id: it.take("id")?,
            meta: Meta { project: meta.project.clone(), ..it.take_meta(draft.began)? },
            floating_ip: id,
            protocol: it.take("protocol")?,
            external_ports: ports(it, "external_port")?,
            target: Target { port: it.take("internal_port_id")?, ip: it.take("internal_ip_address")? },
            internal_ports: ports(it, "internal_port")?,
        })
    };
    raw.take_each("port_forwardings", forwarding)?.into_iter().for_each(|it| draft.put(it));
    draft.put(FloatingIp {
        id,
        meta,
        network,
        ip,
        floating_port,
        target,
        router: raw.take("router_id")?,
        qos_policy: raw.take("qos_policy_id")?,
        dns_name: raw.take_any("dns_name")?,
        dns_domain: raw.take_any("dns_domain")?,
    });
    Ok(())
}

fn ports(raw: &mut Raw, name: &str) -> Result<PortRange> {
    let range = raw.text(&format!("{name}_range")).split_once(':');
    match range.and_then(|(first, last)| first.parse().ok().zip(last.parse().ok())) {
        Some((first, last)) => Ok(PortRange { first, last }),
        None => raw.take_number(name).map(|port| PortRange { first: port, last: port }),
    }
}
