//! Addresses, segments and bindings.

use std::collections::BTreeSet;
use std::thread;

use baryon_lab::FakeAgent;
use serde_json::json;

use super::{assert_refused, serve};

#[test]
fn clients_that_fill_a_subnet_together_get_no_address_twice() {
    let server = serve("[quotas]\nquota_port = -1");
    let api = &server.api;
    let network = api.network("crowded");
    api.subnet(&network, "10.0.0.0/22");
    let fill = || {
        let mut got = Vec::new();
        loop {
            let reply = api.post("ports", json!({"port": {"network_id": network.id()}}));
            if reply.status != 201 {
                assert_refused(reply, 409, "IpAddressGenerationFailure", "");
                return got;
            }
            let port = &reply.body["port"];
            got.push((port["fixed_ips"][0]["ip_address"].to_string(), port["mac_address"].to_string()));
        }
    };
    let all: Vec<_> = thread::scope(|scope| {
        let clients = Vec::from_iter((0..64).map(|_| scope.spawn(fill)));
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let (ips, macs): (BTreeSet<_>, BTreeSet<_>) = all.iter().cloned().unzip();
    // The network, broadcast, gateway and DHCP addresses are not for guests.
    assert_eq!([all.len(), ips.len(), macs.len()], [1020; 3]);
}

#[test]
fn availability_is_exact_beyond_64_bits() {
    let server = serve("");
    let api = &server.api;
    let network = api.network("dual");
    api.subnet(&network, "10.0.0.0/24");
    api.subnet(&network, "2001:db8::/64");
    let path = format!("network-ip-availabilities/{}?fields=total_ips", network.id());
    let text = api.request("GET", &path).send().unwrap().text().unwrap();
    let total = 93 + (1_u128 << 64) - 2;
    assert_eq!(text, format!(r#"{{"network_ip_availability":{{"total_ips":{total}}}}}"#));
}

#[test]
fn a_binding_names_its_driver_and_a_failed_one_its_reason() {
    for vif_type in ["tap", "bridge"] {
        let server = serve(&format!("[linux_bridge]\nvif_type = {vif_type}"));
        let api = &server.api;
        let port = api.port_with(&api.network("net"), json!({"binding:host_id": "late"}));
        assert_eq!(port.text("binding:vif_type"), "binding_failed");
        let diagnosis = api.get(&format!("baryon/ports/{}/diagnosis", port.id())).expect(200);
        let refusal =
            json!({"driver": "linuxbridge", "reason": "no Linux bridge agent has registered as late"});
        assert_eq!(diagnosis["diagnosis"]["bindings"][0]["refusals"], json!([refusal]));

        let _agent = FakeAgent::register(api, "late", [192, 0, 2, 1].into());
        let port = api.show("ports", port.id());
        let details = &port["binding:vif_details"];
        assert_eq!(port.text("binding:vif_type"), vif_type);
        assert_eq!(
            [&details["connectivity"], &details["bound_drivers"]],
            [&json!("l2"), &json!({"0": "linuxbridge"})]
        );
        let other_nic = json!({"port": {"binding:vnic_type": "direct"}});
        assert_refused(api.put(&format!("ports/{}", port.id()), other_nic), 409, "PortInUse", "vnic_type");
    }
}
