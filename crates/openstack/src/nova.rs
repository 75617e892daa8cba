//! Tells Nova what happened to its guests' ports.

use baryon_config::Login;
use baryon_model::{NovaEventName, PortId, Uuid, words};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::{debug, warn};

use crate::{Error, Result, Session};

words!(EventStatus { Completed = "completed", Failed = "failed" });

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Event {
    pub name: NovaEventName,
    pub server_uuid: Uuid,
    #[serde(rename = "tag")]
    pub port: PortId,
    pub status: EventStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Delivered,
    /// Nova has no use for it, and never will.
    Dropped,
    /// Send it again later, before any newer event of its port.
    Retry,
}

pub struct Notifier {
    session: Session,
}

#[derive(Deserialize)]
struct Answer {
    events: Vec<Receipt>,
}

#[derive(Deserialize)]
struct Receipt {
    code: u16,
}

impl Notifier {
    pub fn new(login: &Login) -> Result<Self> {
        Ok(Self { session: Session::new(login)? })
    }

    /// One outcome for each event, in order. If one is `Retry` they all are, so no event overtakes another.
    pub async fn send(&self, events: &[Event]) -> Vec<Outcome> {
        if events.is_empty() {
            return Vec::new();
        }
        let outcome = match self.post(events).await {
            Ok(receipts) => return events.iter().zip(receipts).map(outcome).collect(),
            // Older releases say this when they know none of the servers. A proxy's 404 has no such body.
            Err(Error::Refused { kind, message, .. })
                if kind == "itemNotFound" && message.contains("No instances") =>
            {
                Outcome::Dropped
            }
            Err(Error::Refused { kind, message, .. }) if kind == "badRequest" => {
                warn!("Nova refused {} events: {message}", events.len());
                Outcome::Dropped
            }
            Err(error) => {
                warn!("cannot notify Nova, and will try again: {error}");
                Outcome::Retry
            }
        };
        vec![outcome; events.len()]
    }

    async fn post(&self, events: &[Event]) -> Result<Vec<Receipt>> {
        let url = events_url(&self.session).await?;
        let body = json!({"events": events});
        let answer: Answer = self.session.send(|http| http.post(&url).json(&body)).await?.json().await?;
        if answer.events.len() != events.len() {
            let cause = format!("it lists {} events of {}", answer.events.len(), events.len());
            return Err(Error::Garbled { url, cause });
        }
        Ok(answer.events)
    }
}

pub(crate) async fn events_url(session: &Session) -> Result<String> {
    let endpoint = session.endpoint("compute").await?;
    let has_version = endpoint.split('/').any(|segment| matches!(segment, "v2" | "v2.1"));
    Ok(format!("{endpoint}{}/os-server-external-events", if has_version { "" } else { "/v2.1" }))
}

/// 404 is a server that is gone. 422 is one on no host, where nothing waits for the event: sent later, it could
/// reach a guest that has since been placed, and pass for news of the new binding.
fn outcome((event, receipt): (&Event, Receipt)) -> Outcome {
    if receipt.code == 200 {
        return Outcome::Delivered;
    }
    debug!(server = %event.server_uuid, port = %event.port, "Nova dropped {} with {}", event.name, receipt.code);
    Outcome::Dropped
}
