//! External mechanism drivers' answers, and the clock that runs while one is awaited.

use std::sync::Weak;
use std::time::Duration;

use baryon_model::Offer;
use baryon_protocol::mechanism::{self, Answer, NextSegment};
use baryon_rules::binding::external::{Reply, Verdict};
use baryon_rules::segment::SegmentRequest;
use baryon_rules::{Command, Request};
use tokio::time::sleep;

use crate::Store;
use crate::presence::Presence;

const INTERVAL: Duration = Duration::from_millis(250);

/// Fails the bindings whose time is up, for as long as `presence` lasts.
pub(crate) async fn keep_time(store: Store, presence: Weak<Presence>) {
    while presence.strong_count() > 0 {
        sleep(INTERVAL).await;
        let now = baryon_store::now();
        let is_overdue =
            store.snapshot().ports.index.by_deadline.entries().next().is_some_and(|(it, _)| *it < now);
        if is_overdue && store.is_leading() {
            // If this fails, the store logs why, and the next round tries again.
            let _ = store.submit(Request::system(Command::ExpireQuestions)).await;
        }
    }
}

pub(crate) fn reply(Answer { id, generation, verdict }: Answer) -> Reply {
    let verdict = match verdict {
        mechanism::Verdict::Bind { segment, vif_type, vif_details } => {
            Verdict::Bind(Offer { segment, vif_type, details: vif_details })
        }
        mechanism::Verdict::HandOn { segment, next: NextSegment { network_type, physnet, tag } } => {
            Verdict::HandOn {
                segment,
                next: SegmentRequest { network_type: Some(network_type), physnet, id: tag },
            }
        }
        mechanism::Verdict::Refuse { reason } => Verdict::Refuse(reason),
    };
    Reply { port: id, generation, verdict }
}
