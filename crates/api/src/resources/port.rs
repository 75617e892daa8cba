//! Ports. Lists are in Neutron's order.

use std::net::IpAddr;
use std::sync::LazyLock;

use baryon_model::{AllowedAddress, Binding, Format, Mac, Network, NumaAffinity, Port, Snapshot, VnicType};

use super::{fixed_ips, fixed_ips_shape, in_text_order, look_up, qos, trunk};
use crate::describe::{Attribute, Datum, Ids, Parent, Resource, Shape, attribute, optional, required};
use crate::http::{Routes, View};

pub static PORT: LazyLock<Resource<Port>> = LazyLock::new(|| Resource {
    attributes: Attribute::standard(
        [basics(), security(), services(), quality(), binding(), hints().into()].into_iter().flatten(),
    ),
    parent: Parent::new::<Network>("network_id"),
    is_pending: Port::is_asking,
    items: |view, it| {
        // Each address is shown twice: in `dns_assignment` too.
        2 * it.fixed_ips.len()
            + it.groups.len()
            + it.allowed_addresses.len()
            + it.dhcp_options.len()
            + view.ports.index.by_parent.ids(it.id).count()
    },
    ..Resource::new("port", "ports", "/ports")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&PORT);
}

fn basics() -> Vec<Attribute<Port>> {
    vec![
        Attribute::name(),
        attribute("network_id", Shape::Id, |_, it: &Port| Datum::id(it.network))
            .required()
            .indexed(|cloud, id| look_up(&cloud.ports.index.by_network, id)),
        attribute("mac_address", Shape::Mac.nullable(), |_, it: &Port| nic_mac(it).unwrap_or(it.mac).into())
            .writable()
            .indexed(|cloud, mac| look_up(&cloud.ports.index.by_mac, mac)),
        attribute("admin_state_up", Shape::Bool, |_, it: &Port| it.admin_up.into()).writable(),
        attribute("status", Shape::TEXT, |view, it| baryon_routing::port_status(view, it).as_str().into()),
        attribute("device_id", Shape::TEXT, |_, it: &Port| (&it.device_id).into())
            .writable()
            .indexed(|cloud, device| look_up(&cloud.ports.index.by_device, device)),
        attribute("device_owner", Shape::TEXT, |_, it: &Port| (&it.device_owner).into()).writable(),
        attribute("fixed_ips", fixed_ips_shape(), |_, it: &Port| fixed_ips(&it.fixed_ips))
            .writable()
            .indexed(by_fixed_ip),
        attribute("ip_allocation", Shape::TEXT, |_, it| it.ip_allocation.as_str().into()),
    ]
}

/// A guest that has a whole NIC has that NIC's MAC, which Nova tells.
fn nic_mac(Port { binding, .. }: &Port) -> Option<Mac> {
    (binding.vnic_type == VnicType::DirectPhysical).then(|| binding.profile.device_mac())?
}

fn by_fixed_ip<'a>(cloud: &'a Snapshot, filter: &str) -> Option<Ids<'a>> {
    match filter.split_once('=')? {
        ("ip_address", ip) => look_up(&cloud.ports.index.by_ip, ip),
        ("subnet_id", id) => look_up(&cloud.ports.index.by_subnet, id),
        _ => None,
    }
}

fn security() -> Vec<Attribute<Port>> {
    let pair = Shape::Object(vec![
        required("ip_address", Shape::TEXT),
        optional("mac_address", Shape::Mac.nullable()),
    ]);
    vec![
        attribute("port_security_enabled", Shape::Bool, |_, it: &Port| it.port_security.into()).writable(),
        attribute("security_groups", Shape::Id.set().clearable(), |_, it: &Port| {
            Datum::ids(it.groups.iter().copied())
        })
        .writable()
        .indexed(|cloud, id| look_up(&cloud.ports.index.by_group, id)),
        attribute("allowed_address_pairs", pair.list().clearable(), |_, it: &Port| {
            let mut pairs = Vec::from_iter(&it.allowed_addresses);
            pairs.sort_by_cached_key(|it| (it.mac, it.ip.to_string()));
            Datum::list(
                pairs.into_iter().map(|it| [("mac_address", it.mac.into()), ("ip_address", as_written(it))]),
            )
        })
        .writable(),
    ]
}

fn as_written(allowed: &AllowedAddress) -> Datum<'_> {
    if allowed.prefix_len.is_some() { allowed.pair().prefix.into() } else { allowed.ip.into() }
}

fn services() -> Vec<Attribute<Port>> {
    let option = Shape::Object(vec![
        required("opt_name", Shape::Text(64)),
        required("opt_value", Shape::TEXT.nullable()),
        optional("ip_version", Shape::Int(4, 6)),
    ]);
    let name =
        Shape::Object(["ip_address", "hostname", "fqdn"].map(|name| required(name, Shape::TEXT)).into());
    vec![
        attribute("extra_dhcp_opts", option.list().nullable(), |_, it: &Port| {
            let mut options = Vec::from_iter(&it.dhcp_options);
            options.sort_by_key(|it| (&it.opt_name, it.ip_version));
            Datum::list(options.into_iter().map(|option| {
                let version = u8::from(option.ip_version).into();
                [
                    ("opt_name", (&option.opt_name).into()),
                    ("opt_value", (&option.opt_value).into()),
                    ("ip_version", version),
                ]
            }))
        })
        .writable()
        .refused_as("InvalidInput"),
        attribute("dns_name", Shape::Dns { is_domain: false }, |_, it: &Port| (&it.dns_name).into())
            .writable(),
        attribute("dns_domain", Shape::Dns { is_domain: true }, |_, it: &Port| (&it.dns_domain).into())
            .writable()
            .since(Format::V2),
        attribute("dns_assignment", name.list(), dns_assignment),
    ]
}

