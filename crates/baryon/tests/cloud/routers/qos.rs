//! The QoS rules of floating IPs and gateways.

use baryon_lab::{CloudBuilder, Guest, OUTSIDE_IP, eventually};
use serde_json::json;

use super::Site;
use crate::drivers::policy;
use crate::drivers::qos::{KBPS, is_limited_at, mark};

on_both_backends!(a_floating_ips_rules_take_the_place_of_its_gateways);

fn a_floating_ips_rules_take_the_place_of_its_gateways(builder: CloudBuilder) {
    let cloud = builder.hosts(1).start();
    let (api, site, outside) = (&cloud.api, Site::new(&cloud), cloud.outside());
    let (floating_guest, plain) = (site.boot(0), site.boot(0));
    let (floating, ip) = site.floating_ip(Some(&floating_guest));
    outside.await_ping(ip);
    plain.await_ping(OUTSIDE_IP);
    let sends_slowly = |guest: &Guest| is_limited_at(guest, OUTSIDE_IP.into(), outside);
    let receives_slowly = || is_limited_at(outside, ip, &floating_guest);
    let mark_of = |guest: &Guest, port| mark(guest, (OUTSIDE_IP.into(), port), outside);
    let rules = |kbps: u64, dscp: u8| {
        policy(
            api,
            &[("bandwidth_limit", json!({"max_kbps": kbps})), ("dscp_marking", json!({"dscp_mark": dscp}))],
        )
    };
    let attach = |policy| api.update("floatingips", floating.id(), json!({"qos_policy_id": policy}));

    let slow = rules(KBPS, 26);
    attach(Some(slow.id()));
    eventually("the floating IP is marked", || mark_of(&floating_guest, 7) == 26);
    eventually("only what it sends is limited", || {
        sends_slowly(&floating_guest) && !receives_slowly() && !sends_slowly(&plain)
    });
    let limits = format!("qos/policies/{}/bandwidth_limit_rules", slow.id());
    api.update(&limits, api.list(&limits)[0].id(), json!({"direction": "ingress"}));
    eventually("only what it receives is", || receives_slowly() && !sends_slowly(&floating_guest));

    let fast = rules(1_000_000, 10);
    attach(Some(fast.id()));
    let gateway = json!({"network_id": site.public.id(), "qos_policy_id": rules(KBPS, 18).id()});
    site.update_router(json!({"external_gateway_info": gateway}));
    eventually("each has its own mark", || [mark_of(&plain, 7), mark_of(&floating_guest, 8)] == [18, 10]);
    eventually("only SNAT is limited", || sends_slowly(&plain) && !sends_slowly(&floating_guest));
    attach(None);
    eventually("the floating IP shares the gateway's limit", || sends_slowly(&floating_guest));
}
