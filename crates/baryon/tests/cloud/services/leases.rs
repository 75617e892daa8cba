//! The same lease from the agent and from OVN.

use baryon_lab::{CloudBuilder, Guest, eventually, require, wait_for};
use serde_json::{Value, json};

use super::{await_line, dhclient, service_port};

on_both_backends! {
    a_ports_options_are_understood_and_join_those_of_its_subnet,
    the_unspecified_address_is_no_name_server,
    dhcpv6_takes_a_ports_options_in_dnsmasqs_spelling,
}

fn options(ip_version: u8, options: &[(&str, &str)]) -> Value {
    let option = |&(name, value)| json!({"opt_name": name, "opt_value": value, "ip_version": ip_version});
    json!({"extra_dhcp_opts": Vec::from_iter(options.iter().map(option))})
}

fn a_ports_options_are_understood_and_join_those_of_its_subnet(cloud: CloudBuilder) {
    let cloud = cloud.hosts(1).start();
    let network = cloud.api.network("net");
    let routes = json!({"host_routes": [{"destination": "10.7.0.0/16", "nexthop": "10.0.0.77"}]});
    let subnet = cloud.api.subnet_with(&network, "10.0.0.0/24", routes);
    let service = service_port(&cloud, &network).ip();
    let mut port = options(
        4,
        &[
            ("option:ntp-server", "10.0.0.42"),
            ("classless-static-route", "10.8.0.0/16,10.0.0.88"),
            ("router", "10.0.0.99"),
            ("tftp-server", "10.0.0.66"),
        ],
    );
    port["dns_name"] = json!("web");
    let guest = cloud.boot_with(0, &network, port);
    let plain = cloud.boot(0, &network);
    assert_eq!(plain.lease()["hostname"], format!("host-{}", plain.ip()).replace('.', "-"));

    let lease = wait_for("a lease", || guest.try_lease(&["-O", "ntpsrv"]));
    let routes = |on_link| {
        format!(
            "169.254.169.254/32 {service} {on_link}10.7.0.0/16 10.0.0.77 10.8.0.0/16 10.0.0.88 0.0.0.0/0 10.0.0.99"
        )
    };
    for (name, value) in [
        ("ntpsrv", "10.0.0.42"),
        ("staticroutes", &routes("")),
        ("router", "10.0.0.99"),
        ("siaddr", "10.0.0.66"),
        ("hostname", "web"),
    ] {
        assert_eq!(&lease[name], value, "{name} in {lease:?}");
    }

    // With no router between them.
    let other = cloud.api.subnet_with(&network, "10.0.1.0/24", json!({}));
    let neighbour = cloud.boot_with(0, &network, json!({"fixed_ips": [{"subnet_id": other.id()}]}));
    eventually("the new subnet is on-link", || {
        guest.lease()["staticroutes"] == routes("10.0.1.0/24 0.0.0.0 ")
    });
    guest.await_ping(neighbour.ip());

    cloud.api.update("subnets", subnet.id(), json!({"host_routes": []}));
    eventually("the subnet's route is gone", || !guest.lease()["staticroutes"].contains("10.7.0.0"));
}

fn the_unspecified_address_is_no_name_server(cloud: CloudBuilder) {
    let cloud = cloud.hosts(1).start();
    let network = cloud.api.network("net");
    cloud.api.subnet_with(&network, "10.0.0.0/24", json!({"dns_nameservers": ["0.0.0.0"]}));
    assert_eq!(cloud.boot(0, &network).lease().0.get("dns"), None);
}

fn dhcpv6_takes_a_ports_options_in_dnsmasqs_spelling(cloud: CloudBuilder) {
    require!("dhclient");
    let cloud = cloud.hosts(1).start();
    let network = cloud.api.network("net");
    cloud.api.subnet_with(&network, "fd00:1::/64", json!({"dns_nameservers": ["::"]}));
    let own =
        options(6, &[("option6:dns-server", "[fd00:53::1],[fd00:53::2]"), ("option6:domain-search", "lab")]);
    let [plain, guest] = [json!({}), own].map(|port| cloud.plug(0, &cloud.api.port_with(&network, port)));
    let lease = |guest: &Guest| {
        cloud.api.await_active(&guest.port);
        let client = dhclient(guest, &["-6"]);
        await_line(&client, "reason=BOUND6\n");
        client.log()
    };
    let (plain, own) = (lease(&plain), lease(&guest));
    assert!(
        plain.contains("new_dhcp6_domain_search=openstacklocal.\n")
            && !plain.contains("new_dhcp6_name_servers"),
        "{plain}"
    );
    assert!(
        own.contains("new_dhcp6_name_servers=fd00:53::1 fd00:53::2\n")
            && own.contains("new_dhcp6_domain_search=lab.\n"),
        "{own}"
    );
}
