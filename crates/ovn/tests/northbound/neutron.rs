//! A database that Neutron wrote.

use std::sync::Arc;

use baryon_model::{Delta, Provider, Record, Router};
use baryon_ovn::Name;
use baryon_sim::cloud::chassis;
use itertools::Itertools;
use uuid::Uuid;

use crate::database::Database;
use crate::{furnished, sync};

#[tokio::test]
async fn a_router_of_neutrons_keeps_its_chassis_group_and_its_snat_rule() {
    let (database, cloud) = (Database::start().await, furnished(0));
    sync(&database, &cloud).await.unwrap();
    let mut routers = cloud.snapshot.routers.by_provider(Provider::Ovn);
    let router = routers.find(|router| router.extra_gateways.is_empty()).unwrap();
    let (name, port) = (Name::Router(router.id).text(), &cloud.snapshot.ports[router.gateway.unwrap().port]);
    let address = port.ips().find(|ip| ip.is_ipv4()).unwrap();
    database.nbctl(&format!("create HA_Chassis_Group name={name} external_ids:\"neutron:router_id\"=any"));
    database.nbctl(&format!("lr-nat-add {name} snat {address} 0.0.0.0/0"));
    let rows = || {
        ["NAT logical_ip=0.0.0.0/0", "HA_Chassis_Group"]
            .map(|it| database.nbctl(&format!("--bare --columns=_uuid find {it}")))
    };
    let before = rows();
    sync(&database, &cloud).await.unwrap();
    assert_eq!(rows(), before);
    let group = database.nbctl(&format!("get logical_router_port lrp-{} ha_chassis_group", port.id));
    assert_eq!(database.nbctl(&format!("get ha_chassis_group {group} name")), name);
    assert_eq!(database.nbctl(&format!("lr-nat-list {name}")).matches("\nsnat ").count(), 1);
}

#[tokio::test]
async fn the_chassis_groups_of_its_networks_are_no_sign_of_another_cloud() {
    let (database, cloud) = (Database::start().await, furnished(0));
    let group = |_| {
        format!(
            "create HA_Chassis_Group name=neutron-{} external_ids:\"neutron:router_id\"=any",
            Uuid::new_v4()
        )
    };
    database.nbctl(&(0..30).map(group).join(" -- "));
    sync(&database, &cloud).await.unwrap();
}

#[tokio::test]
async fn a_gateway_stays_on_neutrons_chassis_and_a_new_one_goes_last() {
    let (database, mut cloud) = (Database::start().await, furnished(0));
    let mut router = Router::clone(cloud.snapshot.routers.by_provider(Provider::Ovn).next().unwrap());
    let port = router.gateway.unwrap().port;
    let placed = || {
        let lines = database.nbctl(&format!("lrp-get-gateway-chassis lrp-{port}"));
        let entry =
            |line: &str| line.split_once('_').unwrap().1.split_whitespace().map(String::from).collect_tuple();
        Vec::<(String, String)>::from_iter(lines.lines().filter_map(entry))
    };
    cloud.run(chassis(8, true)).unwrap();
    sync(&database, &cloud).await.unwrap();
    let reversed = Vec::from_iter(placed().into_iter().rev().map(|(name, _)| name));
    let priorities = reversed.iter().map(|name| name.as_str().into()).zip((1..=100).rev());
    router.inherited_chassis.insert(port, priorities.collect());
    let old = cloud.snapshot.routers.get(router.id).cloned();
    cloud.snapshot.apply(&Router::change(Delta { id: router.id, old, new: Some(Arc::new(router)) }));
    sync(&database, &cloud).await.unwrap();
    assert_eq!(placed()[0], (reversed[0].clone(), "100".into()));

    cloud.run(chassis(9, true)).unwrap();
    sync(&database, &cloud).await.unwrap();
    let names = Vec::from_iter(placed().into_iter().map(|(name, _)| name));
    assert_eq!(names[..names.len() - 1], reversed);
}
