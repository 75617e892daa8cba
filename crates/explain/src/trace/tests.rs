use baryon_model::Transport;
use serde_json::json;

use super::*;
use crate::testing::Tenant;

const INTERNET: &str = "198.51.100.1";

/// Sees everything but this port.
struct Hiding(Option<PortId>);

impl Sight for Hiding {
    fn port(&self, port: &Port) -> bool {
        self.0 != Some(port.id)
    }
    fn router(&self, _: &Router) -> bool {
        true
    }
    fn network(&self, _: &Network) -> bool {
        true
    }
    fn floating_ip(&self, _: &FloatingIp) -> bool {
        true
    }
    fn group(&self, _: &SecurityGroup) -> bool {
        true
    }
    fn all_ports_on(&self, _: &Network) -> bool {
        self.0.is_none()
    }
}

/// From the port `sender`, or else from the internet.
fn question<'a>(tenant: &'a Tenant, sender: Option<Uuid>, destination: &str, port: u16) -> Question<'a> {
    let sender = sender.map(|id| tenant.port(id));
    let source = sender.and_then(|port| port.ips().next()).unwrap_or(INTERNET.parse().unwrap());
    let probe = Probe::Transport(Transport::Tcp, port);
    Question { sender, source, destination: destination.parse().unwrap(), receiver: None, probe }
}

fn from_web(tenant: &Tenant, destination: &str) -> Trace {
    trace(
        &tenant.cloud.snapshot,
        &Default::default(),
        &[],
        &Hiding(None),
        &question(tenant, Some(tenant.web), destination, 80),
    )
}

#[track_caller]
fn assert_says(trace: &Trace, verdict: Verdict, text: &str) {
    assert!(
        trace.verdict == verdict && trace.request.iter().any(|step| step.text.contains(text)),
        "{trace:#?}"
    );
}

#[test]
fn a_packet_is_routed_between_subnets_until_a_group_stops_it() {
    let mut tenant = Tenant::new();
    assert_says(&from_web(&tenant, "10.0.1.5"), Verdict::Delivered, "the route to 10.0.1.0/24");
    let closed = tenant.cloud.create("SecurityGroup", json!({"name": "closed"}));
    tenant.update("Port", tenant.db, json!({"security_groups": [closed]}));
    assert_says(&from_web(&tenant, "10.0.1.5"), Verdict::Dropped, "no ingress rule of group closed");
}

#[test]
fn the_outside_sees_the_gateways_address_or_the_senders_floating_ip() {
    let mut tenant = Tenant::new();
    let gateway = tenant.cloud.snapshot.routers[tenant.router.into()].gateway.unwrap().port;
    assert_eq!(from_web(&tenant, INTERNET).seen_as, tenant.port(gateway.0).ips().next());
    let floating = json!({"floating_network_id": tenant.public, "port_id": tenant.web, "floating_ip_address": "203.0.113.77"});
    tenant.cloud.create("FloatingIp", floating);
    assert_eq!(from_web(&tenant, INTERNET).seen_as, "203.0.113.77".parse().ok());
}

#[test]
fn a_forwarded_range_maps_in_order_and_ends_where_it_says() {
    let mut tenant = Tenant::new();
    tenant.update("Port", tenant.db, json!({"port_security_enabled": false, "security_groups": []}));
    let floating = json!({"floating_network_id": tenant.public, "floating_ip_address": "203.0.113.77"});
    let floating = tenant.cloud.create("FloatingIp", floating);
    tenant.cloud.create(
        "PortForwarding",
        json!({"floatingip_id": floating, "protocol": "tcp", "external_port_range": "2000:2009",
               "internal_port_id": tenant.db, "internal_ip_address": "10.0.1.5", "internal_port_range": "80:89"}),
    );
    let to = |port| {
        trace(
            &tenant.cloud.snapshot,
            &Default::default(),
            &[],
            &Hiding(None),
            &question(&tenant, None, "203.0.113.77", port),
        )
    };
    assert_says(&to(2003), Verdict::Delivered, "> 10.0.1.5:83");
    assert_says(&to(2010), Verdict::Dropped, "No port forwarding");
}

