//! A host that starts while no server answers.

use baryon_lab::{Cloud, NovaMetadata, eventually, require_lab};
use serde_json::json;

use super::{await_log, network};
use crate::BARYON;

#[test]
fn a_rebooted_host_gives_its_guests_their_leases_metadata_and_firewall() {
    require_lab!();
    let mut cloud = Cloud::builder(BARYON).agent_config(&NovaMetadata::agent_config()).start();
    let (_nova, network, web) =
        (NovaMetadata::start(&cloud.controller), network(&cloud, "vxlan"), cloud.api.group("web"));
    let rule = cloud.api.rule(&web, json!({"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}));
    let (port, client) = (
        cloud.boot_with(0, &network, json!({"security_groups": [web.id()]})).port.clone(),
        cloud.boot(1, &network),
    );
    let saved = cloud.hosts[0].path_from_outside(cloud.hosts[0].directory().join("plan.jsonl"));
    eventually("the plan on disk has the other host", || {
        std::fs::read_to_string(&saved).unwrap().contains(&cloud.hosts[1].underlay_ip().to_string())
    });

    cloud.server.kill();
    cloud.hosts[0].reboot();
    cloud.hosts[0].start_agent();
    await_log(&cloud.hosts[0], "no server answers");
    let guest = cloud.attach_with_mtu(0, &port, 1450);
    assert_eq!(guest.lease()["ip"], port.ip().to_string());
    eventually("it gets its metadata", || {
        guest.metadata("/latest/meta-data/instance-id").as_deref() == Some(port.text("device_id"))
    });
    let _services = [80, 81].map(|port| guest.serve_tcp(port));
    client.await_tcp(guest.ip(), 80);
    assert_eq!(client.tcp(guest.ip(), 81), None);

    cloud.server.start();
    cloud.api.delete("security-group-rules", rule.id());
    eventually("the server's plan has taken over", || client.tcp(guest.ip(), 80).is_none());
}
