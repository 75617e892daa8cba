//! What a candidate tells the others. The order of each type's fields is their order of importance.

use std::cmp::Reverse;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HaState {
    Active(Claim),
    Standby(Rank),
    /// No longer a candidate: nobody needs to wait for its silence.
    Gone,
}

/// Two active hosts meet when a split heals. The one with the greater claim stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    pub has_external_link: bool,
    /// It has been hearing other hosts, so it is not the one that was cut off.
    pub was_in_touch: bool,
    /// In Unix milliseconds. It only breaks ties, so clocks need not agree.
    pub since: Reverse<u64>,
}

/// The standby with the lowest rank takes over.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub lacks_external_link: bool,
    pub is_leaving: bool,
    /// It does not have the active host's connections.
    pub lacks_connections: bool,
    /// The external network's gateway has never answered it.
    pub is_unproven: bool,
    /// In the server's order.
    pub position: u32,
}

/// What a host knows of its link to a router's external network.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LinkState {
    Up,
    /// It has a carrier, or cannot be watched.
    #[default]
    Unproven,
    /// Unproven for so long that a working link would have been proved, if the gateway answers anyone.
    Unanswered,
    /// It may be about to be lost, or was a moment ago.
    Doubtful,
    Lost,
}

/// How fit a host is to run a router.
#[derive(Debug, Clone, Copy, Default)]
pub struct Condition {
    pub link: LinkState,
    pub is_leaving: bool,
    pub has_connections: bool,
    pub was_in_touch: bool,
}

impl Condition {
    pub(super) fn rank(self, position: u32) -> Rank {
        Rank {
            lacks_external_link: !self.has_external_link(),
            is_leaving: self.is_leaving,
            lacks_connections: !self.has_connections,
            is_unproven: matches!(self.link, LinkState::Unproven | LinkState::Unanswered),
            position,
        }
    }

    pub(super) fn claim(self, since: u64) -> Claim {
        Claim {
            has_external_link: self.has_external_link(),
            was_in_touch: self.was_in_touch,
            since: Reverse(since),
        }
    }

    fn has_external_link(self) -> bool {
        matches!(self.link, LinkState::Up | LinkState::Unproven | LinkState::Unanswered)
    }
}
