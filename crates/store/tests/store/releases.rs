//! An upgrade to a release that does not exist yet: this build under another name and format number.

use baryon_lab::eventually;
use baryon_store::{Error, Failure, Release, status, upgrade};
use futures_util::future::join_all;

use crate::counters::{Counters, Step, count};
use crate::site::{Site, Store, step};

const LATER: Release = Release { version: "later", format: Release::THIS.format + 1 };

async fn open_later(site: &Site<'_>) -> Store {
    Store::open_as(LATER, &site.storage(), Counters).await.unwrap()
}

/// Each server counts ten times, and then all of them read the sum.
async fn count_on(servers: &[&Store], sum: u64) {
    let client = async |server: &&Store| {
        for _ in 0..10 {
            step(server, Step::Count(1)).await;
        }
    };
    join_all(servers.iter().map(client)).await;
    for server in servers {
        assert_eq!(count(&server.fresh_snapshot().await.unwrap(), 1), sum);
    }
}

pub async fn a_later_release_keeps_the_format_until_it_is_raised(site: &Site<'_>) {
    site.open().await.close().await;
    let later = open_later(site).await;
    step(&later, Step::Count(1)).await;
    later.close().await;

    let earlier = site.open().await;
    assert_eq!(step(&earlier, Step::Count(1)).await, 2);
    let refusal = upgrade(&site.storage(), LATER).await.unwrap_err();
    assert!(matches!(refusal, Error::OlderServers { .. } | Error::InUse(_)), "{refusal}");
    earlier.close().await;

    assert_eq!(upgrade(&site.storage(), LATER).await.unwrap().from, Release::THIS.format);
    assert_eq!(upgrade(&site.storage(), LATER).await.unwrap().from, LATER.format);
    assert!(site.refusal().await.contains("upgrade Baryon"));
    assert_eq!(step(&open_later(site).await, Step::Count(1)).await, 3);
}

pub async fn servers_are_upgraded_one_at_a_time(site: &Site<'_>) {
    let (old, new) = (site.open().await, open_later(site).await);
    count_on(&[&old, &new], 20).await;
    assert_ne!(
        step(&old, Step::WhoRuns).await,
        step(&new, Step::WhoRuns).await,
        "a command crossed releases"
    );
    let Err(Error::OlderServers { servers, .. }) = upgrade(&site.storage(), LATER).await else {
        panic!("the old server was overlooked");
    };
    assert!(servers.contains(Release::THIS.version) && !servers.contains(LATER.version), "{servers}");

    old.close().await;
    eventually("the new server leads", || new.is_leading());
    let old = site.open().await;
    count_on(&[&old, &new], 40).await;
    assert_eq!(status(&site.storage()).await.unwrap().format, Release::THIS.format);
    old.close().await;

    let (second, storage) = (open_later(site).await, site.storage());
    let servers = [&new, &second];
    let (raised, ()) = tokio::join!(upgrade(&storage, LATER), count_on(&servers, 60));
    assert_eq!(raised.unwrap().from, Release::THIS.format);
    count_on(&servers, 80).await;
}

pub async fn a_server_that_an_upgrade_missed_neither_reads_nor_writes(site: &Site<'_>) {
    let new = open_later(site).await;
    site.sql(&format!("UPDATE baryon_head SET format = {}", Release::THIS.format));
    let (old, relay) = site.open_behind_relay().await;
    step(&old, Step::Count(1)).await;

    relay.block();
    site.sql(&format!("UPDATE baryon_servers SET seen_at = 0 WHERE format < {}", LATER.format));
    upgrade(&site.storage(), LATER).await.unwrap();
    relay.unblock();
    assert!(matches!(old.submit(Step::Count(1)).await, Err(Failure::NotStored(_))));
    assert!(old.fresh_snapshot().await.err().unwrap().to_string().contains("upgrade Baryon"));
    assert_eq!(step(&new, Step::Count(1)).await, 2);
}
