//! `baryon import --verify`. Baryon's side is a server of its own on loopback, with the real login and policy, and
//! a copy of the store: some reads write, and the store must stay as it was imported.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use baryon_api::{Api, BasicUsers, Store};
use baryon_config::{Database, ServerSettings};
use baryon_import::Source;
use baryon_import::verify::{Caller, Terms, compare};
use baryon_model::Snapshot;
use baryon_openstack::Cloud;
use baryon_rules::Engine;
use baryon_watch::Watch;
use tokio::net::TcpListener;

use super::{Args, report};

pub async fn run(
    args: &Args,
    mut settings: ServerSettings,
    stored: Snapshot,
    source: &Source,
) -> Result<bool> {
    let directory = tempfile::tempdir()?;
    (settings.storage.connection, settings.http.use_ssl) =
        (Database::Sqlite(directory.path().join("copy.db")), false);
    baryon_store::import::write(&settings.storage, 0, stored.records().collect()).await?;
    let terms = Terms::new(&stored, args.without.clone());
    drop(stored);
    let url = serve(Arc::new(settings)).await?;

    let member = match &args.member_cloud {
        Some(name) => Some(Source::open(Cloud::from_environment(Some(name))?).await?),
        None => None,
    };
    let mut comparisons = Vec::new();
    for (caller, theirs) in
        [(Caller::Admin, source)].into_iter().chain(member.iter().map(|it| (Caller::Member, it)))
    {
        let ours = Source::open(theirs.cloud().at(&url)).await?;
        comparisons.push(compare(theirs, &ours, caller, &terms).await?);
    }
    report::comparisons(&comparisons, args.json)
}

/// Returns its URL. It has no back end, and lasts as long as the process.
async fn serve(settings: Arc<ServerSettings>) -> Result<String> {
    let store = Store::open(&settings.storage, Engine::new(settings.clone())).await?;
    let users = settings.auth.http_basic_auth_user_file.as_deref().map(BasicUsers::from_file).transpose()?;
    let watch = Watch::start(store.clone(), settings.clone())?;
    let api =
        Api::new(store, watch, settings, users.unwrap_or_default(), |_| Box::pin(async { Vec::new() }))?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(api.serve(listener, std::future::pending()));
    Ok(url)
}
