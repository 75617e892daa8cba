//! The operations of the Networking API that are no collection's.

use baryon_model::VnicType;
use baryon_rules::quota::LIMITED;
use baryon_rules::router::gateway::Action;
use serde_json::{Value, json};

use super::collection::links;
use super::schema::{Side, array, envelope, named, with_member};
use super::{Contract, Document};
use crate::describe::{Shape, optional};
use crate::http::Method;
use crate::resources::{gateway, trunk};

impl Document {
    /// After the collections, whose schemas these use.
    pub(super) fn add_actions(&mut self) {
        self.add_discovery();
        self.add_bindings();
        self.add_router_actions();
        self.add_quotas();
        self.add_flavor_actions();
        self.add_addresses();
        self.add_rule_types();
        self.add_scheduling();
        self.add_subports();
        self.add_pool_actions();

        let token = with_member(self.schemas["credential"].clone(), "token", &Shape::TEXT);
        let issue = Contract::new("Issue a token, which only this answer shows")
            .takes(envelope("credential", named("credential_create")));
        self.describe(Method::POST, "/baryon/credentials", issue.gives(201, envelope("credential", token)));
    }

    fn add_discovery(&mut self) {
        let resource = record(["name", "collection"], [("links", links())]);
        self.get("", "List the core resources", "resources", array(resource));
        let extension =
            record(["name", "alias", "description"], [("updated", Shape::Time), ("links", links())]);
        self.get("/extensions", "List the extensions", "extensions", array(extension.clone()));
        self.get("/extensions/{alias}", "Show one extension", "extension", extension);
        let zone = record(["name", "resource", "state"], []);
        self.get("/availability_zones", "List the availability zones", "availability_zones", array(zone));
    }

    fn add_bindings(&mut self) {
        let (all, one) = ("/ports/{id}/bindings", "/ports/{id}/bindings/{child}");
        let vnic_type = ("vnic_type", Shape::word(VnicType::ALL));
        self.schemas["binding"] = record(
            ["host", "status", "vif_type"],
            [vnic_type.clone(), ("profile", Shape::Free), ("vif_details", Shape::Free)],
        );
        let request =
            shape(["host", "project_id", "tenant_id"], [vnic_type, ("profile", Shape::Free.clearable())]);
        let write = |summary, status| {
            let contract = Contract::new(summary).takes(envelope("binding", request.schema(Side::Request)));
            contract.gives(status, envelope("binding", named("binding")))
        };
        self.get(all, "List a port's bindings", "bindings", array(named("binding")));
        self.get(one, "Show a port's binding on a host", "binding", named("binding"));
        self.describe(Method::POST, all, write("Bind a port on one more host", 201));
        self.describe(Method::PUT, one, write("Bind a port anew on a host", 200));
        self.describe(Method::DELETE, one, Contract::new("Delete a port's binding on a host"));
        let activate = Contract::new("Make a binding the active one").gives(200, named("binding"));
        self.describe(Method::PUT, &format!("{one}/activate"), activate);
    }

    fn add_router_actions(&mut self) {
        let choice = shape([], [("port_id", Shape::Id), ("subnet_id", Shape::Id)]).schema(Side::Request);
        let interface = record(
            ["project_id", "tenant_id"],
            [
                ("id", Shape::Id),
                ("port_id", Shape::Id),
                ("network_id", Shape::Id),
                ("subnet_id", Shape::Id.nullable()),
                ("subnet_ids", Shape::Id.list()),
            ],
        );
        let routes = envelope(
            "router",
            envelope("routes", self.schemas["router_update"]["properties"]["routes"].clone()),
        );
        for (verb, summary) in [("add", "Add"), ("remove", "Remove")] {
            let contract = Contract::new(format!("{summary} a router's interface")).takes(choice.clone());
            let path = format!("/routers/{{id}}/{verb}_router_interface");
            self.describe(Method::PUT, &path, contract.gives(200, interface.clone()));
            let contract =
                Contract::new(format!("{summary} some of a router's routes")).takes(routes.clone());
            let path = format!("/routers/{{id}}/{verb}_extraroutes");
            self.describe(Method::PUT, &path, contract.gives(200, envelope("router", named("router"))));
        }

        let gateways =
            envelope("router", envelope("external_gateways", gateway::shape().list().schema(Side::Request)));
        for action in Action::ALL {
            let contract =
                Contract::new(format!("Edit a router's gateways: {action}")).takes(gateways.clone());
            let path = format!("/routers/{{id}}/{action}_external_gateways");
            self.describe(Method::PUT, &path, contract.gives(200, envelope("router", named("router"))));
        }

        let (path, topology) =
            ("/auto-allocated-topology/{id}", record(["id", "project_id", "tenant_id"], []));
        self.get(
            path,
            "Show a project's automatic network, and make it if need be",
            "auto_allocated_topology",
            topology,
        );
        self.describe(Method::DELETE, path, Contract::new("Delete a project's automatic network"));
    }

