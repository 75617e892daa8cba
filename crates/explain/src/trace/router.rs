//! Routes and address translation.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use baryon_model::{FloatingIp, IpNet, IpVersion, Port, Provider, Role, Router};
use baryon_routing::{Gateway, PortMap, RouterPort, RouterView, lacks_live_chassis};

use super::{End, Next, Packet, Place, Stopped, Walk};
use crate::{doctor, label};

impl<'a> Walk<'a> {
    pub(super) fn enter(&mut self, router: &'a Router, port: &'a Port) -> Next<'a> {
        self.ensure_running(router)?;
        self.ensure_port_up(router, port)?;
        let got = self.packet;
        if self.translate_back(|it| it.id == router.id) {
            return self.forward(router).map(|(port, next_hop)| crossing(port, next_hop));
        }
        if let Some(floating) = self.floating_ips(router).find(|it| it.ip == got.destination.ip()) {
            self.translate_inward(floating)?;
            self.hairpin(router, port, floating)?;
        } else if got.source.is_ipv4() && self.keeps_outsiders_out(router, port) && !self.is_for(port) {
            let text = format!("With SNAT on, {} keeps outsiders from its private addresses.", label(router));
            return Err(self.stop(router, text, "Send to a floating IP or a forwarded port."));
        } else if self.cloud.ports.by_router(router.id).any(|own| self.is_for(own)) {
            return self.answer(router);
        }
        self.leave(router, Some(port), got)
    }

    /// A sender inside must seem to be outside, or the reply would skip the router. With OVN's port forwardings, the
    /// sender's own switch sees to the reply.
    fn hairpin(&mut self, router: &Router, port: &Port, floating: &FloatingIp) -> Result<(), Stopped> {
        let (source, is_from_outside) = (self.packet.source, is_gateway(port));
        let is_on_switch = router.provider == Provider::Ovn && floating.target.is_none();
        let is_stateful = |port: &Port| port.groups.iter().all(|&id| self.cloud.security_groups[id].stateful);
        let is_served = self.sender.is_some_and(|it| it.network == port.network && is_stateful(it));
        if is_on_switch && !is_from_outside && !is_served {
            let text =
                "From inside, OVN forwards ports only for stateful guests on the router's own networks.";
            return Err(self.stop(router, text, "Send to the guest's own address."));
        } else if is_on_switch && self.packet.source.ip() == self.packet.destination.ip() {
            self.packet.source.set_ip(floating.ip.into());
        } else if !is_on_switch && !is_from_outside {
            let gateway = Gateway::on(self.cloud, router, floating.network);
            self.translate_outward(router, gateway.filter(|it| it.snat || router.provider != Provider::Ovn));
            if self.packet.source == source {
                let text = "Without SNAT, a sender inside needs a floating IP of its own to reach one.";
                return Err(self.stop(router, text, "Send to the guest's own address."));
            }
        }
        Ok(())
    }

    /// `got` is the packet as it came in, through `entry` unless it is the router's own.
    pub(super) fn leave(&mut self, router: &'a Router, entry: Option<&Port>, got: Packet) -> Next<'a> {
        let (mut port, mut next_hop) = self.forward(router)?;
        if is_gateway(port) && !port.ips().any(|ip| ip == self.packet.source.ip()) {
            (port, next_hop) = self.senders_own_way_out(router, port).unwrap_or((port, next_hop));
            let is_in_scope = entry.is_some_and(|entry| self.share_scope(entry, port));
            let gateway = Gateway::all_of(self.cloud, router).find(|it| it.port.id == port.id && it.snat);
            if is_in_scope && gateway.is_some() {
                self.pass(router, "It stays in one address scope, so SNAT leaves it alone.");
            }
            self.translate_outward(router, gateway.filter(|_| !is_in_scope));
        }
        let scope = |port| RouterPort::of(self.cloud, port).scope(got.version());
        if router.provider == Provider::Linux
            && self.packet == got
            && entry.is_some_and(|it| scope(it) != scope(port))
        {
            let text = format!(
                "Between different address scopes, {} passes only what it translates.",
                label(router)
            );
            return Err(self.stop(
                router,
                text,
                "Use a floating IP, or put both subnet pools in one address scope.",
            ));
        }
        if self.packet != got || self.leaves_reply_alone(router, got) {
            self.translations.push((router, got, self.packet));
        }
        Ok(crossing(port, next_hop))
    }

    /// Of a request that it left alone. OVN always does so with a ping's, and with others if it tracks them for SNAT.
    fn leaves_reply_alone(&self, router: &Router, request: Packet) -> bool {
        let mut chassis = self.cloud.agents.chassis(()).filter_map(|agent| agent.chassis());
        router.provider != Provider::Ovn
            || request.transport.is_none()
            || router.gateways().any(|it| it.snat) && chassis.all(|it| it.ct_commit_to_zone)
    }

    /// A sender with a floating IP leaves by the gateway that has it, whichever gateway the routes choose.
    fn senders_own_way_out(&mut self, router: &Router, routed: &Port) -> Option<(&'a Port, IpAddr)> {
        let floating = self.senders_floating_ip(router)?;
        let own = Gateway::on(self.cloud, router, floating.network).filter(|it| it.port.id != routed.id)?;
        let next_hop = own.ipv4_next_hop()?;
        self.pass(floating, format!("The sender's floating IP takes it through {next_hop} instead."));
        Some((&self.cloud.ports[own.port.id], next_hop))
    }

    fn share_scope(&self, one: &Port, other: &Port) -> bool {
        RouterPort::of(self.cloud, one).shares_scope_with(&RouterPort::of(self.cloud, other), IpVersion::V4)
    }

    /// OVN's routers guard the prefixes that they translate, and the others all but the gateway's own address scope.
    fn keeps_outsiders_out(&self, router: &Router, gateway: &Port) -> bool {
        let view = RouterView::of(self.cloud, router);
        let Some(gateway) = view.gateways.iter().find(|it| it.port.id == gateway.id && it.snat) else {
            return false;
        };
        let is_in =
            |prefixes: BTreeSet<IpNet>| prefixes.iter().any(|it| it.contains(&self.packet.destination.ip()));
        if router.provider == Provider::Ovn {
            self.cloud.ovn_guards_snat(self.settings.ovn.snat_keeps_outsiders_out)
                && is_in(view.guarded_by(self.cloud, gateway))
        } else {
            !is_in(view.in_scope_of(gateway))
        }
    }

    fn answer(&mut self, router: &'a Router) -> Next<'a> {
        if self.packet.transport.is_some() {
            let text = format!("It is addressed to {} itself, which answers only pings.", label(router));
            return Err(self.stop(router, text, "Send to a guest's address or floating IP."));
        }
        self.pass(router, format!("It is addressed to {} itself.", label(router)));
        Ok(Place::Ended(End::Router(router)))
    }

    /// The port to leave by, and the next hop.
    fn forward(&mut self, router: &Router) -> Result<(&'a Port, IpAddr), Stopped> {
        let (name, destination) = (label(router), self.packet.destination.ip());
        let table = RouterView::of(self.cloud, router).routing_table();
        let routes = table.iter().filter(|(prefix, _)| prefix.contains(&destination));
        let best = routes.max_by_key(|(prefix, _)| prefix.prefix_len());
        let Some((prefix, hop, ways)) =
            best.and_then(|(prefix, hops)| Some((prefix, hops.last()?, hops.len())))
        else {
            let advice = format!(
                "Add the destination's subnet or a route, or: openstack router set --external-gateway NETWORK {}",
                router.id
            );
            return Err(self.stop(router, format!("There is no route to {destination} in {name}."), advice));
        };
        let (port, via) = (&*self.cloud.ports[hop.port], hop.via);
        let via_text = via.map(|via| format!(" through {via}")).unwrap_or_default();
        let others = if ways > 1 { format!(", or another of its {ways} next hops") } else { String::new() };
        self.pass(router, format!("In {name}, it takes the route to {prefix}{via_text}{others}."));
        self.ensure_port_up(router, port)?;
        Ok((port, via.unwrap_or(destination)))
    }

    /// Undoes what one of these routers did to the request. Returns whether this is the reply to such a one.
    pub(super) fn translate_back(&mut self, among: impl Fn(&Router) -> bool) -> bool {
        let undone =
            self.translations.iter().find(|(router, _, sent)| among(router) && sent.reply() == self.packet);
        let Some(&(router, got, sent)) = undone else { return false };
        if got != sent {
            self.packet = got.reply();
            self.pass(router, format!("For {}, it is translated back to {}.", label(router), self.packet));
        }
        true
    }

    fn translate_inward(&mut self, floating: &FloatingIp) -> Result<(), Stopped> {
        let (packet, asked) = (self.packet, self.packet.destination.port());
        let forwarded = || {
            let all = self.cloud.port_forwardings.by_floating_ip(floating.id);
            all.filter(|it| Some(it.protocol) == packet.transport).find_map(|it| {
                let ports = PortMap { external: it.external_ports, internal: it.internal_ports };
                Some((it.target.ip, ports.translate(asked)?))
            })
        };
        let Some(target) = floating.target.map(|target| (target.ip, asked)).or_else(forwarded) else {
            let text = format!("No port forwarding of the floating IP {} takes {packet}.", floating.ip);
            return Err(self.stop(floating, text, "Add one: openstack floating ip port forwarding create"));
        };
        self.packet.destination = SocketAddr::from(target);
        self.pass(floating, format!("The floating IP {} makes it {}.", floating.ip, self.packet));
        Ok(())
    }

    /// The sender's floating IP comes first. Others get the address of `shared`, if there is one.
    fn translate_outward(&mut self, router: &Router, shared: Option<Gateway>) {
        let shared = shared.filter(|_| self.packet.source.is_ipv4());
        if let Some(floating) = self.senders_floating_ip(router) {
            self.packet.source.set_ip(floating.ip.into());
            self.pass(floating, format!("The sender's floating IP makes it {}.", self.packet));
        } else if let Some(shared) = shared.and_then(|gateway| gateway.shared_ip()) {
            self.packet.source.set_ip(shared);
            self.pass(router, format!("SNAT makes it {}.", self.packet));
        }
    }

    fn ensure_running(&mut self, router: &Router) -> Result<(), Stopped> {
        let name = label(router);
        if !router.admin_up {
            let advice = format!("openstack router set --enable {}", router.id);
            return Err(self.stop(
                router,
                format!("It meets {name}, which is administratively down."),
                advice,
            ));
        }
        if router.failure.is_some() {
            let text = format!("It meets {name}, which its provider reports as failed.");
            return Err(self.stop(router, text, "An admin learns why from: baryon doctor"));
        }
        // OVN's runs on every chassis, but for its gateways.
        if router.provider != Provider::Ovn && doctor::outage(self.cloud, self.absent, router).is_some() {
            let text = format!("It meets {name}, which no live agent or driver runs.");
            return Err(self.stop(router, text, "An admin learns why from: baryon doctor"));
        }
        if let Provider::External(_) = router.provider {
            self.pass(
                router,
                format!("An external driver runs {name}. What follows is what that was asked to do."),
            );
        }
        Ok(())
    }

    fn ensure_port_up(&mut self, router: &Router, port: &Port) -> Result<(), Stopped> {
        if is_gateway(port) && lacks_live_chassis(self.cloud, router, port) {
            let text = format!("No host carries the gateway of {}.", label(router));
            return Err(self.stop(router, text, "An admin learns why from: baryon doctor"));
        }
        self.ensure_up(port)
    }

    fn senders_floating_ip(&self, router: &Router) -> Option<&'a FloatingIp> {
        self.floating_ips(router).find(|it| it.target.is_some_and(|it| it.ip == self.packet.source.ip()))
    }

    fn floating_ips(&self, router: &Router) -> impl Iterator<Item = &'a FloatingIp> + use<'a> {
        let sight = self.sight;
        self.cloud.floating_ips.by_router(router.id).map(Arc::as_ref).filter(move |it| sight.floating_ip(it))
    }
}

fn is_gateway(port: &Port) -> bool {
    matches!(port.role, Role::RouterGateway(_))
}

fn crossing(port: &Port, next_hop: IpAddr) -> Place<'_> {
    Place::Crossing { network: port.network, from: Some(port), next_hop }
}
