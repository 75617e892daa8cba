//! An external driver's two calls, and how well it keeps up.

use std::sync::Arc;
use std::time::Duration;

use baryon_model::{CredentialRole, Format, Timestamp};
use baryon_protocol::driver::{Hello, Report, RouterState};
use baryon_rules::Command;
use serde::Serialize;

use crate::agent::observation;
use crate::credential::identify;
use crate::mechanism::reply;
use crate::presence::Presence;
use crate::{Refusal, Store, Stream, Watch, accept};

/// As this server has seen it since it started.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DriverHealth {
    pub connected: bool,
    /// It is not, but another server may have it.
    pub elsewhere: bool,
    /// Whether it has yet to report on the last that it was sent.
    pub behind: bool,
    pub sent_revision: u64,
    pub reported_revision: Option<u64>,
    pub last_report: Option<Timestamp>,
}

impl Watch {
    pub async fn watch_driver(&self, token: &str, hello: Hello) -> Result<Stream, Refusal> {
        let credential = identify(&self.store.snapshot(), token, CredentialRole::Driver)?;
        let (name, software) = (&credential.meta.name, accept(&hello.versions, hello.announcement)?);
        self.ensure_adopted()?;
        let cloud =
            self.submit(Command::RegisterDriver(name.clone(), software.clone(), hello.declaration)).await?;
        let is_recorded = cloud.mechanism_drivers.by_name(name.clone()).all(|kept| kept.software == software);
        self.drivers.open(credential, is_recorded).await
    }

    pub async fn report_driver(&self, token: &str, report: Report) -> Result<(), Refusal> {
        let name = identify(&self.store.snapshot(), token, CredentialRole::Driver)?.meta.name.clone();
        let failures = report.routers.into_iter().map(|router| match router.state {
            RouterState::Active => (router.id, None),
            RouterState::Failed { reason } => (router.id, Some(reason)),
        });
        self.submit(Command::ObserveDriver(name.clone(), failures.collect())).await?;
        if !report.answers.is_empty() || !report.ports.is_empty() {
            let replies = report.answers.into_iter().map(reply).collect();
            let ports = report.ports.into_iter().map(observation).collect();
            self.submit(Command::ObserveMechanism(name.clone(), replies, ports)).await?;
        }
        self.drivers.presence.hear(&name);
        self.drivers.presence.note(&name, |contact| contact.acknowledged = Some(report.revision));
        Ok(())
    }

    pub fn driver_health(&self, name: &str) -> DriverHealth {
        let contact = self.drivers.presence.of(name);
        DriverHealth {
            connected: contact.connected,
            elsewhere: !contact.connected && self.may_have_peer_with(name),
            behind: contact.acknowledged < Some(contact.sent),
            sent_revision: contact.sent,
            reported_revision: contact.acknowledged,
            last_report: contact.heard,
        }
    }

    fn may_have_peer_with(&self, driver: &str) -> bool {
        let is_recent =
            |last: Timestamp| baryon_store::now().0 - last.0 <= self.down_time.as_secs().cast_signed();
        // Servers of release 0.1 do not say.
        let is_unknown = || self.store.snapshot().format < Format::V2;
        self.store.has_peers()
            && (self.store.heartbeats().last(&heartbeat_of(driver)).is_some_and(is_recent) || is_unknown())
    }
}

/// Tells the other servers which drivers this one has.
pub(crate) async fn share_presence(store: Store, presence: Arc<Presence>) {
    loop {
        presence.connected().iter().for_each(|name| store.heartbeats().record(&heartbeat_of(name)));
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Hosts have theirs under their bare names.
fn heartbeat_of(driver: &str) -> String {
    format!("driver {driver}")
}
