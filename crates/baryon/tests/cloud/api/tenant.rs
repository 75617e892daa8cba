//! A project that has one of everything.

use std::collections::BTreeMap;

use baryon_lab::{Api, FakeAgent};
use serde_json::{Value, json};

pub const PROJECT: &str = "owner";

pub struct Sample {
    pub key: &'static str,
    /// Where it was made, after `/v2.0/`.
    pub collection: String,
    pub id: String,
    /// What made it.
    pub input: Value,
}

pub struct Tenant {
    /// By each collection's route, such as `floatingips/{id}/port_forwardings`.
    pub samples: BTreeMap<&'static str, Sample>,
    _agent: FakeAgent,
}

impl Tenant {
    pub fn populate(admin: &Api) -> Self {
        let mut it = Self {
            samples: BTreeMap::new(),
            _agent: FakeAgent::register(admin, "host", [192, 0, 2, 1].into()),
        };
        let owner = admin.acting_as(PROJECT, "admin,service,member,reader");
        let public = admin.create("networks", json!({"router:external": true}));
        admin.subnet(&public, "203.0.113.0/24");
        let mut add = |route: &'static str, key: &'static str, parent: &str, input: Value| {
            let collection = route.replace("{id}", parent);
            let id = owner.post(&collection, json!({key: input})).expect(201)[key]["id"]
                .as_str()
                .unwrap()
                .to_owned();
            it.samples.insert(route, Sample { key, collection, id: id.clone(), input });
            id
        };

        let network = add("networks", "network", "", json!({}));
        let subnet = add(
            "subnets",
            "subnet",
            "",
            json!({"network_id": network, "ip_version": 4, "cidr": "10.0.0.0/24"}),
        );
        add("subnetpools", "subnetpool", "", json!({"name": "pool", "prefixes": ["10.8.0.0/16"]}));
        let port = add(
            "ports",
            "port",
            "",
            json!({"network_id": network, "fixed_ips": [{"ip_address": "10.0.0.9"}]}),
        );
        let router =
            add("routers", "router", "", json!({"external_gateway_info": {"network_id": public.id()}}));
        owner
            .put(&format!("routers/{router}/add_router_interface"), json!({"subnet_id": subnet}))
            .expect(200);
        let floating = add("floatingips", "floatingip", "", json!({"floating_network_id": public.id()}));
        let forwarding = json!({
            "protocol": "tcp", "external_port": 80, "internal_port": 80,
            "internal_port_id": port, "internal_ip_address": "10.0.0.9",
        });
        add("floatingips/{id}/port_forwardings", "port_forwarding", &floating, forwarding);
        let group = add("security-groups", "security_group", "", json!({}));
        add(
            "security-group-rules",
            "security_group_rule",
            "",
            json!({"security_group_id": group, "direction": "ingress"}),
        );
        add("address-groups", "address_group", "", json!({"addresses": ["10.1.0.0/16"]}));
        let grant = json!({"object_type": "network", "object_id": network, "action": "access_as_shared", "target_tenant": "friend"});
        add("rbac-policies", "rbac_policy", "", grant);
        let profile = add("service_profiles", "service_profile", "", json!({"driver": "linux"}));
        add("flavors", "flavor", "", json!({"service_type": "L3_ROUTER_NAT", "service_profiles": [profile]}));
        add("baryon/credentials", "credential", "", json!({"role": "agent", "name": "spare"}));

        add("address-scopes", "address_scope", "", json!({"ip_version": 4}));
        let [parent, subport] = [(); 2].map(|()| owner.create("ports", json!({"network_id": network})));
        let subport = json!({"port_id": subport.id(), "segmentation_type": "vlan", "segmentation_id": 7});
        add("trunks", "trunk", "", json!({"port_id": parent.id(), "sub_ports": [subport]}));
        let range = json!({"network_type": "vxlan", "minimum": 900_000, "maximum": 900_009, "shared": false, "project_id": PROJECT});
        add("network_segment_ranges", "network_segment_range", "", range);
        let rule = json!({"direction": "ingress", "protocol": "icmp"});
        add("default-security-group-rules", "default_security_group_rule", "", rule);
        let (route, key) = ("security-groups-default-statefulness", "security_groups_default_statefulness");
        add(route, key, "", json!({"stateful": true, "project_id": PROJECT}));

        let spare = owner.network("segmented");
        add("segments", "segment", "", json!({"network_id": spare.id(), "network_type": "vxlan"}));
        let policy = add("qos/policies", "policy", "", json!({}));
        let limit = add(
            "qos/policies/{id}/bandwidth_limit_rules",
            "bandwidth_limit_rule",
            &policy,
            json!({"max_kbps": 900}),
        );
        let mark = add(
            "qos/policies/{id}/dscp_marking_rules",
            "dscp_marking_rule",
            &policy,
            json!({"dscp_mark": 8}),
        );
        let least = add(
            "qos/policies/{id}/minimum_bandwidth_rules",
            "minimum_bandwidth_rule",
            &policy,
            json!({"min_kbps": 9}),
        );
        let route = "qos/policies/{id}/packet_rate_limit_rules";
        add(route, "packet_rate_limit_rule", &policy, json!({"max_kpps": 900}));
        let route = "qos/policies/{id}/minimum_packet_rate_rules";
        let least_packets = add(route, "minimum_packet_rate_rule", &policy, json!({"min_kpps": 9}));

        for (route, key, id) in [
            ("agents", "agent", admin.list("agents")[0].id().into()),
            ("qos/alias_bandwidth_limit_rules", "alias_bandwidth_limit_rule", limit),
            ("qos/alias_dscp_marking_rules", "alias_dscp_marking_rule", mark),
            ("qos/alias_minimum_bandwidth_rules", "alias_minimum_bandwidth_rule", least),
            ("qos/alias_minimum_packet_rate_rules", "alias_minimum_packet_rate_rule", least_packets),
        ] {
            it.samples.insert(route, Sample { key, collection: route.into(), id, input: json!({}) });
        }
        it
    }

    pub fn id(&self, route: &str) -> &str {
        &self.samples[route].id
    }
}
