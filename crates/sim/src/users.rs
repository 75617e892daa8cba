//! Users who send random requests. The rules refuse a good part of them, as they should.

use baryon_model::{Provider, QosRuleType, Record, Role, Snapshot, Table, Uuid};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::cloud::{Cloud, chassis, create, delete, update};

/// Gives the cloud a routed network to start from, since chance alone seldom gets as far as a floating IP.
pub fn furnish(cloud: &mut Cloud) {
    cloud.run(chassis(1, true)).unwrap();
    let policy = cloud.create("QosPolicy", json!({"is_default": true}));
    cloud.create("QosRule", json!({"qos_policy_id": policy, "type": "bandwidth_limit", "max_kbps": 1000}));
    cloud.create("QosPolicy", json!({}));
    let scope = cloud.create("AddressScope", json!({"ip_version": 4}));
    cloud.create("SubnetPool", json!({"prefixes": ["172.16.0.0/16"], "address_scope_id": scope}));
    let (public, _) =
        cloud.network("203.0.113.0/24", json!({"router:external": true, "provider:network_type": "vlan"}));
    for (number, provider) in
        [Provider::Ovn, Provider::Linux, Provider::External("5g".into())].into_iter().enumerate()
    {
        let (network, subnet) = cloud.network(&format!("10.{number}.0.0/24"), json!({}));
        let router = cloud.router(provider);
        cloud
            .run(update("Router", router, json!({"external_gateway_info": {"network_id": public}})))
            .unwrap();
        cloud.run(json!({"AddInterface": [router, {"subnet_id": subnet}]})).unwrap();
        let port = cloud.create("Port", json!({"network_id": network}));
        cloud.create("FloatingIp", json!({"floating_network_id": public, "port_id": port}));
        let forwarder = cloud.create("FloatingIp", json!({"floating_network_id": public}));
        let port = cloud.create("Port", json!({"network_id": network}));
        let ip = cloud.snapshot.ports[port.into()].fixed_ips[0].ip;
        cloud.create(
            "PortForwarding",
            json!({"floatingip_id": forwarder, "protocol": "tcp", "external_port": 2222,
                   "internal_port_id": port, "internal_ip_address": ip, "internal_port": 22}),
        );
    }
    furnish_with_two_gateways(cloud, public, policy);
}

fn furnish_with_two_gateways(cloud: &mut Cloud, public: Uuid, policy: Uuid) {
    let (second, _) =
        cloud.network("192.0.2.0/24", json!({"router:external": true, "provider:network_type": "vlan"}));
    let (network, subnet) = cloud.network("10.3.0.0/24", json!({"provider:network_type": "vlan"}));
    let router = cloud.create("Router", json!({"enable_default_route_bfd": true}));
    cloud
        .run(json!({"EditGateways": [router, "add", [{"network_id": public}, {"network_id": second}]]}))
        .unwrap();
    cloud.run(json!({"AddInterface": [router, {"subnet_id": subnet}]})).unwrap();
    let port = cloud.create("Port", json!({"network_id": network}));
    cloud.create(
        "FloatingIp",
        json!({"floating_network_id": second, "port_id": port, "qos_policy_id": policy}),
    );
    cloud.create(
        "Port",
        json!({"network_id": network, "binding:vnic_type": "baremetal", "binding:host_id": "node"}),
    );
}

/// Sends requests until one changes something. It must leave every invariant whole.
pub fn act(cloud: &mut Cloud, random: &mut Rng) {
    let before = cloud.changes.len();
    while cloud.changes.len() == before {
        if let Some(request) = (User { cloud: &cloud.snapshot, random }).request() {
            let _ = cloud.run(request);
        }
    }
    assert_eq!(baryon_model::check(&cloud.snapshot), [], "after {:#?}", &cloud.changes[before..]);
}

struct User<'a> {
    cloud: &'a Snapshot,
    random: &'a mut Rng,
}

