//! The rules leave every record valid, and the check names all damage that would make a server panic.

use baryon_config::ServerSettings;
use baryon_explain::doctor;
use baryon_model::{Change, Snapshot, Timestamp, check};
use baryon_plan::{Drivers, Fleet, Hosts};
use baryon_sim::cloud::{Cloud, update};
use baryon_sim::users;
use fastrand::Rng;
use serde_json::json;

/// All that a server works out from the records by itself.
fn plan_and_diagnose(cloud: &Snapshot) {
    let settings = ServerSettings::default();
    for host in ["host1", "host2", "host3"] {
        Fleet::new(Hosts { dns_domain: "test.".into() }).join(cloud, &host.into());
    }
    Fleet::new(Drivers).join(cloud, &"5g".into());
    let for_ovn = baryon_ovn::Settings::default();
    for key in cloud.records().flat_map(|record| baryon_ovn::affected(&record, cloud, &Default::default())) {
        baryon_ovn::plan(cloud, &for_ovn, key);
    }
    doctor::cloud(cloud, &settings, &[], Timestamp(0));
    cloud.ports.iter().for_each(|port| drop(doctor::port(cloud, &[], port, Timestamp(0))));
}

#[test]
fn the_loss_of_any_one_record_is_either_named_as_fatal_or_harmless() {
    let (mut fatal, mut harmless) = (0, 0);
    for seed in 0..3 {
        let (mut cloud, mut random) = (Cloud::new(seed), Rng::with_seed(seed));
        users::furnish(&mut cloud);
        (0..100).for_each(|_| users::act(&mut cloud, &mut random));
        for (kind, id) in cloud.snapshot.records().map(|record| record.key()) {
            let mut damaged = cloud.snapshot.clone();
            damaged.replay(&Change::deletion(kind, id));
            if check(&damaged).iter().any(|damage| damage.is_fatal) {
                fatal += 1;
            } else {
                println!("seed {seed}, without {kind} {id}");
                plan_and_diagnose(&damaged);
                harmless += 1;
            }
        }
    }
    assert!(fatal > 30 && harmless > 30, "{fatal} and {harmless}");
}

#[test]
fn no_change_to_one_record_makes_another_refuse_to_be_written_as_it_is() {
    for seed in 0..4 {
        let (mut cloud, mut random) = (Cloud::new(seed), Rng::with_seed(seed));
        users::furnish(&mut cloud);
        for _ in 0..15 {
            (0..20).for_each(|_| users::act(&mut cloud, &mut random));
            let now = cloud.now();
            let routers =
                now.routers.iter().map(|it| update("Router", it.id.0, json!({"routes": it.routes})));
            let others = now.records().filter_map(|record| {
                let (kind, id) = record.key();
                let kind = format!("{kind:?}");
                let is_editable =
                    ["FloatingIp", "Network", "Port", "PortForwarding", "Subnet"].contains(&&*kind);
                is_editable.then(|| update(&kind, id, json!({})))
            });
            for request in routers.chain(others) {
                cloud.run(request.clone()).unwrap_or_else(|error| panic!("seed {seed}: {request}: {error}"));
            }
        }
    }
}

#[test]
fn a_snapshot_that_is_loaded_whole_gives_the_same_plans_as_one_that_grew() {
    let (mut cloud, mut random) = (Cloud::new(7), Rng::with_seed(7));
    users::furnish(&mut cloud);
    (0..300).for_each(|_| users::act(&mut cloud, &mut random));
    let (grown, settings) = (&cloud.snapshot, baryon_ovn::Settings::default());
    let loaded = &Snapshot::of(grown.records());
    for key in baryon_ovn::Key::all(grown) {
        assert_eq!(baryon_ovn::plan(loaded, &settings, key), baryon_ovn::plan(grown, &settings, key));
    }
    let free =
        |cloud: &Snapshot, subnet| Vec::from_iter(cloud.ports.index.addresses.gaps(&subnet, 0, u128::MAX));
    assert!(grown.subnets.iter().all(|subnet| free(loaded, subnet.id) == free(grown, subnet.id)));
    assert_eq!(loaded.ports.count_of("p"), grown.ports.count_of("p"));
}