#[test]
fn a_guest_takes_the_routes_of_its_own_lease() {
    let mut tenant = Tenant::new();
    let route = json!({"opt_name": "classless-static-route", "opt_value": "10.0.1.0/24,10.0.0.99"});
    tenant.update("Port", tenant.web, json!({"extra_dhcp_opts": [route]}));
    assert_says(&from_web(&tenant, "10.0.1.5"), Verdict::Dropped, "has the address 10.0.0.99");
    assert_says(&from_web(&tenant, INTERNET), Verdict::Left, "through 203.0.113.1");
}

#[test]
fn nothing_leaves_by_a_gateway_that_no_chassis_carries() {
    for tenant in Tenant::with_no_place_for_the_gateway() {
        assert_says(&from_web(&tenant, INTERNET), Verdict::Dropped, "No host carries the gateway");
        assert_eq!(from_web(&tenant, "10.0.1.5").verdict, Verdict::Delivered);
    }
}

#[test]
fn a_port_out_of_sight_looks_like_a_free_address() {
    let tenant = Tenant::new();
    let story = |destination: &str| {
        let question = question(&tenant, Some(tenant.web), destination, 80);
        let trace = trace(
            &tenant.cloud.snapshot,
            &Default::default(),
            &[],
            &Hiding(Some(tenant.db.into())),
            &question,
        );
        format!("{trace:?}").replace(destination, "ADDRESS")
    };
    assert_eq!(story("10.0.1.5"), story("10.0.1.6"));
}

#[test]
fn nothing_is_translated_within_an_address_scope() {
    let mut tenant = Tenant::new();
    let scope = tenant.cloud.create("AddressScope", json!({"ip_version": 4}));
    let pool = json!({"prefixes": ["10.9.0.0/16"], "address_scope_id": scope});
    let pool = tenant.cloud.create("SubnetPool", pool);
    for (network, is_translated) in [(tenant.public, true), (tenant.port(tenant.web).network.0, false)] {
        tenant.cloud.run(json!({"OnboardSubnets": [pool, network]})).unwrap();
        assert_eq!(from_web(&tenant, INTERNET).seen_as != "10.0.0.5".parse().ok(), is_translated);
    }
    assert_says(&from_web(&tenant, INTERNET), Verdict::Left, "one address scope");
}

#[test]
fn a_sender_leaves_by_the_gateway_of_its_floating_ip() {
    let mut tenant = Tenant::new();
    let external = json!({"router:external": true, "provider:network_type": "vlan"});
    let (second, _) = tenant.cloud.network("192.0.2.0/24", external);
    tenant.cloud.run(json!({"EditGateways": [tenant.router, "add", [{"network_id": second}]]})).unwrap();
    assert_says(&from_web(&tenant, INTERNET), Verdict::Left, "through 203.0.113.1, as");
    tenant.cloud.create("FloatingIp", json!({"floating_network_id": second, "port_id": tenant.web}));
    assert_says(&from_web(&tenant, INTERNET), Verdict::Left, "through 192.0.2.1, as");
    tenant.update("Router", tenant.router, json!({"enable_default_route_ecmp": true}));
    assert_says(&from_web(&tenant, INTERNET), Verdict::Left, "another of its 2 next hops");
}

#[test]
fn a_subport_needs_its_parent() {
    let mut tenant = Tenant::new();
    tenant.make_trunk();
    tenant.update("Port", tenant.db, json!({"admin_state_up": false}));
    let trace = from_web(&tenant, "10.0.1.5");
    assert_says(&trace, Verdict::Dropped, "with the VLAN tag 7");
    assert_says(&trace, Verdict::Dropped, "administratively down");
}
