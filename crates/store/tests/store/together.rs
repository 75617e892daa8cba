//! What holds for servers that share a database.

use std::future::pending;
use std::time::Duration;

use baryon_lab::{Cut, Product, eventually};
use baryon_model::{Credential, Record};
use baryon_store::{Failure, backup};
use futures_util::future::{join_all, try_join_all};
use tokio::runtime::{Builder, Handle};
use tokio::sync::mpsc;

use crate::counters::{Counters, Step, all, count, id};
use crate::site::{Site, Store, step};

async fn fresh_count(store: &Store, counter: u32) -> u64 {
    count(&store.fresh_snapshot().await.unwrap(), counter)
}

/// Counts `turns` times on each server at once, and checks that the answers are each number once.
async fn count_together(servers: &[Store], turns: u64) {
    let client = async |index: usize| {
        let mut counts = Vec::new();
        for _ in 0..turns {
            let done =
                servers[index].submit(Step::Count(1)).await.unwrap_or_else(|failure| panic!("{failure}"));
            assert_eq!(count(&done.own_snapshot(), 1), done.output);
            assert!(fresh_count(&servers[(index + 1) % servers.len()], 1).await >= done.output);
            counts.push(done.output);
        }
        counts
    };
    let mut counts = join_all((0..servers.len()).map(client)).await.concat();
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=turns * servers.len() as u64));
}

pub async fn every_server_reads_every_answered_write(site: &Site<'_>) {
    let storages = [(); 3].map(|()| site.storage());
    let servers = try_join_all(storages.iter().map(|storage| Store::open(storage, Counters))).await.unwrap();
    count_together(&servers, 40).await;
    for server in &servers {
        assert!(
            matches!(server.submit(Step::CountThenRefuse(2)).await, Err(Failure::Refused(no)) if no == "no true")
        );
    }

    let mut feed = servers[2].follow();
    fresh_count(&servers[2], 1).await;
    feed.next().await;
    step(&servers[0], Step::Remove(1)).await;
    let update = feed.next().await;
    let delta = update.changes().unwrap().find_map(Credential::delta).unwrap();
    assert_eq!((delta.old.as_ref().unwrap().meta.revision, &delta.new), (120, &None));
}

/// Each has another key, so none is let in by the leader.
pub async fn servers_that_cannot_reach_the_leader_lose_no_update(site: &Site<'_>) {
    let mut servers = vec![site.open().await];
    for _ in 0..2 {
        let key = ring::signature::Ed25519KeyPair::generate_pkcs8(&ring::rand::SystemRandom::new()).unwrap();
        site.sql(&format!("UPDATE baryon_head SET peer_key = '{}'", hex::encode(key)));
        servers.push(site.open().await);
    }
    count_together(&servers, 15).await;
    let runners = join_all(servers.iter().map(|server| step(server, Step::WhoRuns))).await;
    assert!(runners[0] != runners[1] && runners[0] != runners[2], "a stranger's command was run");
}

pub async fn a_cut_commit_counts_once(site: &Site<'_>) {
    let (store, relay) = site.open_behind_relay().await;
    for (expected, cut) in (1..).zip(Cut::ALL) {
        relay.cut_a_commit(cut);
        assert_eq!(step(&store, Step::Count(1)).await, expected, "{cut:?}");
        assert!(relay.has_cut_all());
    }
    store.close().await;
    assert_eq!(count(&site.open().await.snapshot(), 1), 3);
}

pub async fn a_cut_off_leader_is_replaced_and_catches_up(site: &Site<'_>) {
    let (first, relay) = site.open_behind_relay().await;
    let (started, mut jobs) = mpsc::unbounded_channel();
    let leader = first.clone();
    let job = move || {
        let (alive, dropped) = mpsc::channel::<()>(1);
        started.send(dropped).unwrap();
        async move {
            pending::<()>().await;
            drop(alive);
        }
    };
    let driver = tokio::spawn(async move { leader.while_leading(job).await });
    let mut job = jobs.recv().await.unwrap();

    relay.block();
    let second = site.open().await;
    eventually("the second server leads", || second.is_leading());
    assert!(!first.is_leading() && first.fresh_snapshot().await.is_err());
    assert_eq!(job.recv().await, None);
    step(&second, Step::Count(1)).await;

    relay.unblock();
    assert_eq!(fresh_count(&first, 1).await, 1);
    assert_eq!(step(&first, Step::Count(1)).await, 2);
    driver.abort();
}

