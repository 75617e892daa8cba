//! A server on an imported store keeps its hands off the cloud until Neutron has let go of it.

use std::time::Duration;

use baryon_api::Store;
use baryon_config::ServerSettings;
use baryon_model::{Import, ImportStage};
use baryon_openstack::https::{self, Trust};
use baryon_protocol::agent::WATCH_PATH;
use baryon_rules::{Command, Request, binding};

const INTERVAL: Duration = Duration::from_secs(1);

/// Adopts a final import as soon as it may. Never ends.
pub async fn run(store: &Store, settings: &ServerSettings) {
    let (mut feed, mut said) = (store.follow(), String::new());
    loop {
        let Some(import) = store.snapshot().import().filter(|it| it.stage != ImportStage::Adopted).cloned()
        else {
            feed.next().await;
            continue;
        };
        match obstacle(store, &import, settings).await {
            // If this fails, the store logs why, and the next round tries again.
            None if store.submit(Request::system(Command::AdoptImport)).await.is_ok() => {
                tracing::info!("the cloud that was imported from {} is now Baryon's", import.source);
                continue;
            }
            Some(obstacle) if obstacle != said => {
                tracing::warn!("leaving the hosts, OVN and the other services alone: {obstacle}");
                said = obstacle;
            }
            _ => {}
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Does a back end's job, except while an import waits to be adopted.
pub async fn while_adopted<F: Future>(store: &Store, mut job: impl FnMut() -> F) -> F::Output {
    let until = async |awaits: bool| {
        let mut feed = store.follow();
        while feed.next().await.snapshot.awaits_adoption() != awaits {}
    };
    loop {
        until(false).await;
        tokio::select! {
            biased;
            () = until(true) => {}
            outcome = job() => return outcome,
        }
    }
}

/// On Linux bridges Neutron goes on until the last host has switched, and each agent checks its own host.
async fn obstacle(store: &Store, import: &Import, settings: &ServerSettings) -> Option<String> {
    if import.stage == ImportStage::Rehearsal {
        return Some("this import is a rehearsal, until `baryon import --final`".into());
    }
    if !binding::has_ovn(settings) {
        return None;
    }
    match baryon_ovn::is_maintained_by_neutron(&settings.ovn).await {
        Err(error) => Some(format!("OVN's northbound database: {error}")),
        Ok(true) => Some("Neutron's maintenance worker still holds its lock in OVN: stop it".into()),
        Ok(false) if is_neutron(&import.source).await => {
            Some(format!("Neutron still answers at {}: stop it", import.source))
        }
        Ok(false) => {
            baryon_ovn::check_adoption(settings, store.snapshot()).await.err().map(|it| it.to_string())
        }
    }
}

/// By now the address may lead nowhere, or to Baryon. Nothing is sent that a stranger may not see.
async fn is_neutron(url: &str) -> bool {
    let client = https::client(Trust::Anybody).ok().and_then(|it| it.timeout(5 * INTERVAL).build().ok());
    let status =
        async |path| Some(client.as_ref()?.get(format!("{url}{path}")).send().await.ok()?.status().as_u16());
    status("/").await == Some(200) && status(WATCH_PATH).await == Some(404)
}
