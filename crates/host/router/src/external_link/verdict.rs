//! What the answers to the probes say of a link. It counts rounds and not time, so a busy host misjudges nothing.

use crate::election::LinkState;

/// When the gateway itself dies, every standby doubts its link before the active host has lost its own.
const DOUBTFUL_AFTER: u32 = 2;
const LOST_AFTER: u32 = 4;
/// A silent gateway is asked only in every so many rounds.
const SLOW_ROUNDS: u32 = 10;
/// When it returns, the active host hears of that before a standby trusts its link again.
const RECOVERY_ROUNDS: u32 = 3 * SLOW_ROUNDS;
/// Long enough for a gateway that has just come to be asked several times.
const UNANSWERED_AFTER: u32 = 5 * SLOW_ROUNDS;

#[derive(Default)]
pub struct Verdict {
    pub state: LinkState,
    has_answered: bool,
    silent_rounds: u32,
    rounds_to_recover: u32,
}

impl Verdict {
    pub fn note(&mut self, has_carrier: bool, is_answered: bool) {
        self.has_answered |= is_answered;
        self.silent_rounds = if is_answered { 0 } else { self.silent_rounds.wrapping_add(1) };
        let is_silent_for = |rounds| self.has_answered && self.silent_rounds >= rounds;
        self.state = if !has_carrier || is_silent_for(LOST_AFTER) {
            LinkState::Lost
        } else if self.rounds_to_recover > 0 || is_silent_for(DOUBTFUL_AFTER) {
            LinkState::Doubtful
        } else if self.has_answered {
            LinkState::Up
        } else if self.silent_rounds >= UNANSWERED_AFTER {
            LinkState::Unanswered
        } else {
            LinkState::Unproven
        };
        self.rounds_to_recover = if self.state == LinkState::Lost {
            RECOVERY_ROUNDS
        } else {
            self.rounds_to_recover.saturating_sub(1)
        };
    }

    pub fn is_probe_due(&self) -> bool {
        self.silent_rounds < SLOW_ROUNDS || self.silent_rounds.is_multiple_of(SLOW_ROUNDS)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::LinkState::*;
    use super::*;

    /// Each run is a number of rounds, whether there is a carrier, and whether the gateway answers.
    fn states(runs: &[(usize, bool, bool)]) -> Vec<LinkState> {
        let mut verdict = Verdict::default();
        let rounds = runs.iter().flat_map(|&(count, carrier, answer)| vec![(carrier, answer); count]);
        let note = |(carrier, answer)| {
            verdict.note(carrier, answer);
            verdict.state
        };
        rounds.map(note).dedup().collect()
    }

    #[test]
    fn only_a_gateway_that_has_answered_is_missed() {
        assert_eq!(states(&[(100, true, false)]), [Unproven, Unanswered]);
        assert_eq!(
            states(&[(1, true, false), (1, false, false), (40, true, false)]),
            [Unproven, Lost, Doubtful, Unproven]
        );
        assert_eq!(states(&[(1, true, true), (1, true, false), (1, true, true)]), [Up]);
        assert_eq!(states(&[(1, true, true), (3, true, false), (1, true, true)]), [Up, Doubtful, Up]);
        assert_eq!(
            states(&[(1, true, true), (4, true, false), (30, true, true)]),
            [Up, Doubtful, Lost, Doubtful]
        );
    }
}
