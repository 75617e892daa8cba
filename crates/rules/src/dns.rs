//! Which names Designate should have. They go into its outbox in the commit that changes them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use baryon_model::{
    Change, DnsName, DnsNameId, DnsRecords, FloatingIp, Format, Kind, Meta, Port, Subnet, Text, Uuid,
};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::segment::range;
use crate::{Context, Result, quota};

/// In a `dns_domain`, these stand for the record's project and for whoever names it.
pub const KEYWORDS: [&str; 4] = ["<project_id>", "<project_name>", "<user_id>", "<user_name>"];

/// Of one name. Past it one is forgotten, which Designate has only if it was sent just as its successor came.
const MAX_STALE: usize = 16;

/// Of one name. Each costs requests, and perhaps a zone, that all projects share.
const MAX_REVERSED: usize = 8;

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
    reversed: BTreeSet<IpAddr>,
}

pub(crate) fn queue(cx: &mut Context) -> Result<()> {
    if !cx.settings.publishes_names() || cx.format < Format::V2 {
        return Ok(());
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
    let before = cx.dns_names.len();
    owners.into_iter().for_each(|owner| follow(cx, owner));
    if cx.dns_names.len() > before { ensure_room(cx) } else { Ok(()) }
}

/// Records the names of an imported cloud, which Designate has from Neutron already.
pub(crate) fn inherit_names(cx: &mut Context) {
    if !cx.settings.publishes_names() {
        return;
    }
    let named = cx.ports.iter().filter(|port| !port.dns_name.is_empty()).map(|port| port.id.0);
    for owner in Vec::from_iter(named.chain(cx.floating_ips.iter().map(|floating| floating.id.0))) {
        follow(cx, owner);
        if cx.dns_names.get(DnsNameId::of(owner)).is_some() {
            cx.edit::<DnsName>(DnsNameId::of(owner), |name| (name.is_sent, name.is_inherited) = (true, true));
        }
    }
}

/// A name outlives its port until Designate has forgotten it, so the quota of ports does not limit them.
fn ensure_room(cx: &Context) -> Result<()> {
    let count = |kind| cx.count(kind, &cx.caller.project);
    let most = count(Kind::Port) + count(Kind::FloatingIp) + quota::ceiling(Kind::DnsName);
    if !cx.caller.privileged && count(Kind::DnsName) > most {
        refuse!(Conflict "OverQuota", "Too many of the project's old names still wait for Designate.");
    }
    Ok(())
}

fn follow(cx: &mut Context, owner: Uuid) {
    let of_port = cx.ports.get(owner.into()).and_then(|port| Some((&port.meta, of_port(cx, port)?)));
    let claim = of_port.or_else(|| {
        cx.floating_ips.get(owner.into()).and_then(|it| Some((&it.meta, of_floating_ip(cx, it)?)))
    });
    let mut name = match (cx.dns_names.get(DnsNameId::of(owner)), &claim) {
        (Some(stored), _) => DnsName::clone(stored),
        (None, Some((meta, _))) => {
            let (id, meta) = (DnsNameId::of(owner), Meta::of(&meta.project));
            DnsName {
                id,
                meta,
                wanted: None,
                stale: Vec::new(),
                is_sent: false,
                refusal: None,
                is_inherited: false,
            }
        }
        (None, None) => return,
    };
    let wanted = claim.map(|(_, Claim { label, domain, ips, reversed })| {
        // Keywords are filled in once: a later change, such as Nova's, must not move the name to another zone.
        let kept = name.wanted.as_ref().filter(|old| old.domain == domain).map(|old| old.zone.clone());
        let zone = kept.unwrap_or_else(|| zone_of(cx, domain, &name.meta.project));
        DnsRecords { name: format!("{label}.{zone}").into(), zone, domain: domain.clone(), ips, reversed }
    });
    if wanted == name.wanted {
        return;
    }
    // Also if it was refused: Designate may have taken its addresses, and refused only a PTR record.
    let old = std::mem::replace(&mut name.wanted, wanted);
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
        .filter(|(_, value)| !value.is_empty())
        .fold(domain.to_owned(), |zone, (keyword, value)| zone.replace(keyword, value))
        .to_lowercase()
        .into()
}

/// With no addresses yet.
fn name_of<'a>(cx: &'a Context, port: &'a Port) -> Option<Claim<'a>> {
    let domain =
        [&port.dns_domain, &cx.networks[port.network].dns_domain].into_iter().find(|it| !it.is_empty())?;
    // A fully qualified `dns_name` is in the guests' own domain.
    let label = match port.dns_name.strip_suffix('.') {
        Some(full) => {
            full.strip_suffix(cx.settings.networking.dns_domain.trim_end_matches('.'))?.strip_suffix('.')?
        }
        None => port.dns_name.as_str(),
    };
    (!label.is_empty()).then_some(Claim { label, domain, ips: BTreeSet::new(), reversed: BTreeSet::new() })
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
    // A project can give a subnet of its own anybody's addresses.
    let is_operators =
        |subnet: &Subnet| !is_drawn || subnet.subnet_pool.is_some_and(|id| cx.subnet_pools[id].shared);
    let given =
        port.fixed_ips.iter().filter(|it| ips.contains(&it.ip) && is_operators(&cx.subnets[it.subnet]));
    let reversed = given.map(|fixed| fixed.ip).take(MAX_REVERSED).collect();
    (!ips.is_empty()).then_some(Claim { ips, reversed, ..claim })
}

fn of_floating_ip<'a>(cx: &'a Context, floating: &'a FloatingIp) -> Option<Claim<'a>> {
    let [ips, reversed] = [(); 2].map(|()| [floating.ip.into()].into());
    if floating.dns_name.is_empty() {
        return Some(Claim { ips, reversed, ..name_of(cx, &cx.ports[floating.target?.port])? });
    }
    Some(Claim { label: &floating.dns_name, domain: &floating.dns_domain, ips, reversed })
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

#[cfg(test)]
mod tests {
    use baryon_model::{DnsName, DnsNameId, DnsRecords, Uuid};

    use super::MAX_STALE;
    use crate::testing::*;

    const CONFIG: &str = "[ml2_type_vxlan]\nvni_ranges = 1:99
[DEFAULT]\ndns_domain = cloud.test.\nexternal_dns_driver = designate
[designate]\nauth_type = none\nurl = http://127.0.0.1:9001";

    fn cloud() -> Cloud {
        Cloud::with_config("linuxbridge", CONFIG)
    }

    /// At `10.0.0.5`, on a new network with the domain `net.test.`.
    fn port_on(cloud: &mut Cloud, mut network: Value, mut port: Value) -> Uuid {
        network["dns_domain"] = "net.test.".into();
        port["fixed_ips"] = json!([{"ip_address": "10.0.0.5"}]);
        let (network, _) = cloud.network("10.0.0.0/24", network);
        cloud.new_port(network, port).id.0
    }

    fn published_port(cloud: &mut Cloud, port: Value) -> Uuid {
        port_on(cloud, json!({"provider:network_type": "flat", "provider:physical_network": "rack1"}), port)
    }

    fn stored(cloud: &Cloud, id: Uuid) -> Option<DnsName> {
        cloud.snapshot.dns_names.get(DnsNameId::of(id)).map(|name| DnsName::clone(name))
    }

    fn line(records: &DnsRecords) -> String {
        records.ips.iter().fold(records.name.to_string(), |line, ip| format!("{line} {ip}"))
    }

    /// The name and its addresses, or nothing.
    fn wanted(cloud: &Cloud, id: Uuid) -> String {
        stored(cloud, id).and_then(|name| name.wanted.as_ref().map(line)).unwrap_or_default()
    }

    fn stale(cloud: &Cloud, id: Uuid) -> Vec<String> {
        stored(cloud, id).unwrap().stale.iter().map(line).collect()
    }

    fn settle(cloud: &mut Cloud, id: Uuid, refusal: Option<&str>) {
        let name = stored(cloud, id);
        cloud.run(json!({"SettleDnsNames": [{"name": name, "refusal": refusal}]})).unwrap();
    }

    fn edit(cloud: &mut Cloud, kind: &str, id: Uuid, changes: Value) {
        cloud.run(update(kind, id, changes)).unwrap();
    }

    #[test]
    fn only_an_address_that_an_operator_has_given_out_gets_a_ptr_record() {
        let mut cloud = cloud();
        let pool = cloud.create("SubnetPool", json!({"prefixes": ["203.0.113.0/24"], "shared": true}));
        for (pool, count) in [(None, 0), (Some(pool), 1)] {
            let network = cloud.create("Network", json!({"dns_domain": "net.test."}));
            let subnet = json!({"network_id": network, "ip_version": 4, "cidr": "203.0.113.0/24",
                                "subnetpool_id": pool, "dns_publish_fixed_ip": true});
            cloud.create("Subnet", subnet);
            let port = cloud.new_port(network, json!({"dns_name": "vm"})).id.0;
            let records = stored(&cloud, port).unwrap().wanted.unwrap();
            assert_eq!((records.ips.len(), records.reversed.len()), (1, count));
        }
    }

    #[test]
    fn a_member_cannot_fill_the_outbox_with_the_names_of_ports_that_are_gone() {
        let mut cloud = cloud();
        let first = published_port(&mut cloud, json!({}));
        let named = create("Port", json!({"network_id": cloud.port(first).network, "dns_name": "vm"}));
        cloud.act_as_member_of("p");
        let refusal = (0..1100).find_map(|_| {
            let port = cloud.run(named.clone()).map(|output| output.created()[0]);
            port.map(|port| cloud.run(delete("Port", port)).unwrap()).err()
        });
        assert_eq!(refusal.unwrap().name, "OverQuota");
    }

    #[test]
    fn fixed_addresses_are_published_only_on_a_network_that_an_operator_has_made() {
        let segment = |kind: &str, physnet: Option<&str>, id: Option<u32>| json!({"provider:network_type": kind, "provider:physical_network": physnet, "provider:segmentation_id": id});
        let mut external = segment("flat", Some("rack1"), None);
        external["router:external"] = true.into();
        let several =
            json!({"segments": [segment("vlan", Some("rack1"), Some(150)), segment("vxlan", None, Some(5))]});
        for (network, is_published) in [
            (json!({}), false),
            (segment("local", None, None), false),
            (segment("flat", Some("rack1"), None), true),
            (segment("vlan", Some("rack1"), Some(150)), false),
            (segment("vlan", Some("rack1"), Some(250)), true),
            (segment("vxlan", None, Some(5)), false),
            (segment("vxlan", None, Some(500)), true),
            (several, true),
            (external, false),
        ] {
            let mut cloud = cloud();
            let port = port_on(&mut cloud, network.clone(), json!({"dns_name": "vm"}));
            assert_eq!(
                wanted(&cloud, port),
                if is_published { "vm.net.test. 10.0.0.5" } else { "" },
                "{network}"
            );
        }
    }

    #[test]
    fn nothing_is_queued_without_a_name_a_domain_or_the_driver() {
        let mut cloud = cloud();
        published_port(&mut cloud, json!({"dns_domain": "own.test."}));
        let network = cloud.provider_network("flat", Some("rack2"));
        cloud.new_port(network, json!({"dns_name": "vm"}));
        assert_eq!(cloud.snapshot.dns_names.len(), 0);

        let mut cloud = Cloud::new("linuxbridge");
        published_port(&mut cloud, json!({"dns_name": "vm"}));
        assert_eq!(cloud.snapshot.dns_names.len(), 0);
    }

    #[test]
    fn a_subnet_can_publish_its_own_addresses_on_any_network() {
        for is_external in [false, true] {
            let mut cloud = cloud();
            let (network, _) = cloud
                .network("10.0.0.0/24", json!({"dns_domain": "net.test.", "router:external": is_external}));
            let subnet = json!({"network_id": network, "ip_version": 6, "cidr": "2001:db8::/64", "dns_publish_fixed_ip": true});
            cloud.create("Subnet", subnet);
            let fixed_ips = json!([{"ip_address": "10.0.0.5"}, {"ip_address": "2001:db8::5"}]);
            let port = cloud.new_port(network, json!({"dns_name": "vm", "fixed_ips": fixed_ips})).id.0;
            assert_eq!(wanted(&cloud, port), "vm.net.test. 2001:db8::5");
            edit(&mut cloud, "Port", port, json!({"fixed_ips": [{"ip_address": "10.0.0.5"}]}));
            assert_eq!(wanted(&cloud, port), "");
        }
    }

    #[test]
    fn a_ports_own_domain_takes_the_place_of_its_networks() {
        let mut cloud = cloud();
        let port =
            published_port(&mut cloud, json!({"dns_name": "a.b.cloud.test.", "dns_domain": "own.test."}));
        assert_eq!(wanted(&cloud, port), "a.b.own.test. 10.0.0.5");
        edit(&mut cloud, "Port", port, json!({"dns_domain": ""}));
        assert_eq!(wanted(&cloud, port), "a.b.net.test. 10.0.0.5");
    }

    #[test]
    fn keywords_are_filled_in_once() {
        let mut cloud = cloud();
        (cloud.caller.user, cloud.caller.user_name) = ("u1".into(), "Ann".into());
        cloud.caller.project_name = "shop".into();
        let domain = "<user_id>.<user_name>.<project_name>.<project_id>.test.";
        let port = published_port(&mut cloud, json!({"dns_name": "vm", "dns_domain": domain}));
        assert_eq!(wanted(&cloud, port), "vm.u1.ann.shop.p.test. 10.0.0.5");
        (cloud.caller.user_name, cloud.caller.project) = ("nova".into(), "service".into());
        edit(&mut cloud, "Port", port, json!({"dns_name": "db"}));
        assert_eq!(wanted(&cloud, port), "db.u1.ann.shop.p.test. 10.0.0.5");
    }

    #[test]
    fn a_floating_ip_has_its_own_name_or_else_follows_its_port() {
        let mut cloud = cloud();
        let (public, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
        let (network, subnet) = cloud.network("10.0.0.0/24", json!({"dns_domain": "net.test."}));
        let router = cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
        cloud.run(json!({"AddInterface": [router, {"subnet_id": subnet}]})).unwrap();
        let [a, b] = ["a", "b"].map(|name| cloud.new_port(network, json!({"dns_name": name})).id.0);
        let mut new = json!({"floating_network_id": public, "floating_ip_address": "203.0.113.77"});
        let floating = cloud.create("FloatingIp", new.clone());
        assert_eq!(stored(&cloud, floating), None);

        edit(&mut cloud, "FloatingIp", floating, json!({"port_id": a}));
        assert_eq!(wanted(&cloud, floating), "a.net.test. 203.0.113.77");
        edit(&mut cloud, "Port", a, json!({"dns_name": "c"}));
        assert_eq!(wanted(&cloud, floating), "c.net.test. 203.0.113.77");
        cloud.run(delete("Port", a)).unwrap();
        assert_eq!(wanted(&cloud, floating), "");
        cloud.run(delete("FloatingIp", floating)).unwrap();

        new["dns_name"] = "www".into();
        cloud.assert_refused(create("FloatingIp", new.clone()), "Invalid BadRequest: dns_domain");
        new["dns_domain"] = "own.test.".into();
        let named = cloud.create("FloatingIp", new);
        assert_eq!(wanted(&cloud, named), "www.own.test. 203.0.113.77");
        edit(&mut cloud, "FloatingIp", named, json!({"port_id": b}));
        assert_eq!(wanted(&cloud, named), "www.own.test. 203.0.113.77");
        cloud.run(delete("FloatingIp", named)).unwrap();
        assert_eq!(stale(&cloud, named), ["www.own.test. 203.0.113.77"]);
    }

    #[test]
    fn a_name_outlives_its_port_until_designate_has_forgotten_it() {
        for refusal in [None, Some("over quota")] {
            let mut cloud = cloud();
            let port = published_port(&mut cloud, json!({"dns_name": "vm"}));
            settle(&mut cloud, port, refusal);
            edit(&mut cloud, "Port", port, json!({"admin_state_up": false}));
            let name = stored(&cloud, port).unwrap();
            assert_eq!((name.is_sent, name.refusal.as_deref()), (true, refusal));

            cloud.run(delete("Port", port)).unwrap();
            assert_eq!(stale(&cloud, port), ["vm.net.test. 10.0.0.5"]);
            settle(&mut cloud, port, None);
            assert_eq!(stored(&cloud, port), None);
        }
    }

    #[test]
    fn a_change_while_a_name_is_being_sent_stays_in_the_outbox() {
        let mut cloud = cloud();
        let port = published_port(&mut cloud, json!({"dns_name": "a"}));
        edit(&mut cloud, "Port", port, json!({"dns_name": "b"}));
        let sent = stored(&cloud, port);
        edit(&mut cloud, "Port", port, json!({"fixed_ips": [{"ip_address": "10.0.0.6"}]}));
        cloud.run(json!({"SettleDnsNames": [{"name": sent}]})).unwrap();
        assert_eq!(wanted(&cloud, port), "b.net.test. 10.0.0.6");
        assert_eq!(stale(&cloud, port), ["b.net.test. 10.0.0.5"]);
        assert!(!stored(&cloud, port).unwrap().is_sent);
    }

    #[test]
    fn renames_during_an_outage_are_bounded_and_keep_the_name_that_designate_has() {
        let mut cloud = cloud();
        let port = published_port(&mut cloud, json!({"dns_name": "first"}));
        settle(&mut cloud, port, None);
        for number in 0..3 * MAX_STALE {
            edit(&mut cloud, "Port", port, json!({"dns_name": format!("vm{number}")}));
        }
        let stale = stale(&cloud, port);
        assert_eq!((stale.len(), stale[0].as_str()), (MAX_STALE, "first.net.test. 10.0.0.5"));
    }
}
