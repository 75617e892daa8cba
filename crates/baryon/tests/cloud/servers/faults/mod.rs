//! Clients work on three servers while things break, and then what they were told is checked.
//!
//! A seed fixes the faults and the clients' choices, though not the timing. `FAULT_SEEDS=20` runs more seeds, and
//! `FAULT_SEED=7` starts with that one. `FAULT_ONLY=PauseLeader` puts that fault in the place of every other.

mod checker;
mod client;
mod fault;
mod ovn;
mod site;

use baryon_lab::{Product, require, wait_for};
use fastrand::Rng;
use fault::Fault;
use site::Site;

fn survive(product: Product) {
    if !product.require() || !require("ovsdb-server") {
        return;
    }
    let number = |name| std::env::var(name).map_or(1, |text| text.parse::<u64>().expect(name));
    let named =
        |name: String| Fault::ALL.into_iter().find(|it| format!("{it:?}") == name).expect("FAULT_ONLY");
    let only = std::env::var("FAULT_ONLY").ok().map(named);
    let nodes = product.start();
    for seed in (number("FAULT_SEED")..).take(number("FAULT_SEEDS") as usize) {
        let (site, mut random) = (Site::start(&nodes), Rng::with_seed(seed));
        let mut faults = Fault::ALL.map(|fault| only.unwrap_or(fault));
        random.shuffle(&mut faults);
        println!("seed {seed}: {faults:?}");
        site.under_load(seed, || {
            for fault in faults {
                fault.strike(&site, &mut random);
                site.await_progress();
            }
        });
        site.await_agreement();
        let history = site.history.lock().unwrap();
        assert_eq!(checker::violations(&history), [""; 0], "seed {seed}");
        assert!(site.trio.servers.iter().all(|server| !server.log().contains("panicked at")), "seed {seed}");
        println!("seed {seed} passed: {}", checker::summary(&history));
    }
}

#[test]
fn servers_survive_faults_on_postgresql() {
    survive(Product::Postgres);
}

#[test]
fn servers_survive_faults_on_galera() {
    survive(Product::Galera);
}

/// The check is cut out of the SQL on its way to the database, along with the keys that back it up.
#[test]
fn the_checker_fails_if_commits_do_not_check_the_revision() {
    if !Product::Postgres.require() || !require("ovsdb-server") {
        return;
    }
    let nodes = Product::Postgres.start();
    let site = Site::start(&nodes);
    for table in ["baryon_log", "baryon_history"] {
        site.trio.sql(&format!("ALTER TABLE {table} DROP CONSTRAINT {table}_pkey"));
    }
    for relay in &site.trio.relays {
        relay.rewrite("WHERE commit_id = $3 AND", "WHERE $3::int8 != 0 AND ");
        // A statement's text is sent once on each connection.
        relay.block();
        relay.unblock();
    }
    let mut random = Rng::with_seed(1);
    let violation = site.under_load(1, || {
        wait_for("the checker finds fault", || {
            Fault::LoseLease.strike(&site, &mut random);
            checker::violations(&site.history.lock().unwrap()).pop()
        })
    });
    println!("as expected: {violation}");
}
