//! Format 2, of release 0.2.

use baryon_model::Kind::{self, *};
use baryon_model::{Format, Software};
use serde_json::{Value, json};

use super::step::{NewField, Step};

pub const STEP: Step = Step {
    format: Format::V2,
    new_kinds: &[AddressScope, DefaultRule, DefaultStatefulness, DnsName, Import, SegmentRange, Trunk],
    new_fields: &[
        NewField { kind: Agent, name: "software", implied: agents_software },
        NewField { kind: Agent, name: "stopped", implied: |_| json!(false) },
        NewField { kind: MechanismDriver, name: "software", implied: |_| json!(Software::first_release()) },
    ],
    optional: &[
        (Agent, &["draining", "job/chassis/ct_commit_to_zone", "job/linux_bridge/vif_type", "job/ovn_taps"]),
        (Credential, &["no_routers"]),
        (FloatingIp, &["dns_domain", "dns_name", "qos_policy"]),
        (Network, &["dhcp_hosts", "overlay_gateway", "qinq", "vlan_transparent"]),
        (
            Port,
            &[
                "device_profile",
                "dns_domain",
                "ignores_uplink",
                "migration/awaits_ovn",
                "migration/handover/awaits_gate",
                "numa_affinity",
                "subport",
                "vacated",
            ],
        ),
        (QosRule, &["demand/packet_limit", "demand/packet_minimum"]),
        (Quota, &["limits/trunk"]),
        (
            Router,
            &[
                "bfd",
                "chassis",
                "ecmp",
                "extra_gateways",
                "inherited_chassis",
                "moving_to",
                "placement/takeover",
                "standalone",
            ],
        ),
        (Subnet, &["dns_publish", "dns_spellings", "service_types"]),
        (SubnetPool, &["address_scope"]),
    ],
    novelty,
};

fn novelty(kind: Kind, json: &Value) -> Option<&'static str> {
    match kind {
        Network if json["segments"] == json!([]) => Some("lack of segments"),
        RbacPolicy if json["object_kind"] == SubnetPool.as_str() => Some("sharing of a subnet pool"),
        Network if json["dns_domain"].as_str().is_some_and(|it| it.contains('<')) => {
            Some("keywords in a dns_domain")
        }
        _ => None,
    }
}

fn agents_software(agent: &Value) -> Value {
    json!(agent["job"].get("chassis").is_none().then(Software::first_release))
}
