//! The check must name all damage that would make a server panic.

use baryon_config::ServerSettings;
use baryon_explain::doctor;
use baryon_model::{Change, Snapshot, Timestamp, check};
use baryon_plan::{Drivers, Fleet, Hosts};
use baryon_sim::cloud::Cloud;
use baryon_sim::users;
use fastrand::Rng;

/// All that a server works out from the records by itself.
fn plan_and_diagnose(cloud: &Snapshot) {
    let settings = ServerSettings::default();
    for host in ["host1", "host2", "host3"] {
        Fleet::new(Hosts { dns_domain: "test.".into() }).join(cloud, &host.into());
    }
    Fleet::new(Drivers).join(cloud, &"5g".into());
    let for_ovn = baryon_ovn::Settings::default();
    for key in cloud.records().flat_map(|record| baryon_ovn::affected(&record, cloud)) {
        baryon_ovn::plan(cloud, &for_ovn, key);
    }
    doctor::cloud(cloud, &settings, Timestamp(0));
    cloud.ports.iter().for_each(|port| drop(doctor::port(cloud, port, Timestamp(0))));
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
