//! The fixed part of the firewall: the path of a frame, with sets and maps where hosts differ.
//!
//! A guest's frame is checked for forgery, tracked in its network's zone, judged by the sender's groups, and,
//! once the bridge has chosen a port, judged by the receiver's. These are separate hooks, so that one
//! port's `accept` cannot speak for the other.
//!
//! In a frame with a VLAN tag, `ether type` is the tag's and `meta protocol` is what the tag carries. `nft` would
//! test the first for ARP, ICMPv6 and fragments, so rules on those name the second.

use crate::ruleset::Family::{Arp, Bridge, Inet};
use crate::ruleset::Ruleset;
use crate::tracking::{MARK, Tracking};

/// Added to the mark of a frame that is addressed to the host, on a bridge of the operator's.
const FOR_HOST: u32 = 0x1_0000;

pub fn render(tracking: Tracking, out: &mut Ruleset) {
    if tracking == Tracking::Routed {
        allow_essentials(tracking, out);
        return crate::routed::hooks(out);
    }
    keep_host_out(out);
    if tracking == Tracking::Unavailable {
        return;
    }
    check_frames(out);
    allow_essentials(tracking, out);
    out.set(Bridge, "untracked", "type ifname");
    out.set(tracking.family(), "zones", "typeof iifname : ct zone");
    if tracking == Tracking::Bridge { judge_in_bridge(out) } else { judge_in_inet(out) }
}

fn keep_host_out(out: &mut Ruleset) {
    out.set(Bridge, "sealed", "type ifname");
    out.hook(Bridge, "to_host", "input priority -200", ["iifname @sealed drop"]);
    out.hook(Bridge, "from_host", "output priority -200", ["oifname @sealed drop"]);
    // A bridge that answers ARP for other hosts' guests would answer those hosts too, and draw the guests' traffic.
    out.set(Arp, "uplinks", "type ifname");
    out.hook(Arp, "proxied", "output priority 0", ["oifname @uplinks drop"]);
    // These see a tap only while it is in no bridge.
    for (family, hook) in [(Inet, "prerouting priority -460"), (Arp, "input priority 0")] {
        out.set(family, "taps", "type ifname");
        out.hook(family, "loose_tap", hook, ["iifname @taps drop"]);
    }
}

fn check_frames(out: &mut Ruleset) {
    out.set(Bridge, "filtered", "type ifname");
    out.set(Bridge, "senders", "type ifname : verdict");
    out.set(Bridge, "trunks", "type ifname");
    out.set(Bridge, "transparent", "type ifname");
    out.hook(
        Bridge,
        "from_guest",
        "prerouting priority -300",
        // A subport's frames have left for its own device by now.
        ["iifname @filtered goto well_formed", "iifname @trunks ether type { 8021q, 8021ad } drop"],
    );
    out.chain(
        Bridge,
        "well_formed",
        [
            // QEMU announces a migrated guest with RARP.
            "ether type != { ip, ip6, arp, 0x8035 } jump unusual_from_guest",
            "meta protocol arp arp hlen != 6 drop",
            "meta protocol arp arp plen != 4 drop",
            "meta protocol ip6 frag frag-off 0 jump first_fragment",
            // Room for one option, which the sender's chain checks.
            "meta protocol ip6 icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } ip6 length > 32 drop",
            "iifname vmap @senders",
            "drop",
        ],
    );
    out.chain(
        Bridge,
        "unusual_from_guest",
        ["iifname @transparent meta protocol { ip, ip6, arp } return", "drop"],
    );
    // Neighbour discovery is never fragmented (RFC 6980), and a first fragment shows what it carries (RFC 7112).
    out.chain(
        Bridge,
        "first_fragment",
        ["meta protocol ip6 icmpv6 type 133-137 drop", "@th,0,32 >= 0 return", "drop"],
    );
    out.chain(
        Bridge,
        "unaddressed",
        [
            "meta protocol ip6 icmpv6 type { mld-listener-report, mld2-listener-report, \
                                             nd-router-solicit, nd-neighbor-solicit } accept",
            "drop",
        ],
    );
    out.hook(
        Bridge,
        "to_guest",
        "forward priority -300",
        ["ether type != { ip, ip6, arp } goto unusual_to_guest"],
    );
    out.chain(
        Bridge,
        "unusual_to_guest",
        [
            // The guest would take it for a subport's.
            "oifname @trunks ether type { 8021q, 8021ad } drop",
            "oifname @transparent meta protocol { ip, ip6, arp } accept",
            "oifname @filtered drop",
        ],
    );
}