async fn await_forwarding(followers: &[Store], leader: &Store) {
    let forwarded = async {
        for follower in followers {
            while step(follower, Step::WhoRuns).await != step(leader, Step::WhoRuns).await {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    };
    tokio::time::timeout(baryon_lab::WAIT_TIMEOUT, forwarded).await.expect("commands are forwarded");
}

pub async fn a_leader_that_leaves_fails_no_command(site: &Site<'_>) {
    let (leader, others) = (site.open().await, [site.open().await, site.open().await]);
    await_forwarding(&others, &leader).await;
    tokio::join!(count_together(&others, 30), async {
        let mut feed = leader.follow();
        while count(&feed.next().await.snapshot, 1) < 10 {}
        leader.close().await;
    });
    eventually("another server leads", || others.iter().any(Store::is_leading));
}

pub async fn a_command_sent_as_the_leader_resigns_runs_once(site: &Site<'_>) {
    let leader = site.open().await;
    count_after_a_stall(site, leader.clone(), async |leader| leader.resign().await);
}

pub async fn a_command_sent_to_a_leader_that_has_left_runs_once(site: &Site<'_>) {
    count_after_a_stall(site, site.open().await, async |leader| leader.close().await);
}

/// The followers' connections stand still while the leader leaves. They wake with a command to forward, and
/// have yet to learn that they should not.
fn count_after_a_stall(site: &Site<'_>, leader: Store, leave: impl AsyncFnOnce(Store)) {
    tokio::task::block_in_place(|| {
        // Its tasks run only within `block_on`. Writers have threads of their own, and go on.
        let stalling = Builder::new_current_thread().enable_all().build().unwrap();
        let followers = [(); 6].map(|()| stalling.block_on(site.open()));
        stalling.block_on(await_forwarding(&followers, &leader));
        Handle::current().block_on(leave(leader));
        eventually("another server leads", || followers.iter().any(Store::is_leading));
        // The other writers look at the lease meanwhile, so more of them meet the case.
        std::thread::sleep(site.storage().lease_time / 4);
        stalling.block_on(count_together(&followers, 1));
    });
}

pub async fn a_server_behind_the_log_reloads(site: &Site<'_>) {
    let (behind, relay) = site.open_behind_relay().await;
    let mut feed = behind.follow();
    feed.next().await;
    relay.block();
    let ahead = site.open().await;
    eventually("the other server leads", || ahead.is_leading());
    for counter in 0..3 {
        step(&ahead, Step::Count(counter)).await;
    }
    site.sql("DELETE FROM baryon_log WHERE revision < 3");

    relay.unblock();
    let snapshot = behind.fresh_snapshot().await.unwrap();
    assert_eq!((snapshot.epoch, all(&snapshot)), (ahead.snapshot().epoch, all(&ahead.snapshot())));
    assert!(feed.next().await.commits.is_none());
}

/// As after a failover to a standby that lacked the last commit.
pub async fn lost_commits_start_a_new_epoch(site: &Site<'_>) {
    let store = site.open().await;
    step(&store, Step::Count(1)).await;
    step(&store, Step::Count(2)).await;
    let epoch = store.snapshot().epoch;
    site.sql(&format!(
        "BEGIN; UPDATE baryon_head SET revision = 1, commit_id = (SELECT commit_id FROM baryon_log WHERE revision = 1); \
         DELETE FROM baryon_log WHERE revision = 2; DELETE FROM baryon_records WHERE id = '{0}'; \
         DELETE FROM baryon_history WHERE record_id = '{0}'; COMMIT",
        id(2)
    ));
    assert_eq!(step(&store, Step::Count(2)).await, 1);
    assert_ne!(store.snapshot().epoch, epoch);
}

pub async fn running_servers_take_up_a_restored_backup(site: &Site<'_>) {
    let (servers, file) = ([site.open().await, site.open().await], site.path("backup"));
    step(&servers[0], Step::Count(1)).await;
    backup::save(&site.storage(), &file).await.unwrap();
    step(&servers[1], Step::Count(1)).await;
    let mut feed = servers[1].follow();
    let epoch = feed.next().await.snapshot.epoch;

    // On Galera, the lease's renewal through another node can abort it. Of three tries, one has the leader's node.
    let mut tries = 1..6;
    while let Err(error) = backup::restore(&site.storage(), &file, true).await {
        assert!(site.nodes.len() > 1 && tries.next().is_some(), "{error}");
    }
    assert_eq!(step(&servers[1], Step::Count(1)).await, 2);
    assert_eq!(fresh_count(&servers[0], 1).await, 2);
    let update = feed.next().await;
    assert!(update.commits.is_none() && update.snapshot.epoch != epoch);
}

pub async fn heartbeats_are_shared(site: &Site<'_>) {
    let (here, there) = (site.open().await, site.open().await);
    here.heartbeats().record("compute-1");
    eventually("the other server has heard", || there.heartbeats().last("compute-1").is_some());
    assert_eq!(there.heartbeats().last("compute-1"), here.heartbeats().last("compute-1"));
    assert_eq!((there.heartbeats().last("compute-2"), there.snapshot().revision), (None, 0));
}

pub async fn settings_that_lose_writes_are_refused(site: &Site<'_>) {
    let node = &site.nodes[0];
    let setting = if node.product == Product::Postgres {
        node.sql("", "ALTER SYSTEM SET fsync = off");
        node.sql("", "SELECT pg_reload_conf()");
        eventually("fsync is off", || node.sql("", "SHOW fsync") == "off");
        "fsync is off"
    } else {
        node.sql("", "SET GLOBAL innodb_flush_log_at_trx_commit = 2");
        "innodb_flush_log_at_trx_commit is 2"
    };
    assert!(site.refusal().await.contains(setting));
    let accepting = baryon_config::Storage { allow_unflushed_commits: true, ..site.storage_on(node) };
    let opened = crate::site::Store::open(&accepting, crate::counters::Counters).await;
    assert_eq!(opened.is_ok(), node.product != Product::Postgres);
}

/// Its holder answers reads from memory, and only learns at its next renewal that the lease is gone.
pub async fn a_reservation_is_waited_out_even_if_the_lease_is_lost(site: &Site<'_>) {
    let first = site.open().await;
    step(&first, Step::Count(1)).await;
    site.sql("UPDATE baryon_head SET holder = 0");
    let second = site.open().await;
    assert_eq!(step(&second, Step::Count(1)).await, 2);
    assert_eq!(fresh_count(&first, 1).await, 2);
}
