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
use baryon_policy::{Policy, Rule};
pub use baryon_watch::Store;
use baryon_watch::Watch;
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
    Policy(#[from] baryon_policy::Error),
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
        let policy = Policy::new(settings.auth.policy_file.as_deref())?;
        if let unused @ [_, ..] = policy.unused_overrides() {
            tracing::warn!("these rules of the policy file apply to nothing here: {}", unused.join(", "));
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
    let policy = Policy::new(None).expect("the defaults are valid");
    routes(policy).listed.into_iter().map(|route| (route.method.to_string(), route.path)).collect()
}
