//! A router or a rule set that takes long holds up no other port. Here it takes as long as the test wants.

use baryon_lab::{Cloud, Guest, Host, Resource, Routed, eventually, require_lab};
use serde_json::json;

use super::{await_log, guest, network};
use crate::BARYON;

/// Stands before a host's `nft`, and holds each script that has a certain text until it is told what to do with it.
struct HeldNft<'a>(&'a Host);

impl<'a> HeldNft<'a> {
    fn new(host: &'a Host, text: &str) -> Self {
        let directory = host.directory().display().to_string();
        host.write(
            "wrapper",
            format!(
                "#!/bin/sh
                cd {directory}
                if [ \"$1\" = -f -o \"$2\" = -f ] && grep -qF '{text}' /dev/stdin; then
                    touch held
                    until [ -e pass ]; do
                        if [ -e refuse ]; then echo 'Error: No buffer space available' >&2; exit 1; fi
                        sleep 0.05
                    done
                fi
                exec ./nft \"$@\""
            ),
        );
        // The host has its own mounts.
        host.sh(&format!(
            "cd {directory}; nft=$(command -v nft); cp $nft .; chmod +x wrapper; mount --bind wrapper $nft"
        ));
        Self(host)
    }

    fn await_script(&self) {
        let marker = self.0.path_from_outside(self.0.directory().join("held"));
        eventually("nft has the slow script", || marker.exists());
    }

    fn pass(&self) {
        self.0.write("pass", "");
    }

    fn refuse(&self) {
        self.0.write("refuse", "");
    }
}

/// A group that lets in a thousand addresses of `prefix.0.0/16`.
fn large_group(cloud: &Cloud, prefix: &str) -> Resource {
    let addresses: Vec<_> = (0..1000).map(|n| format!("{prefix}.{}.{}/32", n / 100, n % 100)).collect();
    let addresses = cloud.api.create("address-groups", json!({"addresses": addresses}));
    let group = cloud.api.group(prefix);
    cloud.api.rule(&group, json!({"remote_address_group_id": addresses.id()}));
    group
}

fn plug_in_group(cloud: &Cloud, network: &Resource, group: &Resource) -> Guest {
    cloud.plug(0, &cloud.api.port_with(network, json!({"security_groups": [group.id()]})))
}

fn status(cloud: &Cloud, port: &Resource) -> String {
    cloud.api.show("ports", port.id()).text("status").into()
}

fn a_slow_group_holds_up_only_its_own_new_ports(cloud: &Cloud, network: &Resource) {
    let (host, running) = (&cloud.hosts[0], cloud.boot(0, network));
    let (nft, group) = (HeldNft::new(host, "172.16.9.99"), large_group(cloud, "172.16"));
    let waiting = plug_in_group(cloud, network, &group);
    nft.await_script();
    let groups = [&running.port["security_groups"][0], &group["id"]];
    cloud.api.update("ports", running.port.id(), json!({"security_groups": groups}));

    cloud.boot(0, network).await_ping(running.ip());
    cloud.api.await_active(&plug_in_group(cloud, network, &large_group(cloud, "172.17")).port);
    await_log(host, &format!("port {} is down: its security groups are still loading", waiting.port.id()));
    assert_eq!([status(cloud, &waiting.port), status(cloud, &running.port)], ["DOWN", "ACTIVE"]);
    assert!(!host.succeeds(&format!("ip link show up | grep {}", waiting.port.tap_name())));

    nft.pass();
    cloud.api.await_active(&waiting.port);
    assert!(host.sh("nft list ruleset").contains("172.16.9.99"));
    assert!(!host.agent_log().contains("rebuilding"));
}

#[test]
fn a_slow_security_group_holds_up_no_other_bridged_port() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    a_slow_group_holds_up_only_its_own_new_ports(&cloud, &network(&cloud, "vxlan"));
}

#[test]
fn a_slow_security_group_holds_up_no_other_routed_port() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).backend(Routed).hosts(1).start();
    a_slow_group_holds_up_only_its_own_new_ports(&cloud, &network(&cloud, "flat"));
}

#[test]
fn a_large_group_that_the_kernel_refuses_keeps_only_its_own_ports_down() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    let nft = HeldNft::new(host, "172.16.9.99");
    nft.refuse();
    let refused = plug_in_group(&cloud, &network, &large_group(&cloud, "172.16"));
    await_log(host, "is down: cannot install its firewall: nft failed: Error: No buffer space available");
    guest(&cloud, 0, &network);
    assert_eq!(status(&cloud, &refused.port), "DOWN");
    nft.pass();
    cloud.api.await_active(&refused.port);
}

#[test]
fn rules_that_are_removed_while_a_group_loads_come_back() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    let nft = HeldNft::new(host, "172.16.9.99");
    let _waiting = plug_in_group(&cloud, &network, &large_group(&cloud, "172.16"));
    nft.await_script();
    host.sh("nft flush chain bridge baryon from_guest");
    nft.pass();
    eventually("the rule is back", || {
        host.sh("nft list chain bridge baryon from_guest").contains("well_formed")
    });
}

#[test]
fn a_slow_router_holds_up_no_guest_and_no_other_router() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (host, api, public) = (&cloud.hosts[0], &cloud.api, cloud.public_network());
    let gateway_of = |router: &Resource| api.list(&format!("ports?device_id={}", router.id())).remove(0);
    let router_at = |ip: &str| {
        let gateway = json!({"network_id": public.id(), "external_fixed_ips": [{"ip_address": ip}]});
        api.create("routers", json!({"external_gateway_info": gateway}))
    };
    let nft = HeldNft::new(host, "203.0.113.77");
    let slow = router_at("203.0.113.77");
    nft.await_script();

    guest(&cloud, 0, &network(&cloud, "vxlan"));
    api.await_active(&gateway_of(&router_at("203.0.113.88")));
    assert_eq!(status(&cloud, &gateway_of(&slow)), "DOWN");

    nft.pass();
    api.await_active(&gateway_of(&slow));
    cloud.outside().await_ping(gateway_of(&slow).ip());
}

#[test]
fn a_group_that_is_refused_at_the_start_takes_down_only_its_own_ports() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (host, network, odd) = (&cloud.hosts[0], network(&cloud, "local"), cloud.api.group("odd"));
    cloud.api.rule(&odd, json!({"protocol": "tcp", "port_range_min": 54321, "port_range_max": 54321}));
    let concerned = cloud.boot_with(0, &network, json!({"security_groups": [odd.id()]}));
    let [a, b] = [(); 2].map(|()| cloud.boot(0, &network));
    let _services = [54321, 80].map(|port| concerned.serve_tcp(port));

    host.kill_agent();
    let nft = HeldNft::new(host, "54321");
    nft.refuse();
    host.start_agent();
    cloud.api.await_status("ports", concerned.port.id(), "DOWN");
    cloud.boot(0, &network).await_ping(a.ip());
    assert_eq!([status(&cloud, &a.port), status(&cloud, &b.port)], ["ACTIVE"; 2]);
    assert_eq!(a.tcp(concerned.ip(), 80), None, "a refused group allows nothing");

    nft.pass();
    cloud.api.await_active(&concerned.port);
    a.await_tcp(concerned.ip(), 54321);
}
