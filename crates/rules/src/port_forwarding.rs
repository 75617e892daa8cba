//! Port forwardings: one floating IP shared among several ports, by transport port.

use std::net::IpAddr;

use baryon_model::{
    Capability, FloatingIp, FloatingIpId, Meta, PortForwarding, PortForwardingId, PortId, PortRange,
    Provider, RouterId, Target, Text, Transport,
};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::{Class, Context, Error, Managed, Result, capability, floating_ip, set};

const MAX_PER_FLOATING_IP: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub floatingip_id: FloatingIpId,
    pub protocol: Transport,
    pub internal_port_id: PortId,
    pub internal_ip_address: IpAddr,
    #[serde(flatten)]
    pub ports: Ports,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub protocol: Option<Transport>,
    pub internal_port_id: Option<PortId>,
    pub internal_ip_address: Option<IpAddr>,
    #[serde(flatten)]
    pub ports: Ports,
}

/// Each side is given as a number, or as `first:last`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ports {
    pub external_port: Option<u16>,
    pub external_port_range: Option<Text>,
    pub internal_port: Option<u16>,
    pub internal_port_range: Option<Text>,
}

impl Ports {
    /// The external and the internal range.
    fn parse(&self) -> Result<[Option<PortRange>; 2]> {
        Ok([
            range(self.external_port, self.external_port_range.as_deref())?,
            range(self.internal_port, self.internal_port_range.as_deref())?,
        ])
    }
}

fn range(port: Option<u16>, range: Option<&str>) -> Result<Option<PortRange>> {
    let Some(text) = range else { return Ok(port.map(|port| PortRange { first: port, last: port })) };
    let (first, last) = text.split_once(':').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first @ 1..), Ok(last)) if port.is_some_and(|port| (port, port) != (first, last)) => {
            invalid!("give a port or a port range, not both")
        }
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Some(PortRange { first, last })),
        _ => invalid!("'{text}' is not a port range: write first:last, from 1 to 65535"),
    }
}

impl Managed for PortForwarding {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<PortForwardingId> {
        let floating = cx.find::<FloatingIp>(new.floatingip_id)?;
        if cx.port_forwardings.by_floating_ip(floating.id).count() >= MAX_PER_FLOATING_IP {
            invalid!("a floating IP can have {MAX_PER_FLOATING_IP} port forwardings: use port ranges");
        }
        let [Some(external_ports), Some(internal_ports)] = new.ports.parse()? else {
            invalid!("a port forwarding needs its external and its internal port")
        };
        let (target, _) = find_path(cx, &floating, new.internal_port_id, Some(new.internal_ip_address))?;
        let id = cx.new_id::<Self>();
        let meta = Meta { project: floating.meta.project.clone(), ..meta };
        store(
            cx,
            Self {
                id,
                meta,
                floating_ip: floating.id,
                protocol: new.protocol,
                external_ports,
                target,
                internal_ports,
            },
        )?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut forwarding: Self, changes: Changes) -> Result<()> {
        let [external_ports, internal_ports] = changes.ports.parse()?;
        set(&mut forwarding.protocol, changes.protocol);
        set(&mut forwarding.external_ports, external_ports);
        set(&mut forwarding.internal_ports, internal_ports);
        if changes.internal_port_id.is_some() || changes.internal_ip_address.is_some() {
            let port = changes.internal_port_id.unwrap_or(forwarding.target.port);
            let floating = &cx.floating_ips[forwarding.floating_ip];
            (forwarding.target, _) = find_path(cx, floating, port, changes.internal_ip_address)?;
        }
        store(cx, forwarding)
    }

    fn delete(cx: &mut Context, forwarding: &Self) -> Result<()> {
        remove(cx, forwarding.id);
        Ok(())
    }
}

/// Neutron names a missing router differently here than for a floating IP.
fn find_path(
    cx: &Context,
    floating: &FloatingIp,
    port: PortId,
    ip: Option<IpAddr>,
) -> Result<(Target, RouterId)> {
    floating_ip::find_path(cx, floating, port, ip).map_err(|error| match &*error.name {
        "ExternalGatewayForFloatingIPNotFound" => Error::new(Class::Invalid, "BadRequest", error.message),
        _ => error,
    })
}

