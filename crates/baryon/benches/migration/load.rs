//! Other ports, with their rules, on the guest's network.

use baryon_lab::Trial;
use serde_json::json;

pub const NO_QUOTAS: &str =
    "[quotas]\nquota_port = -1\nquota_security_group = -1\nquota_security_group_rule = -1";
const GROUPS: usize = 20;

/// They are bound to the hosts in turn, and have no guests. Each group is open to its own members, and the
/// guest's is open to all of them, so that its flows grow with their number.
pub fn add(Trial { cloud, network, vm, .. }: &Trial, ports: usize) {
    let api = &cloud.api;
    let guests_group = api.show("security-groups", vm.port["security_groups"][0].as_str().expect("a group"));
    for number in 0..GROUPS.min(ports) {
        let group = api.group(&format!("load{number}"));
        api.rule(&group, json!({"remote_group_id": group.id()}));
        api.rule(
            &guests_group,
            json!({"remote_group_id": group.id(), "protocol": "tcp", "port_range_min": 22, "port_range_max": 22}),
        );
        let members = (number..ports).step_by(GROUPS).map(|index| {
            let host = cloud.hosts[index % cloud.hosts.len()].name();
            json!({"network_id": network.id(), "security_groups": [group.id()], "binding:host_id": host})
        });
        api.post("ports", json!({"ports": Vec::from_iter(members)})).expect(201);
    }
    cloud.wait_for_flows();
}