    fn add_scheduling(&mut self) {
        let priority = ("ha_chassis_priority", Shape::Int(1, 32767));
        let agent =
            with_member(self.schemas["agent"].clone(), "ha_state", &Shape::word(&["active", "standby"]));
        self.get(
            "/routers/{id}/l3-agents",
            "List a router's agents",
            "agents",
            array(with_member(agent, priority.0, &priority.1)),
        );
        self.get(
            "/networks/{id}/dhcp-agents",
            "List the agents that serve a network's machines without a tap",
            "agents",
            array(named("agent")),
        );
        let nothing = || json!({"type": "null"});
        for (list, name, plural, members) in [
            ("l3-routers", "router", "routers", vec![("router_id", Shape::Id), priority.clone()]),
            ("dhcp-networks", "network", "networks", vec![("network_id", Shape::Id)]),
        ] {
            let all = format!("/agents/{{id}}/{list}");
            self.get(&all, &format!("List an agent's {plural}"), plural, array(named(name)));
            let add = Contract::new(format!("Put a {name} on an agent"))
                .takes(shape([], members).schema(Side::Request));
            self.describe(Method::POST, &all, add.gives(201, nothing()));
            self.describe(
                Method::DELETE,
                &format!("{all}/{{child}}"),
                Contract::new(format!("Take a {name} off an agent")),
            );
        }
        let change = Contract::new("Give a router's chassis another priority")
            .takes(shape([], [priority]).schema(Side::Request));
        self.describe(Method::PUT, "/agents/{id}/l3-routers/{child}", change.gives(200, nothing()));
    }

    fn add_subports(&mut self) {
        let subports = |side| trunk::subports_shape().schema(side);
        self.get("/trunks/{id}/get_subports", "List a trunk's subports", "sub_ports", subports(Side::Answer));
        for (verb, summary) in [("add", "Add"), ("remove", "Remove")] {
            let contract = Contract::new(format!("{summary} subports"))
                .takes(envelope("sub_ports", subports(Side::Request)));
            self.describe(
                Method::PUT,
                &format!("/trunks/{{id}}/{verb}_subports"),
                contract.gives(200, named("trunk")),
            );
        }
    }

    fn add_pool_actions(&mut self) {
        let prefixes = |side| envelope("prefixes", Shape::Prefix.list().schema(side));
        for (verb, summary) in [("add", "Add"), ("remove", "Remove")] {
            let contract = Contract::new(format!("{summary} prefixes")).takes(prefixes(Side::Request));
            let path = format!("/subnetpools/{{id}}/{verb}_prefixes");
            self.describe(Method::PUT, &path, contract.gives(200, prefixes(Side::Answer)));
        }
        let onboard = Contract::new("Move a network's subnets into a pool")
            .takes(envelope("network_id", Shape::Id.schema(Side::Request)))
            .gives(200, array(record([], [("id", Shape::Id), ("cidr", Shape::Prefix)])));
        self.describe(Method::PUT, "/subnetpools/{id}/onboard_network_subnets", onboard);
    }

    fn add_quotas(&mut self) {
        let each = |value: Shape| LIMITED.into_iter().map(move |kind| (kind.as_str(), value.clone()));
        let limits = || each(Shape::Int(-1, i32::MAX.into()));
        self.schemas["quota"] = record([], limits());
        self.get(
            "/quotas",
            "List the projects that have quotas of their own",
            "quotas",
            array(record(["project_id", "tenant_id"], limits())),
        );
        self.get("/quotas/tenant", "Show the caller's project", "tenant", record(["tenant_id"], []));
        self.get("/quotas/{id}", "Show a project's quotas", "quota", named("quota"));
        self.get("/quotas/{id}/default", "Show the default quotas", "quota", named("quota"));
        let usage = shape([], ["limit", "used", "reserved"].map(|name| (name, Shape::COUNT)));
        self.get(
            "/quotas/{id}/details",
            "Show how much of each quota is used",
            "quota",
            record([], each(usage)),
        );
        let changes = shape([], limits().chain([("force", Shape::Bool), ("check_limit", Shape::Bool)]));
        let update =
            Contract::new("Set a project's quotas").takes(envelope("quota", changes.schema(Side::Request)));
        self.describe(Method::PUT, "/quotas/{id}", update.gives(200, envelope("quota", named("quota"))));
        self.describe(
            Method::DELETE,
            "/quotas/{id}",
            Contract::new("Give a project the default quotas again"),
        );
    }

