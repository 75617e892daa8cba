//! What a QoS policy asks of a port's back end. Directions are the guest's: egress leaves it.

use serde::{Deserialize, Serialize};

use super::{Capability, Direction, Invalid};

crate::words!(QosRuleType {
    BandwidthLimit = "bandwidth_limit",
    DscpMarking = "dscp_marking",
    MinimumBandwidth = "minimum_bandwidth",
    PacketRateLimit = "packet_rate_limit",
    MinimumPacketRate = "minimum_packet_rate",
});

crate::words! {
    /// Only a minimum packet rate can be for both together.
    RuleDirection { Any = "any", Ingress = "ingress", Egress = "egress" }
}

impl RuleDirection {
    pub fn single(self) -> Option<Direction> {
        match self {
            Self::Any => None,
            Self::Ingress => Some(Direction::Ingress),
            Self::Egress => Some(Direction::Egress),
        }
    }
}

impl From<Direction> for RuleDirection {
    fn from(direction: Direction) -> Self {
        if direction == Direction::Egress { Self::Egress } else { Self::Ingress }
    }
}

impl QosRuleType {
    pub fn directions(self) -> &'static [RuleDirection] {
        &RuleDirection::ALL[usize::from(self != Self::MinimumPacketRate)..]
    }

    /// What a back end needs for such a rule.
    pub fn need(self, direction: RuleDirection) -> Capability {
        match (self, direction) {
            (Self::BandwidthLimit, RuleDirection::Ingress) => Capability::IngressLimit,
            (Self::BandwidthLimit, _) => Capability::EgressLimit,
            (Self::DscpMarking, _) => Capability::DscpMarking,
            (Self::MinimumBandwidth, _) => Capability::MinimumBandwidth,
            (Self::PacketRateLimit, _) => Capability::PacketRateLimit,
            (Self::MinimumPacketRate, _) => Capability::MinimumPacketRate,
        }
    }
}

/// One rule of a policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    Limit(Direction, Limit),
    Mark(Dscp),
    /// In kilobits a second.
    Minimum(Direction, u32),
    PacketLimit(Direction, PacketLimit),
    /// In thousands of packets a second.
    PacketMinimum(RuleDirection, u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// 0 is no limit.
    pub kbps: u32,
    /// 0 leaves it to the back end.
    pub burst_kbits: u32,
}

/// In thousands of packets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PacketLimit {
    /// 0 is no limit.
    pub kpps: u32,
    /// 0 leaves it to the back end.
    pub burst_kpackets: u32,
}

impl Demand {
    pub fn need(self) -> Capability {
        self.rule_type().need(self.direction())
    }

    pub fn rule_type(self) -> QosRuleType {
        match self {
            Self::Limit(..) => QosRuleType::BandwidthLimit,
            Self::Mark(_) => QosRuleType::DscpMarking,
            Self::Minimum(..) => QosRuleType::MinimumBandwidth,
            Self::PacketLimit(..) => QosRuleType::PacketRateLimit,
            Self::PacketMinimum(..) => QosRuleType::MinimumPacketRate,
        }
    }

    pub fn direction(self) -> RuleDirection {
        match self {
            Self::Limit(direction, _) | Self::Minimum(direction, _) | Self::PacketLimit(direction, _) => {
                direction.into()
            }
            Self::PacketMinimum(direction, _) => direction,
            Self::Mark(_) => RuleDirection::Egress,
        }
    }
}

/// All the rules that hold for a port.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Qos {
    pub egress_limit: Option<Limit>,
    pub ingress_limit: Option<Limit>,
    pub dscp: Option<Dscp>,
    pub egress_min_kbps: Option<u32>,
    pub ingress_min_kbps: Option<u32>,
    pub egress_packet_limit: Option<PacketLimit>,
    pub ingress_packet_limit: Option<PacketLimit>,
}

impl Qos {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn limit(&self, direction: Direction) -> Option<Limit> {
        if direction == Direction::Egress { self.egress_limit } else { self.ingress_limit }
    }

    pub fn packet_limit(&self, direction: Direction) -> Option<PacketLimit> {
        if direction == Direction::Egress { self.egress_packet_limit } else { self.ingress_packet_limit }
    }

    pub fn min_kbps(&self, direction: Direction) -> Option<u32> {
        if direction == Direction::Egress { self.egress_min_kbps } else { self.ingress_min_kbps }
    }
}

impl FromIterator<Demand> for Qos {
    fn from_iter<I: IntoIterator<Item = Demand>>(demands: I) -> Self {
        let mut qos = Self::default();
        for demand in demands {
            match demand {
                Demand::Limit(_, Limit { kbps: 0, .. }) | Demand::Minimum(_, 0) => {}
                // A minimum packet rate is kept by the scheduler alone.
                Demand::PacketLimit(_, PacketLimit { kpps: 0, .. }) | Demand::PacketMinimum(..) => {}
                Demand::PacketLimit(Direction::Egress, limit) => qos.egress_packet_limit = Some(limit),
                Demand::PacketLimit(Direction::Ingress, limit) => qos.ingress_packet_limit = Some(limit),
                Demand::Limit(Direction::Egress, limit) => qos.egress_limit = Some(limit),
                Demand::Limit(Direction::Ingress, limit) => qos.ingress_limit = Some(limit),
                Demand::Mark(dscp) => qos.dscp = Some(dscp),
                Demand::Minimum(Direction::Egress, kbps) => qos.egress_min_kbps = Some(kbps),
                Demand::Minimum(Direction::Ingress, kbps) => qos.ingress_min_kbps = Some(kbps),
            }
        }
        qos
    }
}

/// A code point of one of the standard classes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct Dscp(u8);

impl Dscp {
    pub const VALID: [u8; 22] =
        [0, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 44, 46, 48, 56];

    pub fn get(self) -> u8 {
        self.0
    }
}

impl TryFrom<u32> for Dscp {
    type Error = Invalid;

    fn try_from(number: u32) -> Result<Self, Invalid> {
        let valid = Self::VALID.into_iter().find(|&mark| u32::from(mark) == number);
        valid
            .map(Self)
            .ok_or_else(|| Invalid(format!("{number} is not a DSCP mark: use one of {:?}", Self::VALID)))
    }
}