/// Neither side's ports may be in another forwarding.
fn ensure_ports_fit(cx: &Context, new: &PortForwarding) -> Result<()> {
    if ![1, new.external_ports.count()].contains(&new.internal_ports.count()) {
        refuse!(Invalid "BadRequest", "The internal ports must be one, or as many as the external ports.");
    }
    let is_rival = |other: &PortForwarding| other.id != new.id && other.protocol == new.protocol;
    let mut outside = cx.port_forwardings.by_floating_ip(new.floating_ip).filter(|other| is_rival(other));
    if let Some(other) = outside.find(|other| other.external_ports.overlaps(new.external_ports)) {
        refuse!(Invalid "BadRequest", "Port forwarding {} already has these external ports.", other.id);
    }
    let mut inside = cx.port_forwardings.by_port(new.target.port).filter(|other| is_rival(other));
    if inside.any(|other| other.target == new.target && other.internal_ports.overlaps(new.internal_ports)) {
        refuse!(Invalid "BadRequest", "Another port forwarding already leads to these internal ports.");
    }
    Ok(())
}

/// How many entries a forwarding takes in its router. OVN knows no ranges, and nftables cannot shift one.
pub(crate) fn entries_under(provider: &Provider, forwarding: &PortForwarding) -> usize {
    let PortForwarding { external_ports, internal_ports, .. } = *forwarding;
    let is_expanded = match provider {
        Provider::Ovn => true,
        Provider::Linux => internal_ports != external_ports && internal_ports.count() > 1,
        Provider::External(_) => false,
    };
    if is_expanded { external_ports.count() as usize } else { 1 }
}

fn entries(cx: &Context, forwarding: &PortForwarding, router: Option<RouterId>) -> usize {
    let providers = router.into_iter().flat_map(|router| cx.routers[router].providers());
    providers.map(|provider| entries_under(provider, forwarding)).max().unwrap_or(1)
}

/// A forwarding that is stored may stay as large as it is, and an operator may make any.
fn ensure_affordable(cx: &Context, new: &PortForwarding, router: RouterId) -> Result<()> {
    let stored = |it: &PortForwarding| entries(cx, it, cx.floating_ips[it.floating_ip].router);
    let (before, after) =
        (cx.port_forwardings.get(new.id).map_or(0, |old| stored(old)), entries(cx, new, Some(router)));
    if after <= before.max(1) || cx.caller.privileged {
        return Ok(());
    }
    let (max, project_max) =
        (cx.settings.quotas.max_forwarding_entries, cx.settings.quotas.max_project_forwarding_entries);
    if after > max {
        invalid!(
            "this router takes an entry for each port, so a range can have {max}: for more, give the port a floating IP of its own, or ask an operator"
        );
    }
    let used: usize = cx.port_forwardings.by_project(new.meta.project.clone()).map(|it| stored(it)).sum();
    if used - before + after > project_max {
        refuse!(
            Conflict "OverQuota",
            "A project's port forwardings can take {project_max} entries in its routers. They take {used}, and this one needs {after}."
        );
    }
    Ok(())
}