    fn add_flavor_actions(&mut self) {
        let (all, one) = ("/flavors/{id}/service_profiles", "/flavors/{id}/service_profiles/{child}");
        let id = envelope("id", Shape::Id.schema(Side::Answer));
        let profile = envelope("service_profile", id.clone());
        let add = Contract::new("Give a flavor a service profile").takes(profile.clone());
        self.describe(Method::POST, all, add.gives(201, profile));
        self.get(one, "Test whether a flavor has a service profile", "service_profile", id);
        self.describe(Method::DELETE, one, Contract::new("Take a service profile from a flavor"));
        let provider = record(["service_type", "name"], [("default", Shape::Bool)]);
        self.get("/service-providers", "List the providers of routers", "service_providers", array(provider));
    }

    fn add_addresses(&mut self) {
        for (verb, summary) in
            [("add", "Add addresses to a group"), ("remove", "Remove addresses from a group")]
        {
            let contract = Contract::new(summary)
                .takes(envelope("addresses", Shape::IpOrPrefix.list().schema(Side::Request)))
                .gives(200, envelope("address_group", named("address_group")));
            self.describe(Method::PUT, &format!("/address-groups/{{id}}/{verb}_addresses"), contract);
        }
        let pool = record(
            ["subnet_name", "project_id", "tenant_id"],
            [("subnet_id", Shape::Id), ("network_id", Shape::Id), ("cidr", Shape::Prefix)],
        );
        self.get(
            "/floatingip-pools",
            "List the subnets that floating IPs come from",
            "floatingip_pools",
            array(pool),
        );

        let details = [
            "total_ips_in_subnet",
            "total_ips_in_allocation_pool",
            "used_ips_in_subnet",
            "used_ips_in_allocation_pool",
        ];
        let details = ("ip_availability_details", shape([], details.map(|name| (name, Shape::COUNT))));
        let counts =
            || [("used_ips", Shape::COUNT), ("total_ips", Shape::COUNT), details.clone()].into_iter();
        let subnet = [("subnet_id", Shape::Id), ("ip_version", Shape::Int(4, 6)), ("cidr", Shape::Prefix)];
        let subnets = shape(["subnet_name"], counts().chain(subnet)).list();
        let network = counts().chain([("network_id", Shape::Id), ("subnet_ip_availability", subnets)]);
        let network = record(["network_name", "project_id", "tenant_id"], network);
        self.get(
            "/network-ip-availabilities",
            "List how full each network is",
            "network_ip_availabilities",
            array(network.clone()),
        );
        self.get(
            "/network-ip-availabilities/{id}",
            "Show how full a network is",
            "network_ip_availability",
            network,
        );
    }

    fn add_rule_types(&mut self) {
        self.get("/qos/rule-types", "List the types of QoS rule", "rule_types", array(record(["type"], [])));
        let drivers = shape(["name"], [("supported_parameters", Shape::Free.list())]).list();
        let rule_type = record(["type"], [("drivers", drivers)]);
        self.get(
            "/qos/rule-types/{type}",
            "Show what each driver takes of a type of rule",
            "rule_type",
            rule_type,
        );
    }

    fn get(&mut self, path: &str, summary: &str, key: &str, inside: Value) {
        self.describe(Method::GET, path, Contract::new(summary).gives(200, envelope(key, inside)));
    }
}

/// An object with these members of plain text, and these others.
fn shape<const N: usize>(
    texts: [&'static str; N],
    others: impl IntoIterator<Item = (&'static str, Shape)>,
) -> Shape {
    let members = texts.map(|name| (name, Shape::TEXT)).into_iter().chain(others);
    Shape::Object(members.map(|(name, shape)| optional(name, shape)).collect())
}

/// As [`shape`], in an answer.
fn record<const N: usize>(
    texts: [&'static str; N],
    others: impl IntoIterator<Item = (&'static str, Shape)>,
) -> Value {
    shape(texts, others).schema(Side::Answer)
}
