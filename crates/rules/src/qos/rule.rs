//! The rules of a QoS policy. They belong to the policy's project, and are seen by whoever sees it.

use std::sync::Arc;

use baryon_model::{
    Demand, Direction, Dscp, Limit, Meta, PacketLimit, Qos, QosPolicy, QosPolicyId, QosRule, QosRuleId,
    QosRuleType, RuleDirection, Snapshot, Uuid,
};
use serde::{Deserialize, Serialize};

use super::{ensure_can_follow, rules_of};
use crate::error::{invalid, refuse};
use crate::{Context, Managed, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub qos_policy_id: QosPolicyId,
    #[serde(rename = "type")]
    pub rule_type: QosRuleType,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub direction: Option<RuleDirection>,
    pub max_kbps: Option<u32>,
    /// In kilobits, whatever its name says.
    pub max_burst_kbps: Option<u32>,
    pub min_kbps: Option<u32>,
    pub dscp_mark: Option<Dscp>,
    pub max_kpps: Option<u32>,
    pub max_burst_kpps: Option<u32>,
    pub min_kpps: Option<u32>,
}

impl Managed for QosRule {
    type New = New;
    type Changes = Changes;

    fn create(
        cx: &mut Context,
        meta: Meta,
        New { qos_policy_id, rule_type, changes }: New,
    ) -> Result<QosRuleId> {
        let policy = cx.find::<QosPolicy>(qos_policy_id)?;
        let demand = match (rule_type, &changes) {
            (QosRuleType::BandwidthLimit, &Changes { max_kbps: Some(kbps), .. }) => {
                Demand::Limit(Direction::Egress, Limit { kbps, burst_kbits: 0 })
            }
            (QosRuleType::DscpMarking, &Changes { dscp_mark: Some(dscp), .. }) => Demand::Mark(dscp),
            (QosRuleType::MinimumBandwidth, &Changes { min_kbps: Some(kbps), .. }) => {
                Demand::Minimum(Direction::Egress, kbps)
            }
            (QosRuleType::PacketRateLimit, &Changes { max_kpps: Some(kpps), .. }) => {
                Demand::PacketLimit(Direction::Egress, PacketLimit { kpps, burst_kpackets: 0 })
            }
            (QosRuleType::MinimumPacketRate, &Changes { min_kpps: Some(kpps), .. }) => {
                Demand::PacketMinimum(RuleDirection::Egress, kpps)
            }
            _ => invalid!("a {rule_type} rule needs its amount"),
        };
        let (id, meta) = (cx.new_id::<Self>(), Meta { project: policy.meta.project.clone(), ..meta });
        Self::update(cx, Self { id, meta, policy: policy.id, demand }, changes).map(|()| id)
    }

    fn update(cx: &mut Context, mut rule: Self, changes: Changes) -> Result<()> {
        let wanted = changes.direction.unwrap_or(rule.demand.direction());
        let direction = wanted.single().unwrap_or(Direction::Egress);
        rule.demand = match rule.demand {
            Demand::Limit(_, Limit { kbps, burst_kbits }) => {
                let burst_kbits = changes.max_burst_kbps.unwrap_or(burst_kbits);
                Demand::Limit(direction, Limit { kbps: changes.max_kbps.unwrap_or(kbps), burst_kbits })
            }
            Demand::Mark(dscp) => Demand::Mark(changes.dscp_mark.unwrap_or(dscp)),
            Demand::Minimum(_, kbps) => Demand::Minimum(direction, changes.min_kbps.unwrap_or(kbps)),
            Demand::PacketLimit(_, PacketLimit { kpps, burst_kpackets }) => {
                let burst_kpackets = changes.max_burst_kpps.unwrap_or(burst_kpackets);
                Demand::PacketLimit(
                    direction,
                    PacketLimit { kpps: changes.max_kpps.unwrap_or(kpps), burst_kpackets },
                )
            }
            Demand::PacketMinimum(_, kpps) => Demand::PacketMinimum(wanted, changes.min_kpps.unwrap_or(kpps)),
        };
        let kind = |rule: &Self| (rule.demand.rule_type(), rule.demand.direction());
        if let Some(other) =
            cx.qos_rules.by_policy(rule.policy).find(|it| it.id != rule.id && kind(it) == kind(&rule))
        {
            refuse!(Conflict "QoSRulesConflict", "The policy has such a rule for {wanted} already: {}.", other.id);
        }
        revise(cx, rule.policy, |cx| cx.put(rule))
    }

