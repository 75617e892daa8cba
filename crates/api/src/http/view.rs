//! The cloud at one revision, as one caller may see it.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use baryon_config::ServerSettings;
use baryon_model::{Snapshot, Text};
use baryon_policy::{Credentials, Policy, Rule, Target};
use baryon_rules::{Caller, Managed};
use tokio::time::timeout;

use super::permit::Permit;
use super::{Fault, Result};
use crate::Api;

/// Those who pass one of these work across projects, as far as the policy lets them.
const PRIVILEGES: [&str; 4] =
    ["context_is_admin", "service_api", "context_is_advsvc", "context_with_global_access"];

pub fn look_up_privileges(policy: &Policy) -> Vec<Rule> {
    PRIVILEGES.into_iter().filter_map(|name| policy.rule(name)).collect()
}

/// What a request waits for has a timeout of its own, so this counts only while the store is down.
const WAIT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct View {
    pub api: Arc<Api>,
    pub credentials: Credentials,
    pub caller: Caller,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) permit: Arc<Permit>,
}

impl View {
    /// Every request gets its snapshot here, with all that any server has answered.
    pub(super) async fn new(
        api: Arc<Api>,
        credentials: Credentials,
        request_id: Text,
        permit: Arc<Permit>,
    ) -> Result<Self> {
        let passes = |rule: &Rule| api.policy().verdict(*rule, &credentials) == Some(true);
        let caller = Caller {
            project: credentials.project_id.clone(),
            privileged: api.privileges.iter().any(passes),
            user: credentials.user_id.clone(),
            request_id,
            user_name: credentials.user_name.clone(),
            project_name: credentials.project_name.clone(),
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

    /// Goes on away from the async workers, once other projects have had their turn. Long work calls it now and then.
    pub async fn next_turn(&self) {
        self.permit.next_turn().await;
    }

    /// As [`Self::next_turn`], for a read whose answer may be large. The view may move on to a newer snapshot.
    pub async fn begin_long_read(&mut self) {
        static NOTHING: LazyLock<Arc<Snapshot>> = LazyLock::new(Arc::default);
        if !self.permit.has_place() {
            // The wait may be long, and each snapshot keeps alive all that has been replaced since.
            self.snapshot = NOTHING.clone();
            self.permit.queue_to_read().await;
            self.snapshot = self.api.store.snapshot();
        }
        self.next_turn().await;
    }

    /// Moves the view on to the first snapshot that passes the test, or to the newest if none does in time.
    pub async fn wait_until(&mut self, test: impl Fn(&Snapshot) -> bool) {
        if test(&self.snapshot) {
            return;
        }
        self.permit.step_aside();
        let mut feed = self.api.store.follow();
        let follow = async {
            while !test(&self.snapshot) {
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
