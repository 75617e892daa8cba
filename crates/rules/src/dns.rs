//! Which names Designate should have. They go into its outbox in the commit that changes them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use baryon_model::{Change, DnsName, DnsNameId, DnsRecords, FloatingIp, Format, Meta, Port, Text, Uuid};
use serde::{Deserialize, Serialize};

use crate::Context;
use crate::segment::range;

/// In a `dns_domain`, these stand for the record's project and for whoever names it.
pub const KEYWORDS: [&str; 4] = ["<project_id>", "<project_name>", "<user_id>", "<user_name>"];

/// Of one name. Past it one is forgotten, which Designate has only if it was sent just as its successor came.
const MAX_STALE: usize = 16;

/// What Designate has answered for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settlement {
    /// As it was when it was sent.
    pub name: DnsName,
    pub refusal: Option<String>,
}

/// A name that a port or floating IP asks for.
struct Claim<'a> {
    label: &'a str,
    domain: &'a Text,
    ips: BTreeSet<IpAddr>,
}

pub(crate) fn queue(cx: &mut Context) {
    if !cx.settings.publishes_names() || cx.format < Format::V2 {
        return;
    }
    let mut owners = BTreeSet::new();
    for change in cx.changes() {
        match change {
            Change::Port(delta) if delta.alters(|it| (&it.dns_name, &it.dns_domain, &it.fixed_ips)) => {
                owners.extend(cx.floating_ips.index.by_port.ids(delta.id).chain([delta.id.0]));
            }
            Change::FloatingIp(delta) if delta.alters(|it| it.target) => _ = owners.insert(delta.id.0),
            _ => {}
        }
    }
    owners.into_iter().for_each(|owner| follow(cx, owner));
}

fn follow(cx: &mut Context, owner: Uuid) {
    let of_port = cx.ports.get(owner.into()).and_then(|port| Some((&port.meta, of_port(cx, port)?)));
    let claim = of_port.or_else(|| {
        cx.floating_ips.get(owner.into()).and_then(|it| Some((&it.meta, of_floating_ip(cx, it)?)))
    });
    let mut name = match (cx.dns_names.get(owner.into()), &claim) {
        (Some(stored), _) => DnsName::clone(stored),
        (None, Some((meta, _))) => {
            let (id, meta) = (DnsNameId(owner), Meta::of(&meta.project));
            DnsName { id, meta, wanted: None, stale: Vec::new(), is_sent: false, refusal: None }
        }
        (None, None) => return,
    };
    let wanted = claim.map(|(_, Claim { label, domain, ips })| {
        // Keywords are filled in once: a later change, such as Nova's, must not move the name to another zone.
        let kept = name.wanted.as_ref().filter(|old| old.domain == domain).map(|old| old.zone.clone());
        let zone = kept.unwrap_or_else(|| zone_of(cx, domain, &name.meta.project));
        DnsRecords { name: format!("{label}.{zone}").into(), zone, domain: domain.clone(), ips }
    });
    if wanted == name.wanted {
        return;
    }
    let old = std::mem::replace(&mut name.wanted, wanted).filter(|_| name.refusal.is_none());
    name.stale.retain(|stale| Some(stale) != old.as_ref() && Some(stale) != name.wanted.as_ref());
    name.stale.extend(old);
    if name.stale.len() > MAX_STALE {
        name.stale.remove(MAX_STALE / 2);
    }
    cx.put(DnsName { is_sent: false, refusal: None, ..name });
}

fn zone_of(cx: &Context, domain: &str, project: &str) -> Text {
    let values = [project, &cx.caller.project_name, &cx.caller.user, &cx.caller.user_name];
    KEYWORDS
        .into_iter()
        .zip(values)
        .fold(domain.to_owned(), |zone, (keyword, value)| zone.replace(keyword, value))
        .to_lowercase()
        .into()
}

/// With no addresses yet.
fn name_of<'a>(cx: &'a Context, port: &'a Port) -> Option<Claim<'a>> {
    let domain =
        [&port.dns_domain, &cx.networks[port.network].dns_domain].into_iter().find(|it| !it.is_empty())?;
    // A fully qualified `dns_name` is in the guests' own domain.
    let label = if port.dns_name.ends_with('.') { port.dns_name.split('.').next()? } else { &port.dns_name };
    (!label.is_empty()).then_some(Claim { label, domain, ips: BTreeSet::new() })
}

/// Fixed addresses are published if their subnet says so, or else if an operator has made their network by hand.
fn of_port<'a>(cx: &'a Context, port: &'a Port) -> Option<Claim<'a>> {
    let (claim, network) = (name_of(cx, port)?, &cx.networks[port.network]);
    let marked = port.fixed_ips.iter().filter(|fixed| cx.subnets[fixed.subnet].dns_publish);
    let mut ips = BTreeSet::from_iter(marked.map(|fixed| fixed.ip));
    let is_drawn = matches!(&network.segments[..], [segment] if range::is_for_projects(cx, segment));
    if ips.is_empty() && !is_drawn && !cx.rbac_policies.is_external(network.id) {
        ips.extend(port.ips());
    }
    (!ips.is_empty()).then_some(Claim { ips, ..claim })
}

fn of_floating_ip<'a>(cx: &'a Context, floating: &'a FloatingIp) -> Option<Claim<'a>> {
    let ips = [floating.ip.into()].into();
    if floating.dns_name.is_empty() {
        return Some(Claim { ips, ..name_of(cx, &cx.ports[floating.target?.port])? });
    }
    Some(Claim { label: &floating.dns_name, domain: &floating.dns_domain, ips })
}

/// What has changed since it was sent stays in the outbox.
pub(crate) fn settle(cx: &mut Context, Settlement { name: sent, refusal }: Settlement) {
    let Some(mut name) = cx.dns_names.get(sent.id).map(|stored| DnsName::clone(stored)) else { return };
    name.stale.retain(|stale| !sent.stale.contains(stale));
    if name.wanted == sent.wanted && name.stale.is_empty() {
        (name.is_sent, name.refusal) = (true, refusal);
    }
    if name.is_sent && name.wanted.is_none() { cx.remove::<DnsName>(name.id) } else { cx.put(name) }
}
