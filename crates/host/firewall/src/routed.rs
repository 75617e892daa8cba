//! The fixed part of the firewall where taps are in no bridge, and the host routes their packets.
//!
//! A guest's packet is checked for forgery as it arrives, judged by the sender's groups as it is forwarded, and
//! by the receiver's as it leaves. The groups' chains are those that bridged ports have.

use crate::link::LinkRules;
use crate::ruleset::Family::Inet;
use crate::ruleset::{Ruleset, quoted};

pub fn hooks(out: &mut Ruleset) {
    for set in ["taps", "exits"] {
        out.set(Inet, set, "type ifname");
    }
    for map in ["senders", "egress", "ingress"] {
        out.set(Inet, map, "type ifname : verdict");
    }
    out.hook(
        Inet,
        "from_guest",
        "prerouting priority -450",
        // The agent answers for the metadata address. The host may know another.
        ["ip daddr 169.254.0.0/16 iifname @taps drop", "iifname vmap @senders"],
    );
    out.hook(
        Inet,
        "to_host",
        "input priority -200",
        ["icmpv6 type nd-neighbor-solicit accept", "iifname @taps drop"],
    );
    out.hook(
        Inet,
        "judge_egress",
        "forward priority -190",
        [
            "iifname @taps oifname != @exits drop",
            "oifname @taps iifname != @exits drop",
            "iifname vmap @egress",
        ],
    );
    out.hook(Inet, "judge_ingress", "postrouting priority -190", ["oifname vmap @ingress"]);
}

pub fn link(rules: &LinkRules, name: &str, out: &mut Ruleset) {
    let key = quoted(name);
    out.element(Inet, "exits", &key);
    if rules.is_tap {
        out.element(Inet, "taps", &key);
    }
    let Some(security) = &rules.security else { return };
    let own = security.prefixes().map(|prefix| {
        format!("{} saddr {prefix} accept", if prefix.addr().is_ipv4() { "ip" } else { "ip6" })
    });
    let chain = format!("from_{name}");
    out.chain(Inet, &chain, own.chain(["drop".into()]));
    out.goto(Inet, "senders", &key, &chain);
    security.apply_policy(Inet, &key, out);
}
