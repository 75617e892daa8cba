//! What guests get from their network, asked for by real clients.

mod dhcp;
mod dns;
mod external_ports;
mod ipv6;
mod leases;
mod metadata;

use std::net::IpAddr;

use baryon_lab::{Cloud, Guest, Process, Resource, wait_for};

/// A network with the one subnet 10.0.0.0/24.
fn simple_network(cloud: &Cloud) -> Resource {
    let network = cloud.api.network("net");
    cloud.api.subnet(&network, "10.0.0.0/24");
    network
}

fn service_port(cloud: &Cloud, network: &Resource) -> Resource {
    let ports = cloud.api.list(&format!("ports?network_id={}", network.id()));
    let is_service =
        |port: &Resource| ["network:dhcp", "network:distributed"].contains(&port.text("device_owner"));
    ports.into_iter().find(is_service).expect("a service port")
}

/// ISC's client, which prints each lease as `new_...=` lines in place of applying it.
fn dhclient(guest: &Guest, options: &[&str]) -> Process {
    let common = "dhclient -d -sf /usr/bin/env -cf /dev/null -lf /run/leases -pf /run/dhclient.pid eth0";
    guest.spawn("dhclient", common.split(' ').chain(options.iter().copied()))
}

#[track_caller]
fn await_line(process: &Process, wanted: &str) {
    wait_for(&format!("the client prints {wanted:?}"), || process.log().contains(wanted).then_some(()));
}

fn has_address(guest: &Guest, ip: IpAddr) -> bool {
    guest.sh("ip address show eth0").contains(&format!(" {ip}/"))
}