fn store(cx: &mut Context, new: PortForwarding) -> Result<()> {
    ensure_ports_fit(cx, &new)?;
    let is_new_target = cx.port_forwardings.get(new.id).is_none_or(|old| old.target != new.target);
    if is_new_target && cx.floating_ips.by_port(new.target.port).any(|other| other.target == Some(new.target))
    {
        refuse!(Conflict "PortHasBindingFloatingIP", "{} of port {} has a floating IP of its own.", new.target.ip, new.target.port);
    }
    let floating = cx.floating_ips[new.floating_ip].clone();
    if floating.target.is_some() {
        refuse!(Conflict "FloatingIPPortAlreadyAssociated", "Floating IP {} leads to a port as a whole.", floating.ip);
    }
    let (_, router) = find_path(cx, &floating, new.target.port, Some(new.target.ip.into()))?;
    let has_others = cx.port_forwardings.by_floating_ip(floating.id).any(|other| other.id != new.id);
    if has_others && floating.router != Some(router) {
        refuse!(Invalid "BadRequest", "Floating IP {} forwards through another router.", floating.ip);
    }
    let is_as_before = floating.router == Some(router)
        && cx.port_forwardings.get(new.id).is_some_and(|old| old.protocol == new.protocol);
    if new.protocol == Transport::Dccp && !is_as_before {
        capability::ensure_router_has(cx, &cx.routers[router], Capability::DccpForwarding)?;
    }
    ensure_affordable(cx, &new, router)?;
    floating_ip::ensure_qos_holds(cx, &floating, router)?;
    cx.put(new);
    cx.edit::<FloatingIp>(floating.id, |floating| floating.router = Some(router));
    cx.touch::<FloatingIp>(floating.id);
    Ok(())
}

pub(crate) fn remove(cx: &mut Context, id: PortForwardingId) {
    let floating = cx.port_forwardings[id].floating_ip;
    cx.remove::<PortForwarding>(id);
    if !cx.port_forwardings.index.by_floating_ip.contains(floating) {
        cx.edit::<FloatingIp>(floating, |floating| floating.router = None);
    }
    cx.touch::<FloatingIp>(floating);
}

#[cfg(test)]
mod tests {
    use baryon_model::Uuid;

    use crate::testing::*;

    /// Returns the request for a forwarding of these external and internal ports.
    fn forwarder(cloud: &mut Cloud) -> impl Fn(&str, &str) -> Value + use<> {
        let (public, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
        cloud.act_as_member_of("web");
        let (network, subnet) = cloud.network("10.0.0.0/24", json!({}));
        let router = cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
        cloud.run(json!({"AddInterface": [router, {"subnet_id": subnet}]})).unwrap();
        let port = cloud.new_port(network, json!({}));
        let floating = cloud.create("FloatingIp", json!({"floating_network_id": public}));
        move |external, internal| {
            let new = json!({"floatingip_id": floating, "protocol": "tcp", "internal_port_id": port.id,
                             "internal_ip_address": ips(&port)[0], "external_port_range": external, "internal_port_range": internal});
            create("PortForwarding", new)
        }
    }

    fn resize(id: Uuid, range: &str) -> Value {
        update("PortForwarding", id, json!({"external_port_range": range, "internal_port_range": range}))
    }

    #[test]
    fn a_range_is_bounded_only_where_the_router_spells_it_out() {
        for (driver, takes_plain_ranges) in [("ovn", false), ("linuxbridge", true)] {
            let mut cloud = Cloud::new(driver);
            let forward = forwarder(&mut cloud);
            cloud.assert_refused(forward("1:60000", "2:60001"), "Invalid InvalidInput: 2048");
            assert_eq!(cloud.run(forward("1:60000", "1:60000")).is_ok(), takes_plain_ranges);
        }
    }

    #[test]
    fn a_projects_forwardings_are_bounded_together_and_a_stored_one_can_stay_or_shrink() {
        let mut cloud = Cloud::new("ovn");
        let forward = forwarder(&mut cloud);
        let first = cloud.run(forward("1:2000", "1:2000")).unwrap().created()[0];
        cloud.run(forward("2001:4000", "2001:4000")).unwrap();
        cloud.assert_refused(forward("5001:7000", "5001:7000"), "Conflict OverQuota: 5000");

        let mut stricter = Cloud::with_config("ovn", "[quotas]\nmax_forwarding_entries = 10");
        stricter.snapshot = cloud.snapshot.clone();
        stricter.act_as_member_of("web");
        stricter.run(update("PortForwarding", first, json!({"description": "kept"}))).unwrap();
        stricter.run(resize(first, "1:1000")).unwrap();
        stricter.assert_refused(resize(first, "1:1001"), "Invalid InvalidInput: 10");
    }
}
