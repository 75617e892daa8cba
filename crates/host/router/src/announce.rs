//! Gratuitous ARP and unsolicited neighbour advertisements, which tell switches and neighbours where a router is.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::thread;
use std::time::Duration;

use baryon_host_kernel::{Kernel, Namespace, PacketSocket, Result};
use baryon_model::Mac;
use etherparse::icmpv6::NeighborAdvertisementHeader;
use etherparse::{ArpEthIpv4Packet, ArpOperation, Icmpv6Type, PacketBuilder};

/// Milliseconds before each round. The first may come before the interface's other end forwards in its bridge, and
/// Linux neighbours ignore news for a second after the last.
const DELAYS_MS: [u64; 7] = [0, 10, 40, 200, 1000, 2000, 4000];

const ALL_NODES: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);
const ALL_NODES_MAC: [u8; 6] = [0x33, 0x33, 0, 0, 0, 1];

/// Each round looks at the namespace anew, so a router that has lost its role or an address does not claim it.
pub fn in_background(namespace: &str) {
    let name = namespace.to_owned();
    thread::spawn(move || {
        for pause in DELAYS_MS {
            thread::sleep(Duration::from_millis(pause));
            let sent =
                Namespace::open(&name).and_then(|found| found.map_or(Ok(()), |found| found.run(round)));
            if let Err(error) = sent {
                tracing::debug!("{name}: {error}");
            }
        }
    });
}

fn round() -> Result<()> {
    let (kernel, socket) = (Kernel::open()?, PacketSocket::open()?);
    let addresses = kernel.addresses()?;
    for link in kernel.links()?.iter().filter(|link| link.carrier && link.name != "lo") {
        let Some(mac) = link.mac else { continue };
        for address in addresses.iter().filter(|address| address.link == link.index) {
            let frame = match address.net.addr() {
                IpAddr::V4(ip) => gratuitous_arp(mac, ip),
                IpAddr::V6(ip) => advertisement(mac, ip),
            };
            socket.send(link, &frame)?;
        }
    }
    Ok(())
}

fn gratuitous_arp(mac: Mac, ip: Ipv4Addr) -> Vec<u8> {
    let request = ArpEthIpv4Packet {
        operation: ArpOperation::REQUEST,
        sender_mac: mac.0,
        sender_ipv4: ip.octets(),
        target_mac: [0; 6],
        target_ipv4: ip.octets(),
    };
    let mut frame = Vec::new();
    let builder = PacketBuilder::ethernet2(mac.0, Mac::BROADCAST.0).arp(request.into());
    builder.write(&mut frame).expect("a vector takes any frame");
    frame
}

fn advertisement(mac: Mac, ip: Ipv6Addr) -> Vec<u8> {
    const TARGET_MAC_OPTION: [u8; 2] = [2, 1];
    let flags = NeighborAdvertisementHeader { router: true, solicited: false, r#override: true };
    let builder = PacketBuilder::ethernet2(mac.0, ALL_NODES_MAC)
        .ipv6(ip.octets(), ALL_NODES.octets(), 255)
        .icmpv6(Icmpv6Type::NeighborAdvertisement(flags));
    let mut frame = Vec::new();
    let body = [&ip.octets()[..], &TARGET_MAC_OPTION, &mac.0].concat();
    builder.write(&mut frame, &body).expect("a vector takes any frame");
    frame
}
