use baryon_lab::{Cloud, CloudBuilder, eventually, require, require_lab, wait_for};
use serde_json::json;

use super::{await_line, dhclient, service_port, simple_network};
use crate::BARYON;
use crate::wire::Wire;

on_both_backends!(a_lease_tells_a_guest_all_about_its_subnet_and_follows_changes);

fn a_lease_tells_a_guest_all_about_its_subnet_and_follows_changes(cloud: CloudBuilder) {
    let cloud = cloud.hosts(1).server_config("[DEFAULT]\ndns_domain = cloud.example.").start();
    let network = cloud.api.create("networks", json!({"mtu": 1400}));
    let subnet = cloud.api.subnet_with(
        &network,
        "10.0.0.0/24",
        json!({"dns_nameservers": ["10.9.9.9", "10.8.8.8"],
               "host_routes": [{"destination": "10.7.0.0/16", "nexthop": "10.0.0.77"}]}),
    );
    let option = |name, value| json!({"opt_name": name, "opt_value": value});
    let options = [
        option("bootfile-name", "pxelinux.0"),
        option("server-ip-address", "10.0.0.66"),
        option("42", "10.0.0.42"),
    ];
    let guest = cloud.boot_with(0, &network, json!({"extra_dhcp_opts": options}));

    let lease = wait_for("a lease", || guest.try_lease(&["-O", "bootfile", "-O", "ntpsrv"]));
    assert_eq!(lease["ip"], guest.ip().to_string());
    for (name, value) in [
        ("mask", "24"),
        ("router", "10.0.0.1"),
        ("dns", "10.9.9.9 10.8.8.8"),
        ("mtu", "1400"),
        ("domain", "cloud.example"),
        ("bootfile", "pxelinux.0"),
        ("siaddr", "10.0.0.66"),
        ("ntpsrv", "10.0.0.42"),
    ] {
        assert_eq!(&lease[name], value, "{name} in {lease:?}");
    }
    let routes = guest.sh("ip route");
    assert!(
        routes.contains("10.7.0.0/16 via 10.0.0.77") && routes.contains("default via 10.0.0.1"),
        "{routes}"
    );

    cloud.api.update("subnets", subnet.id(), json!({"dns_nameservers": ["10.1.1.1"]}));
    eventually("the lease has the new server", || &guest.lease()["dns"] == "10.1.1.1");

    // A client that comes back with an address from elsewhere is told so, and starts over.
    require!("dhclient");
    guest.sh(r#"echo 'lease { interface "eth0"; fixed-address 10.0.0.222; expire never; }' >/run/leases"#);
    let client = dhclient(&guest, &[]);
    await_line(&client, "DHCPNAK");
    await_line(&client, &format!("new_ip_address={}\n", guest.ip()));
}

#[test]
fn the_service_address_answers_with_no_router_and_none_of_it_leaves_the_tap() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let network = simple_network(&cloud);
    let unguarded = json!({"port_security_enabled": false});
    let [guest, neighbour, far] = [0, 0, 1].map(|host| cloud.boot_with(host, &network, unguarded.clone()));
    let service = service_port(&cloud, &network);
    far.await_ping(service.ip());
    far.await_ping(guest.ip());
    let wires = [&neighbour, &far].map(|other| Wire::on(other, "eth0"));

    guest.await_ping(service.ip());
    assert_eq!(guest.lease()["hostname"], format!("host-{}", guest.ip()).replace('.', "-"));
    let client =
        guest.spawn("udhcpc", "busybox udhcpc -f -i eth0 -s /bin/true -p /run/udhcpc.pid".split(' '));
    await_line(&client, "obtained");
    guest.sh("kill -USR1 $(cat /run/udhcpc.pid)");
    eventually("the lease is renewed", || client.log().matches("obtained").count() == 2);
    assert!(client.log().contains(&format!("renew to server {}", service.ip())), "{}", client.log());
    assert!(
        !client.log().contains("renew to server 0.0.0.0"),
        "the client had to broadcast: {}",
        client.log()
    );

    // These pings follow the same paths, so all that leaked is in the queues by now.
    guest.await_ping(neighbour.ip());
    guest.await_ping(far.ip());
    let mac =
        |text: &str| text.split(':').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect::<Vec<_>>();
    let (service_mac, guest_mac) = (mac(service.mac()), mac(guest.port.mac()));
    let frames: Vec<_> = wires.iter().flat_map(|wire| wire.drain()).collect();
    let from_guest: Vec<_> = frames.iter().filter(|frame| frame[6..12] == guest_mac).collect();
    assert!(!from_guest.is_empty());
    for frame in from_guest {
        let is_dhcp = frame[12..14] == [8, 0] && frame[23] == 17;
        assert!(frame[..6] != service_mac && !is_dhcp, "a request leaked: {frame:x?}");
    }
    let answers_guest = |frame: &&Vec<u8>| frame[6..12] == service_mac && frame[..6] != mac(far.port.mac());
    assert_eq!(frames.iter().find(answers_guest), None);
}

#[test]
fn a_group_that_allows_nothing_still_gets_a_lease_also_after_the_agent_restarts() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let guest = cloud.boot_with(0, &simple_network(&cloud), json!({"security_groups": []}));
    cloud.hosts[0].restart_agent();
    assert_eq!(guest.lease()["ip"], guest.ip().to_string());

    // A hard reboot makes a new tap with the same name.
    guest.unplug();
    guest.make_tap(1450);
    assert_eq!(guest.lease()["ip"], guest.ip().to_string());

    cloud.hosts[0].sh("nft delete table bridge baryon-services");
    let fence = || {
        cloud.hosts[0]
            .succeeds(&format!("nft list table bridge baryon-services | grep {}", guest.port.tap_name()))
    };
    eventually("the fence is back", fence);
}

#[test]
fn a_subnet_without_dhcp_is_left_to_the_projects_own_server() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let network = cloud.api.create("networks", json!({"port_security_enabled": false}));
    cloud.api.subnet_with(&network, "10.0.0.0/24", json!({"enable_dhcp": false}));
    let [server, guest] = [(); 2].map(|()| cloud.plug(0, &cloud.api.port(&network)));
    server.configure(24);
    let config = server
        .write("udhcpd.conf", "interface eth0\nstart 10.0.0.200\nend 10.0.0.200\nlease_file /run/leases\n");
    let _udhcpd = server.spawn("udhcpd", ["busybox", "udhcpd", "-f", "-a", "10", config.to_str().unwrap()]);
    let client = guest.spawn("udhcpc", "busybox udhcpc -f -i eth0 -T 1 -t 60 -s /bin/true".split(' '));
    await_line(&client, "lease of 10.0.0.200 obtained");
}