fn dns_assignment<'a>(view: &'a View, port: &'a Port) -> Datum<'a> {
    let published =
        view.dns_names.get(baryon_model::DnsNameId::of(port.id.0)).and_then(|name| name.wanted.as_ref());
    let domain =
        published.map_or(&view.settings().networking.dns_domain, |it| &it.zone).trim_end_matches('.');
    Datum::list(in_text_order(port.ips(), |ip| *ip).into_iter().map(|ip| names_of(port, ip, domain)))
}

fn names_of<'a>(port: &'a Port, ip: IpAddr, domain: &str) -> Datum<'a> {
    let hostname = match port.dns_name.as_str() {
        "" => baryon_model::generated_name(ip),
        name => name.into(),
    };
    let fqdn = if port.dns_name.ends_with('.') {
        (&port.dns_name).into()
    } else {
        [&hostname, ".", domain, "."].concat().into()
    };
    [("ip_address", ip.into()), ("hostname", hostname.into()), ("fqdn", fqdn)].into()
}

fn quality() -> Vec<Attribute<Port>> {
    vec![
        attribute("qos_policy_id", Shape::Id.nullable(), |_, it: &Port| Datum::id_or_null(it.qos_policy))
            .writable(),
        attribute("qos_network_policy_id", Shape::Id.nullable(), |view, it| {
            Datum::id_or_null(view.networks.get(it.network).and_then(|network| network.qos_policy))
        }),
        attribute("resource_request", Shape::Free.nullable(), qos::resource_request),
    ]
}

fn binding() -> Vec<Attribute<Port>> {
    vec![
        attribute("binding:host_id", Shape::TEXT.clearable(), |_, it: &Port| (&it.binding.host).into())
            .writable()
            .indexed(|cloud, host| look_up(&cloud.ports.index.by_host, host)),
        attribute("binding:vnic_type", Shape::word(VnicType::ALL), |_, it: &Port| {
            it.binding.vnic_type.as_str().into()
        })
        .writable(),
        attribute("binding:profile", Shape::Free.clearable(), |_, it: &Port| {
            it.binding.profile.as_written().into()
        })
        .writable(),
        attribute("binding:vif_type", Shape::TEXT, |_, it| it.binding.vif_type().into()),
        attribute("binding:vif_details", Shape::Free, |_, it| vif_details(&it.binding)),
    ]
}

/// What Nova and the host need to know to attach it.
fn hints() -> [Attribute<Port>; 4] {
    let numa = Shape::word(NumaAffinity::ALL).nullable();
    [
        attribute("trunk_details", Shape::Free, trunk::details),
        attribute("device_profile", Shape::TEXT.nullable(), |_, it: &Port| it.device_profile.as_ref().into())
            .initial(),
        attribute("numa_affinity_policy", numa, |_, it: &Port| {
            it.numa_affinity.map(NumaAffinity::as_str).into()
        })
        .writable(),
        attribute("propagate_uplink_status", Shape::Bool, |_, it: &Port| (!it.ignores_uplink).into())
            .writable(),
    ]
    .map(|it| it.since(Format::V2))
}

/// The driver's details, with who bound the port and what that back end carries.
pub fn vif_details(binding: &Binding) -> Datum<'_> {
    let Some(bound) = binding.bound() else { return Datum::Map(Vec::new()) };
    let drivers =
        bound.levels.iter().enumerate().map(|(level, it)| (level.to_string().into(), (&it.driver).into()));
    let added = [
        ("bound_drivers", Datum::Map(drivers.collect())),
        ("connectivity", bound.connectivity.as_str().into()),
    ];
    let own =
        bound.details.iter().filter(|(name, _)| !matches!(name.as_str(), "bound_drivers" | "connectivity"));
    let own = own.map(|(name, value)| (name.as_str(), Datum::Json(value)));
    let mut members = Vec::with_capacity(bound.details.len() + added.len());
    members.extend(own.chain(added).map(|(name, value)| (name.into(), value)));
    Datum::Map(members)
}

#[cfg(test)]
mod tests {
    use baryon_model::{Bound, Connectivity, FreeForm, Level, Outcome, Segment, Uuid};
    use baryon_rules::port::New;
    use serde_json::json;

    use super::*;
    use crate::describe::Operation;

    #[test]
    fn vif_details_name_each_levels_driver_and_the_connectivity() {
        let levels =
            ["racks", "calico"].map(|name| Level { driver: name.into(), segment: Segment::Local }).into();
        let details = FreeForm::from_iter([("port_filter".into(), true.into())]).into();
        let bound = Bound { vif_type: "tap".into(), details, connectivity: Connectivity::L3, levels };
        let binding = Binding { outcome: Outcome::Bound(Box::new(bound)), ..Binding::default() };
        let expected = json!({"port_filter": true, "connectivity": "l3", "bound_drivers": {"0": "racks", "1": "calico"}});
        assert_eq!(json!(vif_details(&binding)), expected);
        assert_eq!(json!(vif_details(&Binding::default())), json!({}));
    }

    #[test]
    fn an_input_reaches_the_rules_in_its_one_spelling() {
        let input = json!({"name": "vm", "network_id": Uuid::nil(), "admin_state_up": "False", "binding:host_id": null});
        let mut input = serde_json::from_value(input).unwrap();
        PORT.validate(Operation::Create, &mut input).unwrap();
        assert!(PORT.validate(Operation::Update, &mut input).is_err(), "a port stays on its network");
        let (standard, New { changes, .. }) = PORT.command(input).unwrap();
        assert_eq!((standard.name, changes.admin_state_up), (Some("vm".into()), Some(false)));
        assert_eq!(changes.binding.host.unwrap(), "");
    }
}
