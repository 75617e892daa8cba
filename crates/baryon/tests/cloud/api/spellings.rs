//! The other ways in which real clients write a value, a path or nothing.

use serde_json::{Value, json};

use super::serve;

#[test]
fn a_value_may_be_spelt_as_neutron_takes_it() {
    let server = serve("");
    let api = &server.api;
    let network = api.network("net");
    let subnet = json!({"network_id": network.id(), "ip_version": 4.0, "cidr": "10.8.6.0/255.255.255.0"});
    let subnet = api.create("subnets", subnet);
    assert_eq!(subnet["cidr"], "10.8.6.0/24");
    let ipv6 = api.subnet_with(&network, "2001:db8::/64", json!({"dns_nameservers": ["2001:DB8:0::53"]}));
    assert_eq!(ipv6["dns_nameservers"], json!(["2001:DB8:0::53"]));

    let rule = api
        .rule(&api.group("ssh"), json!({"protocol": "tcp", "port_range_min": 22.0, "port_range_max": "22"}));
    assert_eq!([&rule["port_range_min"], &rule["port_range_max"]], [22, 22]);

    let flat = json!({"provider:network_type": "flat", "provider:physical_network": "any", "provider:segmentation_id": 0});
    assert_eq!(api.create("networks", flat)["provider:segmentation_id"], Value::Null);

    let (router, route) =
        (api.router("router", &[&subnet]), json!({"destination": "10.9.0.0/16", "nexthop": "10.8.6.9"}));
    let path = format!("routers/{}/add_extraroutes", router.id());
    let added = api.put(&path, json!({"router": {"routes": [route, route]}})).expect(200);
    assert_eq!(added["router"]["routes"], json!([route]));
}

#[test]
fn a_filter_ignores_case_on_all_but_a_name_and_an_empty_one_finds_what_is_unset() {
    let server = serve("");
    let api = &server.api;
    api.rule(&api.group("web"), json!({"protocol": "tcp"}));
    let network = api.network("net");
    api.port_with(&network, json!({"name": "Web", "device_owner": "compute:nova"}));
    api.port_with(&network, json!({"binding:host_id": "host"}));
    for (query, count) in [
        ("security-group-rules?protocol=TCP", 1),
        ("ports?device_owner=Compute:Nova", 1),
        ("networks?status=Active", 1),
        ("ports?binding:host_id=", 1),
        ("ports?binding:host_id=&name=Web", 1),
        ("ports?binding:host_id=&binding:host_id=host", 2),
        ("ports?name=web", 0),
    ] {
        assert_eq!(api.list(query).len(), count, "{query}");
    }
}

#[test]
fn a_path_may_have_a_slash_too_many_or_a_hyphen() {
    let server = serve("");
    let api = &server.api;
    let public = api.create("networks", json!({"router:external": true}));
    api.subnet(&public, "203.0.113.0/24");
    let floating = api.create("floatingips", json!({"floating_network_id": public.id()}));
    for path in ["//v2.0/networks".into(), format!("floatingips/{}/port-forwardings", floating.id())] {
        api.get(&path).expect(200);
    }
}

#[test]
fn a_new_subnet_with_no_pools_gets_the_default_one_even_if_it_has_one_address() {
    let server = serve("");
    let api = &server.api;
    for pools in [json!([]), Value::Null] {
        let subnet = api.subnet_with(&api.network("net"), "10.0.0.0/24", json!({"allocation_pools": pools}));
        assert_eq!(subnet["allocation_pools"], json!([{"start": "10.0.0.2", "end": "10.0.0.254"}]));
    }
    for (cidr, address) in [("10.0.0.7/32", "10.0.0.7"), ("fd00::7/128", "fd00::7")] {
        let network = api.network("tiny");
        api.subnet_with(&network, cidr, json!({"enable_dhcp": false, "gateway_ip": null}));
        assert_eq!(api.port(&network).ip().to_string(), address);
    }
}

#[test]
fn a_port_that_names_one_subnet_also_gets_the_addresses_that_its_guest_will_make_up() {
    let server = serve("");
    let api = &server.api;
    for (mode, count) in [("slaac", 2), ("dhcpv6-stateless", 2), ("dhcpv6-stateful", 1)] {
        let network = api.network(mode);
        let ipv4 = api.subnet(&network, "10.0.0.0/24");
        api.subnet_with(&network, "fd00::/64", json!({"ipv6_address_mode": mode, "ipv6_ra_mode": mode}));
        let port = api.port_with(&network, json!({"fixed_ips": [{"subnet_id": ipv4.id()}]}));
        assert_eq!(port.ips().len(), count, "{mode}");
    }
}

#[test]
fn a_refusal_that_leaves_the_body_unread_says_that_the_connection_ends() {
    let server = serve("");
    let header = |path| {
        let answer = server.api.request("POST", path).body(r#"{"network": 7}"#).send().unwrap();
        answer.headers().get("connection").cloned()
    };
    assert_eq!(["nowhere", "networks"].map(header), [Some("close".parse().unwrap()), None]);
}
