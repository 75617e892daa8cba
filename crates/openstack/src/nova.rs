//! Tells Nova what happened to its guests' ports.

use baryon_config::Login;
use baryon_model::{NovaEventName, PortId, Uuid, words};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::{debug, warn};

use crate::{Error, Result, Session};

const EVENTS_PATH: &str = "/os-server-external-events";

words!(EventStatus { Completed = "completed", Failed = "failed" });

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Event {
    pub name: NovaEventName,
    pub server_uuid: Uuid,
    #[serde(rename = "tag")]
    pub port: PortId,
    pub status: EventStatus,
}

/// What became of one request's events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// Nova has each of them, or will never have a use for it.
    Settled,
    /// Nova ran into an error, which any one of them may have caused.
    Failed,
    /// Nova cannot be asked.
    Unavailable,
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

    pub async fn send(&self, events: &[Event]) -> Outcome {
        match self.post(events).await {
            Ok(receipts) => events.iter().zip(receipts).for_each(log_if_dropped),
            // Older releases say this when they know none of the servers. A proxy's 404 has no such body.
            Err(Error::Refused { kind, message, .. })
                if kind == "itemNotFound" && message.contains("No instances") => {}
            Err(Error::Refused { kind, message, .. }) if kind == "badRequest" => {
                warn!("Nova refused {} events: {message}", events.len());
            }
            Err(error) => {
                warn!("cannot notify Nova, and will try again: {error}");
                let is_novas = matches!(&error, Error::Refused { url, .. } if url.ends_with(EVENTS_PATH));
                return if is_novas && matches!(error.status(), Some(500 | 504)) {
                    Outcome::Failed
                } else {
                    Outcome::Unavailable
                };
            }
        }
        Outcome::Settled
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
    Ok(format!("{endpoint}{}{EVENTS_PATH}", if has_version { "" } else { "/v2.1" }))
}

/// 404 is a server that is gone. 422 is one on no host, where nothing waits for the event: sent later, it could
/// reach a guest that has since been placed, and pass for news of the new binding.
fn log_if_dropped((event, Receipt { code }): (&Event, Receipt)) {
    if code != 200 {
        debug!(server = %event.server_uuid, port = %event.port, "Nova dropped {} with {code}", event.name);
    }
}