    fn delete(cx: &mut Context, rule: &Self) -> Result<()> {
        revise(cx, rule.policy, |cx| cx.remove::<Self>(rule.id))
    }

    fn is_open_to(&self, snapshot: &Snapshot, project: &str) -> bool {
        snapshot.qos_policies[self.policy].is_open_to(snapshot, project)
    }

    fn open_to(snapshot: &Snapshot, project: &str) -> Vec<Uuid> {
        let policies = QosPolicy::open_to(snapshot, project).into_iter();
        policies.flat_map(|policy| snapshot.qos_rules.index.by_policy.ids(policy.into())).collect()
    }
}

/// Changes a policy's rules, if they still agree with each other and every port under it can follow.
fn revise(cx: &mut Context, policy: QosPolicyId, change: impl FnOnce(&mut Context)) -> Result<()> {
    let before = rules_of(cx, Some(policy));
    change(cx);
    let after = rules_of(cx, Some(policy));
    let qos: Qos = after.iter().map(|rule| rule.demand).collect();
    for &direction in Direction::ALL {
        if let Some((Limit { kbps, .. }, least)) = qos.limit(direction).zip(qos.min_kbps(direction))
            && least > kbps
        {
            refuse!(Conflict "QoSRuleParameterConflict", "The {direction} minimum of {least} kbps is above the limit of {kbps}.");
        }
    }
    let counts_packets = |rule: &&Arc<QosRule>| matches!(rule.demand, Demand::PacketMinimum(..));
    let directions = Vec::from_iter(after.iter().filter(counts_packets).map(|rule| rule.demand.direction()));
    if directions.len() > 1 && directions.contains(&RuleDirection::Any) {
        refuse!(Conflict "QoSRuleParameterConflict", "A minimum packet rate is for any direction, or for each by itself.");
    }
    cx.ports_under(policy).try_for_each(|port| ensure_can_follow(cx, port, &before, &after))?;
    cx.touch::<QosPolicy>(policy);
    Ok(())
}

/// What a port's `resource_request` is made of.
pub(super) fn minimums(rules: &[Arc<QosRule>]) -> impl Iterator<Item = (QosRuleId, Demand)> {
    rules
        .iter()
        .map(|rule| (rule.id, rule.demand))
        .filter(|(_, demand)| matches!(demand, Demand::Minimum(..) | Demand::PacketMinimum(..)))
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_policys_rules_must_agree_with_each_other() {
        let mut cloud = Cloud::new("linuxbridge");
        let gold = cloud.policy("bandwidth_limit", json!({"max_kbps": 1000}));
        let limit = cloud.snapshot.qos_rules.by_policy(gold.into()).next().unwrap().id.0;
        let rule = |rule_type, amount: &str, kbps, direction| {
            create(
                "QosRule",
                json!({"qos_policy_id": gold, "type": rule_type, amount: kbps, "direction": direction}),
            )
        };
        cloud.assert_refused(rule("bandwidth_limit", "max_kbps", 5, "egress"), "Conflict QoSRulesConflict");
        cloud.assert_refused(
            rule("minimum_bandwidth", "min_kbps", 1001, "egress"),
            "Conflict QoSRuleParameterConflict",
        );
        cloud.run(rule("minimum_bandwidth", "min_kbps", 1001, "ingress")).unwrap();
        cloud.assert_refused(
            update("QosRule", limit, json!({"direction": "ingress"})),
            "Conflict QoSRuleParameterConflict",
        );
    }
}
