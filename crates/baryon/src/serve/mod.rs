//! `baryon serve`.

mod adoption;
mod dns;
mod first_login;
mod metrics;
mod outbox;
mod placement;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use baryon_api::{Api, BasicUsers, Checkup, Store};
use baryon_config::{AuthStrategy, ServerSettings};
use baryon_openstack::designate::Designate;
use baryon_openstack::nova::Notifier;
use baryon_openstack::placement::Placement;
use baryon_rules::{Engine, binding};
use baryon_watch::Watch;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::config::ConfigArgs;
use crate::doctor;

pub async fn run(config: ConfigArgs) -> Result<()> {
    let settings = Arc::new(config.load_and_start_logging(ServerSettings::load, |it| &it.logging)?);
    let stop = crate::stop_signal()?;
    let state_path = &settings.storage.state_path;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(state_path);
    made.with_context(|| format!("cannot make state_path {}", state_path.display()))?;

    let opened = Store::open(&settings.storage, Engine::new(settings.clone())).await;
    let store = opened.map_err(|error| anyhow!("{}: {error}", settings.storage.connection))?;
    let outcome = serve(store.clone(), settings, stop).await;
    store.close().await;
    outcome
}

async fn serve(store: Store, settings: Arc<ServerSettings>, stop: impl Future<Output = ()>) -> Result<()> {
    metrics::start(&store, &settings).await?;
    let mut back_ends = start_back_ends(&store, &settings)?;
    let (host, port) = (settings.http.bind_host.as_str(), settings.http.bind_port);
    let bound = TcpListener::bind((host, port)).await;
    let listener = bound.with_context(|| format!("cannot listen on {host}, port {port}"))?;
    let address = listener.local_addr()?;
    let users = match (settings.auth.auth_strategy, &settings.auth.http_basic_auth_user_file) {
        (AuthStrategy::HttpBasic, Some(file)) => BasicUsers::from_file(file)?,
        (AuthStrategy::HttpBasic, None) => first_login::prepare(&settings, address)?,
        (AuthStrategy::Keystone, _) => BasicUsers::default(),
        (AuthStrategy::NoAuth, _) => {
            tracing::warn!("auth_strategy is noauth: whoever reaches {address} is an admin");
            BasicUsers::default()
        }
    };
    let watch = Watch::start(store.clone(), settings.clone())?;
    let checkup: Checkup = |settings| Box::pin(async move { doctor::services::check(&settings).await });
    let api = Api::new(store.clone(), watch.clone(), settings, users, checkup)?;
    tracing::info!("listening on {address}");
    crate::systemd::notify_ready();
    tokio::select! {
        () = api.serve(listener, stop) => Ok(()),
        () = watch.failure() => anyhow::bail!("a bug has stopped the plans for agents or drivers"),
        () = store.failure() => anyhow::bail!("a bug has stopped the store"),
        Some(ended) = back_ends.join_next() => ended?,
    }
}

/// These run on the leading server until they fail, and then the server stops.
fn start_back_ends(store: &Store, settings: &Arc<ServerSettings>) -> Result<JoinSet<Result<()>>> {
    let mut tasks = JoinSet::new();
    {
        let (store, settings) = (store.clone(), settings.clone());
        tasks.spawn(async move {
            store.while_leading(|| adoption::run(&store, &settings)).await;
            Ok(())
        });
    }
    if binding::has_ovn(settings) {
        // With these wrong, no connection could ever be made.
        baryon_ovn::northbound_endpoint(&settings.ovn)?;
        baryon_ovn::southbound_endpoint(&settings.ovn)?;
        let (store, settings) = (store.clone(), settings.clone());
        tasks.spawn(
            async move { match while_in_charge(&store, || baryon_ovn::run(&store, &settings)).await {} },
        );
    }
    if settings.notifies_nova() {
        let (store, notifier) = (store.clone(), Notifier::new(&settings.nova_login).context("[nova]")?);
        tasks.spawn(async move {
            while_in_charge(&store, || outbox::run(&store, &notifier)).await;
            Ok(())
        });
    }
    if settings.reports_to_placement() {
        let (store, placement) =
            (store.clone(), Placement::new(&settings.placement_login).context("[placement]")?);
        tasks.spawn(async move {
            while_in_charge(&store, || placement::run(&store, &placement)).await;
            Ok(())
        });
    }
    if settings.publishes_names() {
        let designate = Designate::new(&settings.designate_login, &settings.designate);
        let (store, designate) = (store.clone(), designate.context("[designate]")?);
        tasks.spawn(async move {
            while_in_charge(&store, || dns::run(&store, &designate)).await;
            Ok(())
        });
    }
    Ok(tasks)
}

async fn while_in_charge<F: Future>(store: &Store, job: impl Fn() -> F) -> F::Output {
    store.while_leading(|| adoption::while_adopted(store, &job)).await
}