/// What no group can allow or forbid. Fragments have been joined by now.
fn allow_essentials(tracking: Tracking, out: &mut Ruleset) {
    out.chain(
        tracking.family(),
        "always_egress",
        [
            "meta l4proto != { udp, ipv6-icmp } return",
            "meta protocol ip udp dport 68 drop",
            "meta protocol ip6 udp dport 546 drop",
            "meta protocol ip6 icmpv6 type { nd-router-advert, nd-redirect } drop",
            "meta protocol ip udp sport 68 udp dport 67 accept",
            "meta protocol ip6 udp sport 546 udp dport 547 accept",
            "meta protocol ip6 icmpv6 type { mld-listener-report, mld-listener-done, mld2-listener-report, \
                                             nd-router-solicit, nd-neighbor-solicit, nd-neighbor-advert } accept",
        ],
    );
    out.chain(
        tracking.family(),
        "always_ingress",
        [
            "meta l4proto != { udp, ipv6-icmp } return",
            "meta protocol ip udp sport 67 udp dport 68 accept",
            "meta protocol ip6 udp sport 547 udp dport 546 accept",
            "meta protocol ip6 icmpv6 type { mld-listener-query, nd-router-advert, \
                                             nd-neighbor-solicit, nd-neighbor-advert } accept",
        ],
    );
}

/// Connections are tracked at priority -200.
fn judge_in_bridge(out: &mut Ruleset) {
    out.hook(
        Bridge,
        "track",
        "prerouting priority -290",
        [
            // The host's own firewall and NAT expect its traffic in the default zone.
            "meta pkttype host iifname != @sealed accept",
            "iifname @untracked notrack accept",
            "ct zone set meta ibrname map @zones",
        ],
    );
    out.set(Bridge, "egress", "type ifname : verdict");
    out.set(Bridge, "ingress", "type ifname : verdict");
    out.hook(
        Bridge,
        "judge_egress",
        "prerouting priority -190",
        ["meta protocol { ip, ip6 } iifname vmap @egress"],
    );
    out.hook(
        Bridge,
        "judge_ingress",
        "forward priority -190",
        ["meta protocol { ip, ip6 } oifname vmap @ingress"],
    );
}

/// A policy's chain clears the mark. A frame that still has one was not judged, and goes no further.
fn judge_in_inet(out: &mut Ruleset) {
    let marked = format!("meta mark & 0xffff0000 == {MARK:#x}");
    out.set(Bridge, "marks", "type ifname : mark");
    out.hook(
        Bridge,
        "track",
        "prerouting priority -290",
        [
            "iifname @untracked notrack accept".into(),
            "meta protocol { ip, ip6 } meta mark set iifname map @marks".into(),
            // The host's own firewall and NAT expect its traffic in the default zone.
            format!("meta pkttype host {marked} iifname != @sealed meta mark set meta mark | {FOR_HOST:#x}"),
        ],
    );
    // Before fragments are joined at -400, so that networks do not share those either.
    out.hook(
        Inet,
        "track",
        "prerouting priority -450",
        [
            format!("{marked} ct zone set iifname map @zones"),
            format!(
                "meta mark & 0xffff0000 == {:#x} meta mark set meta mark ^ {FOR_HOST:#x}",
                MARK | FOR_HOST
            ),
            format!("meta mark {MARK:#x} meta mark set 0"),
        ],
    );
    out.set(Inet, "egress", "type mark : verdict");
    out.set(Inet, "ingress", "type mark : verdict");
    out.hook(Inet, "judge_egress", "prerouting priority -190", ["meta mark vmap @egress"]);
    out.hook(
        Bridge,
        "mark_receiver",
        "forward priority -190",
        [
            format!("meta mark {MARK:#x} meta mark set 0"),
            format!("{marked} drop"),
            "meta protocol { ip, ip6 } oifname @filtered meta mark set oifname map @marks".into(),
        ],
    );
    out.hook(Inet, "judge_ingress", "forward priority -190", ["meta mark vmap @ingress"]);
    out.hook(Bridge, "unjudged", "postrouting priority -190", [format!("{marked} drop")]);
}