impl User<'_> {
    fn request(&mut self) -> Option<Value> {
        match self.random.u8(..17) {
            0..2 => self.network(),
            2..6 => self.port(),
            6..8 => self.security(),
            8..10 => self.router(),
            10 => self.qos(),
            11..13 => self.trunk(),
            13 => self.address_scope(),
            14 => self.gateways(),
            _ => self.floating_ip(),
        }
    }

    fn any<R: Record>(&mut self, table: &Table<R>) -> Option<Uuid> {
        self.random.choice(Vec::from_iter(table.iter())).map(|record| record.id().into())
    }

    fn one_of<const N: usize>(&mut self, choices: [Value; N]) -> Value {
        self.random.choice(choices).unwrap()
    }

    fn network(&mut self) -> Option<Value> {
        let (network, subnet) = (self.any(&self.cloud.networks)?, self.any(&self.cloud.subnets)?);
        let (n, flag) = (self.random.u16(1..200), self.random.bool());
        let mode = self.one_of([json!("slaac"), json!("dhcpv6-stateless"), json!("dhcpv6-stateful")]);
        let nexthop = self.cloud.subnets[subnet.into()].cidr.hosts().nth(9)?;
        Some(self.one_of([
            create("Network", json!({"provider:network_type": if flag { "vlan" } else { "geneve" }})),
            create(
                "Network",
                json!({"provider:network_type": "vlan", "vlan_transparent": flag, "qinq": !flag}),
            ),
            update("Network", network, json!({"name": format!("\"net\\ {n}\0")})),
            update("Network", network, json!({"mtu": 1280 + n})),
            update("Network", network, json!({"admin_state_up": flag})),
            update("Network", network, json!({"dns_domain": format!("d{n}.test.")})),
            delete("Network", network),
            create(
                "Subnet",
                json!({"network_id": network, "ip_version": 4, "cidr": format!("10.9.{n}.0/24")}),
            ),
            create(
                "Subnet",
                json!({"network_id": network, "ip_version": 6, "cidr": format!("fd00:{n}::/64"),
                       "ipv6_ra_mode": mode, "ipv6_address_mode": mode}),
            ),
            update("Subnet", subnet, json!({"enable_dhcp": flag})),
            update("Subnet", subnet, json!({"gateway_ip": null})),
            update("Subnet", subnet, json!({"dns_nameservers": [nexthop]})),
            update(
                "Subnet",
                subnet,
                json!({"host_routes": [{"destination": "10.77.0.0/16", "nexthop": nexthop}]}),
            ),
            delete("Subnet", subnet),
        ]))
    }

    fn port(&mut self) -> Option<Value> {
        let (id, other) = (self.any(&self.cloud.ports)?, self.any(&self.cloud.ports)?);
        let (port, other) = (&self.cloud.ports[id.into()], &self.cloud.ports[other.into()]);
        let mut neighbours = self.cloud.ports.by_network(port.network).filter(|it| it.role == Role::Guest);
        let shared = neighbours.find(|it| it.id != port.id).and_then(|it| it.ips().next());
        let (group, n, flag) =
            (self.any(&self.cloud.security_groups), self.random.u8(..4), self.random.bool());
        let change = |changes| update("Port", id, changes);
        Some(self.one_of([
            create("Port", json!({"network_id": other.network})),
            create("Port", json!({"network_id": port.network, "dns_name": format!("vm{n}")})),
            change(json!({"binding:host_id": if n == 0 { String::new() } else { format!("host{n}") }})),
            change(json!({"admin_state_up": flag})),
            change(json!({"mac_address": null})),
            change(json!({"fixed_ips": [{"subnet_id": other.fixed_ips.first().map(|it| it.subnet)}]})),
            change(
                json!({"port_security_enabled": flag, "security_groups": [], "allowed_address_pairs": []}),
            ),
            change(json!({"security_groups": [group]})),
            change(json!({"allowed_address_pairs": [{"ip_address": shared}]})),
            change(json!({"extra_dhcp_opts": [{"opt_name": "wpad", "opt_value": flag.then_some("x")}]})),
            change(json!({"dns_name": "v".repeat(n.into())})),
            change(json!({"binding:vnic_type": if n % 2 == 0 { "baremetal" } else { "normal" }})),
            delete("Port", id),
        ]))
    }

    fn security(&mut self) -> Option<Value> {
        let (group, remote) =
            (self.any(&self.cloud.security_groups)?, self.any(&self.cloud.security_groups)?);
        let addresses = self.any(&self.cloud.address_groups).unwrap_or_default();
        let (rule, n, flag) =
            (self.any(&self.cloud.security_rules)?, self.random.u8(1..), self.random.bool());
        let allow = |key: &str, remote: Uuid| {
            let rule = json!({"security_group_id": group, "direction": "ingress", "protocol": "tcp",
                              "port_range_min": n, "port_range_max": 255, key: remote});
            create("SecurityRule", rule)
        };
        Some(self.one_of([
            create("SecurityGroup", json!({})),
            update("SecurityGroup", group, json!({"stateful": flag})),
            delete("SecurityGroup", group),
            allow("remote_group_id", remote),
            allow("remote_address_group_id", addresses),
            delete("SecurityRule", rule),
            create("AddressGroup", json!({"addresses": ["fd00::/8"]})),
            json!({"AddAddresses": [addresses, [format!("10.{n}.0.0/16")]]}),
            delete("AddressGroup", addresses),
        ]))
    }

    fn router(&mut self) -> Option<Value> {
        let (router, subnet) = (self.any(&self.cloud.routers)?, self.any(&self.cloud.subnets)?);
        let (public, port) = (self.public()?, self.any(&self.cloud.ports)?);
        let (n, flag) = (self.random.u8(1..8), self.random.bool());
        let nexthop = self.cloud.subnets[subnet.into()].cidr.hosts().nth(9)?;
        let change = |changes| update("Router", router, changes);
        Some(self.one_of([
            create("Router", json!({})),
            change(json!({"admin_state_up": flag})),
            change(json!({"external_gateway_info": {"network_id": public, "enable_snat": flag}})),
            change(json!({"external_gateway_info": {}})),
            change(json!({"routes": [{"destination": format!("10.8.{n}.0/24"), "nexthop": nexthop}]})),
            json!({"AddInterface": [router, {"subnet_id": subnet}]}),
            json!({"AddInterface": [router, {"port_id": port}]}),
            json!({"RemoveInterface": [router, {"subnet_id": subnet}]}),
            delete("Router", router),
            chassis(n, flag),
            delete("Agent", Uuid::from_u128(n.into())),
        ]))
    }

    fn trunk(&mut self) -> Option<Value> {
        let (trunk, port) = (self.any(&self.cloud.trunks).unwrap_or_default(), self.any(&self.cloud.ports)?);
        let subport =
            self.random.choice(Vec::from_iter(self.cloud.ports.iter().filter(|it| it.subport.is_some())));
        let tagged =
            json!({"port_id": port, "segmentation_type": "vlan", "segmentation_id": self.random.u8(1..9)});
        let parent = self.cloud.trunks.get(trunk.into()).map_or(port, |it| it.parent.0);
        let host = format!("host{}", self.random.u8(1..4));
        Some(self.one_of([
            create("Trunk", json!({"port_id": port})),
            json!({"AddSubports": [trunk, [tagged]]}),
            json!({"AddSubports": [trunk, [tagged]]}),
            update("Port", parent, json!({"binding:host_id": host})),
            json!({"RemoveSubports": [trunk, [{"port_id": subport.map(|it| it.id)}]]}),
            delete("Trunk", trunk),
        ]))
    }

    fn address_scope(&mut self) -> Option<Value> {
        let (pool, network) = (self.any(&self.cloud.subnet_pools)?, self.any(&self.cloud.networks)?);
        let (scope, public) = (self.any(&self.cloud.address_scopes), self.public()?);
        Some(self.one_of([
            json!({"OnboardSubnets": [pool, network]}),
            json!({"OnboardSubnets": [pool, public]}),
            update("SubnetPool", pool, json!({"address_scope_id": scope})),
            update("SubnetPool", pool, json!({"address_scope_id": null})),
        ]))
    }

    fn gateways(&mut self) -> Option<Value> {
        let (router, public, flag) = (self.any(&self.cloud.routers)?, self.public()?, self.random.bool());
        let (policy, chassis) = (self.any(&self.cloud.qos_policies), self.any(&self.cloud.agents)?);
        let edit =
            |action| json!({"EditGateways": [router, action, [{"network_id": public, "enable_snat": flag}]]});
        let limited = json!({"network_id": public, "qos_policy_id": policy.filter(|_| flag)});
        Some(self.one_of([
            edit("add"),
            edit("update"),
            edit("remove"),
            update("Router", router, json!({"external_gateway_info": limited})),
            update("Router", router, json!({"enable_default_route_ecmp": flag})),
            update("Router", router, json!({"enable_default_route_bfd": flag})),
            json!({"ScheduleRouter": [router, chassis, null]}),
            json!({"UnscheduleRouter": [router, chassis]}),
        ]))
    }

    fn floating_ip(&mut self) -> Option<Value> {
        let (public, port) = (self.public()?, self.any(&self.cloud.ports)?);
        let floating = self.any(&self.cloud.floating_ips).unwrap_or_default();
        let forwarding = self.any(&self.cloud.port_forwardings).unwrap_or_default();
        let (ip, n) = (self.cloud.ports[port.into()].ips().next()?, self.random.u16(1..));
        let protocol = self.one_of([json!("tcp"), json!("udp")]);
        Some(self.one_of([
            create("FloatingIp", json!({"floating_network_id": public})),
            update("FloatingIp", floating, json!({"port_id": port})),
            update("FloatingIp", floating, json!({"port_id": null})),
            delete("FloatingIp", floating),
            create(
                "PortForwarding",
                json!({"floatingip_id": floating, "protocol": protocol, "external_port": n,
                       "internal_port_id": port, "internal_ip_address": ip, "internal_port": n}),
            ),
            delete("PortForwarding", forwarding),
        ]))
    }

    fn qos(&mut self) -> Option<Value> {
        let (policy, rule) =
            (self.any(&self.cloud.qos_policies), self.any(&self.cloud.qos_rules).unwrap_or_default());
        let (port, network) = (self.any(&self.cloud.ports)?, self.any(&self.cloud.networks)?);
        let amounts = json!({"max_kbps": self.random.u8(..4), "max_burst_kbps": self.random.u8(..2),
                             "max_kpps": self.random.u8(..3), "min_kbps": self.random.u8(..2), "dscp_mark": 8 * self.random.u8(..4),
                             "direction": self.one_of([json!("ingress"), json!("egress")])});
        let floating = self.any(&self.cloud.floating_ips).unwrap_or_default();
        let mut new = amounts.clone();
        new["qos_policy_id"] = json!(policy);
        new["type"] = json!(self.random.choice(QosRuleType::ALL));
        Some(self.one_of([
            create("QosRule", new),
            update("QosRule", rule, amounts),
            delete("QosRule", rule),
            update("Port", port, json!({"qos_policy_id": policy})),
            update("Port", port, json!({"qos_policy_id": null})),
            update("Network", network, json!({"qos_policy_id": policy})),
            update("Network", network, json!({"qos_policy_id": null})),
            update("FloatingIp", floating, json!({"qos_policy_id": policy})),
            update("FloatingIp", floating, json!({"qos_policy_id": null})),
        ]))
    }

    fn public(&mut self) -> Option<Uuid> {
        let external = self.cloud.networks.iter().filter(|it| self.cloud.rbac_policies.is_external(it.id));
        self.random.choice(Vec::from_iter(external)).map(|it| it.id.0)
    }
}
