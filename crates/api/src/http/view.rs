//! The cloud at one revision, as one caller may see it.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use baryon_config::ServerSettings;
use baryon_model::{Snapshot, Text};
use baryon_policy::{Credentials, Rule, Target};
use baryon_rules::{Caller, Command, Managed, Output, Request};
use baryon_store::Done;
use tokio::time::timeout;

use super::admission::Permit;
use super::{Fault, Result};
use crate::Api;

/// Those who pass one of these work across projects, as far as the policy lets them.
const PRIVILEGES: [&str; 4] =
    ["context_is_admin", "service_api", "context_is_advsvc", "context_with_global_access"];

/// What a request waits for has a timeout of its own, so this counts only while the store is down.
const WAIT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct View {
    pub api: Arc<Api>,
    pub credentials: Credentials,
    pub caller: Caller,
    snapshot: Arc<Snapshot>,
    /// A request is in progress for as long as it pins a snapshot, as while a long list is being read.
    permit: Arc<Permit>,
}

impl View {
    /// Every request gets its snapshot here, with all that any server has answered.
    pub(super) async fn new(
        api: Arc<Api>,
        credentials: Credentials,
        request_id: Text,
        permit: Arc<Permit>,
    ) -> Result<Self> {
        let policy = api.policy();
        let passes =
            |name| policy.rule(name).and_then(|rule| policy.verdict(rule, &credentials)) == Some(true);
        let caller = Caller {
            project: credentials.project_id.clone(),
            privileged: PRIVILEGES.into_iter().any(passes),
            user: credentials.user_id.clone(),
            request_id,
        };
        let snapshot = api.store.fresh_snapshot().await.map_err(|_| Fault::no_database())?;
        Ok(Self { snapshot, api, credentials, caller, permit })
    }

    pub fn settings(&self) -> &ServerSettings {
        &self.api.settings
    }

    pub fn project(&self) -> &str {
        &self.caller.project
    }

    pub fn sees(&self, record: &impl Managed) -> bool {
        self.caller.sees(self, record)
    }

    pub fn passes(&self, rule: Rule, target: &dyn Target) -> bool {
        self.api.policy().allows(rule, &self.credentials, target)
    }

    /// What Neutron's policy has no rule for is for admins, unless the operator adds one.
    pub fn authorize(&self, name: &str, target: &dyn Target) -> Result<()> {
        let policy = self.api.policy();
        match policy.rule(name).or_else(|| policy.rule("admin_only")) {
            Some(rule) if self.passes(rule, target) => Ok(()),
            _ => Err(Fault::denied(name)),
        }
    }

    /// Runs a command for the caller. Once it is durable, the view moves on to the snapshot that has it.
    pub async fn submit(&mut self, command: impl Into<Command>) -> Result<Done<Output>> {
        let request = Request { caller: self.caller.clone(), command: command.into() };
        let done = self.api.store.submit(request).await?;
        self.snapshot = done.snapshot.clone();
        Ok(done)
    }

    /// Moves the view on to the first snapshot that passes the test, or to the newest if none does in time.
    pub async fn wait_until(&mut self, test: impl Fn(&Snapshot) -> bool) {
        let mut feed = self.api.store.follow();
        let follow = async {
            while !test(&self.snapshot) {
                self.permit.end_turn();
                self.snapshot = feed.next().await.snapshot;
            }
        };
        let _ = timeout(WAIT_TIMEOUT, follow).await;
    }
}

impl Deref for View {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}
