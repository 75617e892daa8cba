//! The socket filter that picks, from all that a guest sends, the frames for the services.

use baryon_model::{METADATA_IPV4, Mac};
use libc::{BPF_ABS, BPF_B, BPF_H, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use socket2::SockFilter;

/// The kernel limits a filter's length. A guest that knows a further one asks ARP again, and is told the first.
const MAX_MACS: usize = 32;

/// Keeps a guest's ordinary traffic in the kernel, at the price of a few comparisons for each frame.
pub fn filter(service_macs: impl Iterator<Item = Mac>) -> Vec<SockFilter> {
    /// A field's width and offset, and the value that it must have.
    type Test = (u32, u32, u32);
    let kernel_says = |what: i32| (libc::SKF_AD_OFF + what) as u32;
    let ether_type = |kind: i32| (BPF_H, 12, kind as u32);
    let destination = |Mac([a, b, rest @ ..])| {
        [(BPF_W, 2, u32::from_be_bytes(rest)), (BPF_H, 0, u16::from_be_bytes([a, b]).into())]
    };
    let destinations = Vec::from_iter(service_macs.take(MAX_MACS).map(destination));
    let (take, leave) = (u32::MAX, 0);
    let rules: [(&[Test], u32); 7] = [
        (&[(BPF_W, kernel_says(libc::SKF_AD_PKTTYPE), libc::PACKET_OUTGOING.into())], leave),
        (&[(BPF_W, kernel_says(libc::SKF_AD_VLAN_TAG_PRESENT), 1)], leave),
        (&[ether_type(libc::ETH_P_ARP)], take),
        // By IPv4 destination, whichever gateway the guest sends it through.
        (&[ether_type(libc::ETH_P_IP), (BPF_W, 30, METADATA_IPV4.to_bits())], take),
        // UDP to the DHCP server's port, at any address.
        (&[ether_type(libc::ETH_P_IP), (BPF_B, 23, 17), (BPF_H, 36, 67)], take),
        // Multicast of link scope: solicitations and DHCPv6.
        (&[ether_type(libc::ETH_P_IPV6), (BPF_H, 38, 0xff02)], take),
        // The IPv6 metadata address ends in the IPv4 one.
        (&[ether_type(libc::ETH_P_IPV6), (BPF_W, 50, METADATA_IPV4.to_bits())], take),
    ];

    let instruction = |code: u32, skip: usize, operand| SockFilter::new(code as u16, 0, skip as u8, operand);
    let mut program = Vec::new();
    for (tests, verdict) in rules.into_iter().chain(destinations.iter().map(|tests| (&tests[..], take))) {
        for (done, &(width, offset, value)) in tests.iter().enumerate() {
            program.push(instruction(BPF_LD | BPF_ABS | width, 0, offset));
            // On a mismatch, skip the remaining tests and the verdict.
            program.push(instruction(BPF_JMP | BPF_JEQ, 2 * (tests.len() - done) - 1, value));
        }
        program.push(instruction(BPF_RET, 0, verdict));
    }
    program.push(instruction(BPF_RET, 0, leave));
    program
}
