//! QoS policies, with the rules that they show.

use baryon_model::{Demand, Limit, Meta, PacketLimit, QosPolicy, QosRule, QosRuleType};

use crate::draft::Draft;
use crate::raw::{Raw, Result};

pub fn policy(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    raw.skip(&["shared"]);
    let policy = QosPolicy {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        is_default: raw.take_any("is_default")?,
    };
    let meta = Meta { project: policy.meta.project.clone(), ..Raw::default().take_meta(draft.began)? };
    let rule = |it: &mut Raw| {
        Ok(QosRule { id: it.take("id")?, meta: meta.clone(), policy: policy.id, demand: demand(it)? })
    };
    raw.take_each("rules", rule)?.into_iter().for_each(|rule| draft.put(rule));
    draft.put(policy);
    Ok(())
}

fn demand(raw: &mut Raw) -> Result<Demand> {
    Ok(match raw.take("type")? {
        QosRuleType::BandwidthLimit => {
            let limit = Limit { kbps: raw.take("max_kbps")?, burst_kbits: raw.take_any("max_burst_kbps")? };
            Demand::Limit(raw.take("direction")?, limit)
        }
        QosRuleType::DscpMarking => Demand::Mark(raw.take("dscp_mark")?),
        QosRuleType::MinimumBandwidth => Demand::Minimum(raw.take("direction")?, raw.take("min_kbps")?),
        QosRuleType::PacketRateLimit => {
            let limit =
                PacketLimit { kpps: raw.take("max_kpps")?, burst_kpackets: raw.take_any("max_burst_kpps")? };
            Demand::PacketLimit(raw.take("direction")?, limit)
        }
        QosRuleType::MinimumPacketRate => {
            Demand::PacketMinimum(raw.take("direction")?, raw.take("min_kpps")?)
        }
    })
}
