//! The Networking API v2.0.
//!
//! Each resource is [described](describe) once, under [`resources`]. Validation, policy, lists, tags and the rest of
//! what all resources share follow from that, in [`collection`]. A read is answered from the snapshot, and a write
//! becomes a command to the store.

mod auth;
mod collection;
mod console;
mod describe;
mod discovery;
mod extensions;
mod health;
mod http;
mod openapi;
mod resources;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use auth::{BasicUsers, new_secret};
use baryon_config::ServerSettings;
use baryon_explain::doctor::Finding;
pub use baryon_policy::Remark;
use baryon_policy::{Files, Policy, Rule};
pub use baryon_watch::Store;
use baryon_watch::Watch;
pub use extensions::aliases as extension_aliases;
use futures_util::future::BoxFuture;

use crate::auth::Authenticator;
use crate::http::{Admission, Routes, Tls, look_up_privileges};

/// Tries the services that the server depends on.
pub type Checkup = fn(Arc<ServerSettings>) -> BoxFuture<'static, Vec<Finding>>;

pub struct Api {
    store: Store,
    watch: Watch,
    settings: Arc<ServerSettings>,
    authenticator: Authenticator,
    checkup: Checkup,
    privileges: Vec<Rule>,
    routes: Routes,
    tls: Option<Tls>,
    admission: Arc<Admission>,
    is_draining: AtomicBool,
}

/// Why the API cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Policy(#[from] Remark),
    #[error("[keystone_authtoken]: {0}")]
    Keystone(#[from] baryon_openstack::Error),
    #[error("{}: {problem}", file.display())]
    File { file: PathBuf, problem: String },
}

impl Error {
    fn file(file: impl Into<PathBuf>, problem: impl ToString) -> Self {
        Self::File { file: file.into(), problem: problem.to_string() }
    }
}

impl Api {
    /// `users` count only with `auth_strategy = http_basic`.
    pub fn new(
        store: Store,
        watch: Watch,
        settings: Arc<ServerSettings>,
        users: BasicUsers,
        checkup: Checkup,
    ) -> Result<Arc<Self>, Error> {
        let policy = load_policy(&settings)?;
        let (unused, others): (Vec<_>, Vec<_>) = policy.warnings().iter().partition(|it| it.is_unused);
        others.iter().for_each(|warning| tracing::warn!("{warning}"));
        if !unused.is_empty() {
            let names = Vec::from_iter(unused.iter().map(|it| it.rule.as_str())).join(", ");
            tracing::warn!("these rules of the policy apply to nothing here: {names}");
        }
        Ok(Arc::new(Self {
            store,
            watch,
            authenticator: Authenticator::new(&settings, users)?,
            checkup,
            privileges: look_up_privileges(&policy),
            routes: routes(policy),
            tls: Tls::load(&settings.http)?,
            admission: Arc::default(),
            is_draining: false.into(),
            settings,
        }))
    }

    fn policy(&self) -> &Policy {
        &self.routes.policy
    }
}

pub fn load_policy(ServerSettings { auth, .. }: &ServerSettings) -> Result<Policy, Remark> {
    let dirs = auth.policy_dirs.iter().map(|dir| dir.0.clone()).collect();
    Policy::new(&Files {
        file: auth.policy_file.clone(),
        dirs,
        default_rule: auth.policy_default_rule.clone(),
    })
}

fn routes(policy: Policy) -> Routes {
    let mut routes = Routes::new(policy);
    console::register(&mut routes);
    discovery::register(&mut routes);
    extensions::register(&mut routes);
    health::register(&mut routes);
    openapi::register(&mut routes);
    resources::register(&mut routes);
    watch::register(&mut routes);
    routes
}

/// Every route's method and path.
pub fn route_list() -> Vec<(String, String)> {
    routes(Policy::default()).listed.into_iter().map(|route| (route.method.to_string(), route.path)).collect()
}
