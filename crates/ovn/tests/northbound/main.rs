//! The real rules, the reconciler and a real `ovsdb-server`.

mod database;
mod neutron;

use std::collections::{BTreeSet, HashSet};
use std::mem::{discriminant, take};
use std::sync::LazyLock;
use std::time::Duration;

use baryon_model::Provider;
use baryon_ovn::{Claim, Error, Key, Name, Northbound, Settings, affected, plan};
use baryon_sim::cloud::{Cloud, chassis, delete, update};
use baryon_sim::users;
use database::Database;
use fastrand::Rng;
use serde_json::json;

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    dhcp: baryon_dhcp::Settings { dns_domain: "cloud.test.".into(), dns_servers: Vec::new(), metadata: true },
    lease_time: Duration::from_secs(3600),
    distributed_floating_ips: true,
    ..Settings::default()
});

/// Set `BARYON_SEEDS` to try more.
fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("BARYON_SEEDS").map_or(default, |count| count.parse().unwrap())
}

fn furnished(seed: u64) -> Cloud {
    let mut cloud = Cloud::new(seed);
    users::furnish(&mut cloud);
    cloud
}

async fn connect<'a>(
    database: &Database,
    claim: &'a mut Claim,
    cloud: &Cloud,
) -> Result<Northbound<'a>, Error> {
    Northbound::connect(&database.endpoint, &SETTINGS, claim, cloud.now()).await
}

/// Tells the reconciler of the cloud's changes and lets it finish. Returns how many keys it wrote.
async fn converge(northbound: &mut Northbound<'_>, cloud: &mut Cloud) -> usize {
    northbound.advance(cloud.now(), Some(&take(&mut cloud.changes)));
    // The reply comes after the news of whatever others did before.
    northbound.ping_chassis().await.unwrap();
    let written = northbound.reconcile().await.unwrap();
    assert_eq!(northbound.reconcile().await.unwrap(), 0, "one pass must be enough");
    written
}

/// What a server that has just started does. Returns how many keys it wrote.
async fn sync(database: &Database, cloud: &Cloud) -> Result<usize, Error> {
    connect(database, &mut Claim::default(), cloud).await?.reconcile().await
}

#[test]
fn affected_names_every_key_whose_plan_changes() {
    let mut kinds_of_row = HashSet::new();
    for seed in seeds(4) {
        let (mut cloud, random) = (furnished(seed), &mut Rng::with_seed(seed));
        let settings = Settings {
            distributed_floating_ips: seed % 2 == 0,
            convert_to_ovn: seed % 4 < 2,
            ..SETTINGS.clone()
        };
        for _ in 0..120 {
            let before = cloud.now();
            cloud.changes.clear();
            for _ in 0..random.u8(1..3) {
                users::act(&mut cloud, random);
            }
            let named: BTreeSet<Key> =
                cloud.changes.iter().flat_map(|it| affected(it, &cloud.snapshot, &settings)).collect();
            for key in BTreeSet::from_iter(Key::all(&before).chain(Key::all(&cloud.snapshot))) {
                let rows = plan(&cloud.snapshot, &settings, key);
                assert!(rows.iter().all(|row| row.name.key() == key));
                kinds_of_row.extend(rows.iter().map(|row| discriminant(&row.name)));
                if !named.contains(&key) {
                    assert_eq!(
                        rows,
                        plan(&before, &settings, key),
                        "seed {seed}, after {:#?}",
                        cloud.changes
                    );
                }
            }
        }
    }
    assert_eq!(kinds_of_row.len(), 27, "the random users must bring about every kind of row");
}

#[tokio::test]
async fn changes_restarts_and_damage_all_end_in_a_fresh_sync() {
    let (mut database, mut fresh) = (Database::start().await, Database::start().await);
    for seed in seeds(3) {
        let (mut cloud, random) = (furnished(seed), &mut Rng::with_seed(seed));
        database.wipe().await;
        for _ in 0..6 {
            let mut claim = Claim::default();
            let mut northbound = connect(&database, &mut claim, &cloud).await.unwrap();
            converge(&mut northbound, &mut cloud).await;
            for _ in 0..20 {
                match random.u8(..40) {
                    0 => database.wipe().await,
                    1..14 => database.damage(random).await,
                    _ => users::act(&mut cloud, random),
                }
                if random.bool() {
                    converge(&mut northbound, &mut cloud).await;
                }
            }
            converge(&mut northbound, &mut cloud).await;

            fresh.wipe().await;
            sync(&fresh, &cloud).await.unwrap();
            let (found, expected) = (database.contents().await, fresh.contents().await);
            let odd = found.iter().filter(|row| !expected.contains(row)).min_by_key(|row| row.len());
            assert!(
                found == expected,
                "seed {seed}: {} rows for {}, such as {odd:?}",
                found.len(),
                expected.len()
            );

            let size = database.size();
            assert_eq!(sync(&database, &cloud).await.unwrap(), 0);
            assert_eq!(database.size(), size, "seed {seed}: a restart with nothing changed wrote something");

            // While the server is down.
            database.damage(random).await;
            users::act(&mut cloud, random);
        }
    }
}

#[tokio::test]
async fn rows_of_others_are_left_alone() {
    let (mut database, mut cloud) = (Database::start().await, furnished(0));
    sync(&database, &cloud).await.unwrap();
    let router = cloud.snapshot.routers.by_provider(Provider::Ovn).next().unwrap().id;
    let port = cloud.snapshot.ports.by_router(router).next().unwrap();
    let (switch, port) = (Name::Switch(port.network).text(), port.id);
    let (router, stranger) = (Name::Router(router).text(), uuid::Uuid::new_v4());
    database.nbctl(&format!(
        "ls-add lab -- lsp-add lab {stranger} -- lsp-add {switch} probe -- pg-add audit {port} \
         -- acl-add neutron_pg_drop to-lport 2000 tcp allow -- lb-add web 192.0.2.1:80 10.0.0.9:80 \
         -- lr-lb-add {router} web -- lr-route-add {router} 172.16.0.0/12 10.0.0.9 \
         -- lr-nat-add {router} snat 203.0.113.250 172.16.0.0/12 -- dhcp-options-create 10.5.0.0/24 \
         -- set logical_switch {switch} external_ids:monitoring=on"
    ));
    let before = database.contents().await;
    assert_eq!(sync(&database, &cloud).await.unwrap(), 0);
    assert_eq!(database.contents().await, before);

    let network = cloud.snapshot.ports[port].network;
    cloud.run(update("Network", network.0, json!({"name": "renamed"}))).unwrap();
    cloud.create("Port", json!({"network_id": network}));
    assert_eq!(sync(&database, &cloud).await.unwrap(), 2);
    assert_eq!(database.nbctl(&format!("get logical_switch {switch} external_ids:monitoring")), "on");
    assert!(database.nbctl(&format!("lsp-list {switch}")).contains("probe"));
}

#[tokio::test]
async fn other_flavors_stay_out_of_the_northbound_database() {
    let (mut database, cloud) = (Database::start().await, furnished(0));
    sync(&database, &cloud).await.unwrap();
    let contents = database.contents().await.join("\n");
    for router in cloud.snapshot.routers.iter() {
        let is_ovn = router.provider == Provider::Ovn;
        assert_eq!(contents.contains(&format!("neutron-{}", router.id)), is_ovn);
        for floating in cloud.snapshot.floating_ips.by_router(router.id) {
            assert_eq!(contents.contains(&floating.id.to_string()), is_ovn);
        }
        for port in cloud.snapshot.ports.by_router(router.id).filter(|_| !is_ovn) {
            let columns =
                database.nbctl(&format!("get logical_switch_port {} type options port_security", port.id));
            assert_eq!(columns, "\"\"\n{}\n[]");
        }
    }
}

#[tokio::test]
async fn an_empty_store_does_not_wipe_a_full_database_until_told_to() {
    let mut database = Database::start().await;
    sync(&database, &furnished(0)).await.unwrap();
    let before = database.contents().await;

    let mut stranger = Cloud::new(1);
    assert!(matches!(sync(&database, &stranger).await, Err(Error::AnotherCloud { .. })));
    stranger.create("Network", json!({}));
    let refusal = sync(&database, &stranger).await.unwrap_err().to_string();
    assert_eq!(database.contents().await, before);

    database.nbctl(refusal.split_once("ovn-nbctl ").unwrap().1);
    sync(&database, &stranger).await.unwrap();
    assert_eq!(database.nbctl("ls-list").lines().count(), 1);
}

#[tokio::test]
async fn the_last_network_is_deleted_also_after_an_outage() {
    let (database, mut cloud) = (Database::start().await, Cloud::new(0));
    let network = cloud.create("Network", json!({}));
    sync(&database, &cloud).await.unwrap();
    cloud.run(delete("Network", network)).unwrap();
    let groups = Vec::from_iter(cloud.snapshot.security_groups.iter().map(|group| group.id.0));
    groups.into_iter().for_each(|group| drop(cloud.run(delete("SecurityGroup", group)).unwrap()));
    sync(&database, &cloud).await.unwrap();
    assert_eq!(database.nbctl("ls-list"), "");
}

#[tokio::test]
async fn a_paused_server_cannot_write_over_its_successor() {
    let (database, mut cloud) = (Database::start().await, furnished(0));
    let mut claim = Claim::default();
    let mut paused = connect(&database, &mut claim, &cloud).await.unwrap();
    converge(&mut paused, &mut cloud).await;
    let stale = cloud.create("Network", json!({}));
    paused.advance(cloud.now(), Some(&take(&mut cloud.changes)));

    // This runtime has one thread, so the first server hears nothing while the second works.
    cloud.run(delete("Network", stale)).unwrap();
    let kept = cloud.create("Network", json!({}));
    let successor = || tokio::runtime::Runtime::new().unwrap().block_on(sync(&database, &cloud));
    std::thread::scope(|scope| scope.spawn(successor).join()).unwrap().unwrap();

    assert!(matches!(paused.reconcile().await, Err(Error::Superseded { epoch: 2 })));
    assert!(matches!(connect(&database, &mut claim, &cloud).await, Err(Error::Superseded { .. })));
    let switches = database.nbctl("ls-list");
    assert!(switches.contains(&kept.to_string()) && !switches.contains(&stale.to_string()));
}

#[tokio::test]
async fn a_row_that_the_database_rejects_holds_up_no_other() {
    let short_names = |schema: &mut serde_json::Value| {
        schema["tables"]["Logical_Switch"]["columns"]["external_ids"]["type"]["value"] =
            json!({"type": "string", "maxLength": 20});
    };
    let (database, mut cloud) = (Database::start_with(short_names).await, furnished(0));
    let (bad, _) = cloud.network("10.7.0.0/24", json!({"name": "x".repeat(21)}));
    let waiting = cloud.create("Port", json!({"network_id": bad}));
    let mut claim = Claim::default();
    let mut northbound = connect(&database, &mut claim, &cloud).await.unwrap();
    northbound.reconcile().await.unwrap();
    assert_eq!(database.nbctl("ls-list").lines().count(), cloud.snapshot.networks.len() - 1);
    assert!(database.nbctl("find nat type=dnat_and_snat").contains("203.0.113."));

    cloud.run(update("Network", bad, json!({"name": "short"}))).unwrap();
    northbound.advance(cloud.now(), Some(&cloud.changes));
    while !database.nbctl("list logical_switch_port").contains(&waiting.to_string()) {
        tokio::time::timeout(Duration::from_secs(60), northbound.needs_work()).await.unwrap().unwrap();
        northbound.reconcile().await.unwrap();
    }
}

#[tokio::test]
async fn a_column_that_an_older_ovn_lacks_is_skipped() {
    let without = |schema: &mut serde_json::Value| {
        schema["tables"]["NAT"]["columns"].as_object_mut().unwrap().remove("gateway_port").unwrap();
    };
    let (mut database, cloud) = (Database::start_with(without).await, furnished(0));
    sync(&database, &cloud).await.unwrap();
    assert!(database.contents().await.iter().any(|row| row.contains("dnat_and_snat")));
    assert_eq!(sync(&database, &cloud).await.unwrap(), 0);
}

#[test]
fn gateways_spread_over_the_chassis_and_a_new_chassis_moves_none() {
    let mut cloud = Cloud::new(0);
    (1..=3).for_each(|number| drop(cloud.run(chassis(number, number != 3)).unwrap()));
    let (public, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
    for _ in 0..8 {
        cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
    }
    let rankings = |cloud: &Cloud| -> Vec<Vec<String>> {
        let gateways = cloud.snapshot.routers.iter().map(|router| Key::Port(router.gateway.unwrap().port));
        let chassis = |row: baryon_ovn::Planned| row.columns["chassis_name"].as_str().map(String::from);
        gateways
            .map(|key| plan(&cloud.snapshot, &SETTINGS, key).into_iter().filter_map(chassis).collect())
            .collect()
    };
    let before = rankings(&cloud);
    assert_eq!(
        BTreeSet::from_iter(before.iter().map(|it| it.join(" "))),
        ["host1 host2".into(), "host2 host1".into()].into()
    );

    cloud.run(chassis(4, true)).unwrap();
    assert!(
        rankings(&cloud).iter().zip(&before).all(|(now, before)| now[..2] == before[..] && now[2] == "host4")
    );
}

#[test]
fn a_new_port_touches_no_other_key() {
    let mut cloud = furnished(0);
    let network = cloud
        .snapshot
        .floating_ips
        .iter()
        .find_map(|it| it.target)
        .map(|it| cloud.snapshot.ports[it.port].network);
    cloud.changes.clear();
    let port =
        cloud.create("Port", json!({"network_id": network, "dns_name": "web", "binding:host_id": "host1"}));
    let keys = BTreeSet::from_iter(
        cloud.changes.iter().flat_map(|change| affected(change, &cloud.snapshot, &SETTINGS)),
    );
    assert_eq!(keys, [Key::Port(port.into())].into());
}

#[tokio::test]
async fn a_localnet_port_outlasts_its_neighbours_and_keeps_the_name_that_it_has() {
    let (database, mut cloud, claim) = (Database::start().await, Cloud::new(1), &mut Claim::default());
    let segments = [1, 2].map(|vlan| {
        json!({"provider:network_type": "vlan", "provider:physical_network": "physnet1", "provider:segmentation_id": vlan})
    });
    let network = cloud.create("Network", json!({"segments": segments}));
    let mut northbound = connect(&database, claim, &cloud).await.unwrap();
    converge(&mut northbound, &mut cloud).await;
    let second = || database.nbctl("--bare --columns=_uuid,name find Logical_Switch_Port tag=2");
    let uuid = second().lines().next().unwrap().to_owned();
    database.nbctl(&format!("set Logical_Switch_Port {uuid} name=provnet-{network}_1"));
    let before = second();

    let first = cloud.snapshot.segments.iter().find(|it| it.segment.segmentation_id() == Some(1)).unwrap().id;
    cloud.run(delete("NetworkSegment", first.0)).unwrap();
    converge(&mut northbound, &mut cloud).await;
    assert_eq!((second(), database.nbctl("--bare find Logical_Switch_Port tag=1")), (before, String::new()));
}

#[tokio::test]
async fn what_octavia_and_distributed_vlans_need_is_there() {
    let (database, mut cloud) = (Database::start().await, Cloud::new(1));
    let vlan = json!({"provider:network_type": "vlan"});
    let (public, _) =
        cloud.network("203.0.113.0/24", json!({"router:external": true, "provider:network_type": "vlan"}));
    let (network, subnet) = cloud.network("10.0.0.0/24", vlan);
    let router = cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
    cloud.run(json!({"AddInterface": [router, {"subnet_id": subnet}]})).unwrap();
    let vip = json!({"network_id": network, "name": "ovn-lb-vip-1", "device_owner": "ovn-lb:vip"});
    let vip = cloud.create("Port", vip);
    cloud.create(
        "FloatingIp",
        json!({"floating_network_id": public, "port_id": vip, "floating_ip_address": "203.0.113.7"}),
    );
    let monitor =
        json!({"network_id": network, "device_owner": "ovn-lb-hm:distributed", "device_id": "ovn-lb-hm-1"});
    let monitor = cloud.create("Port", monitor);
    sync(&database, &cloud).await.unwrap();

    let get = |what: String| database.nbctl(&format!("get {what}")).trim().trim_matches('"').to_owned();
    assert_eq!(get(format!("Logical_Switch_Port {vip} external_ids:neutron\\:port_fip")), "203.0.113.7");
    assert_eq!(get(format!("Logical_Switch_Port {vip} addresses")), "[]");
    assert_eq!(get(format!("Logical_Switch_Port {monitor} type")), "localport");
    assert_eq!(
        get(format!("Logical_Switch neutron-{public} external_ids:neutron\\:provnet-physical-network")),
        "physnet1"
    );
    assert_eq!(get("NB_Global . options:ignore_lsp_down".into()), "false");
    let options = || database.nbctl("--bare --columns=options list Logical_Router_Port");
    assert!(options().contains("redirect-type=bridged") && !options().contains("reside"), "{}", options());

    let (_, overlay) = cloud.network("10.1.0.0/24", json!({}));
    cloud.run(json!({"AddInterface": [router, {"subnet_id": overlay}]})).unwrap();
    sync(&database, &cloud).await.unwrap();
    assert!(
        !options().contains("redirect-type") && options().matches("reside").count() == 1,
        "{}",
        options()
    );
}

#[tokio::test]
async fn a_members_floating_ip_stays_on_the_gateway_while_its_load_balancer_has_one() {
    let (database, mut cloud, claim) = (Database::start().await, Cloud::new(1), &mut Claim::default());
    cloud.run(chassis(1, true)).unwrap();
    let (public, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
    let (network, subnet) = cloud.network("10.0.0.0/24", json!({}));
    let (_, twin) = cloud.network("10.0.0.0/24", json!({}));
    let router = cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
    cloud.run(json!({"AddInterface": [router, {"subnet_id": subnet}]})).unwrap();
    let port =
        json!({"network_id": network, "binding:host_id": "host1", "fixed_ips": [{"ip_address": "10.0.0.9"}]});
    let port = cloud.create("Port", port);
    cloud.create("FloatingIp", json!({"floating_network_id": public, "port_id": port}));
    let mut northbound = connect(&database, claim, &cloud).await.unwrap();

    let add = |name: &str, subnet| {
        let pool = format!("member_a_10.0.0.8:80_{subnet},member_b_10.0.0.9:80_{subnet}");
        format!("create Load_Balancer name={name} external_ids:pool_1=\"{pool}\"")
    };
    let float =
        |name: &str, label: &str| format!("add Load_Balancer {name} external_ids {label}=203.0.113.7");
    let steps = [
        (add("twin", twin), true),
        (float("twin", "neutron\\:vip_fip"), true),
        (add("first", subnet), true),
        (float("first", "neutron\\:vip_fip"), false),
        (add("second", subnet), false),
        (float("second", "neutron\\:additional_vip_fips"), false),
        ("lb-del first".into(), false),
        ("remove Load_Balancer second external_ids pool_1".into(), true),
    ];
    for (step, is_distributed) in steps {
        database.nbctl(&step);
        converge(&mut northbound, &mut cloud).await;
        let set = database.nbctl("--bare --columns=external_mac,logical_port find NAT type=dnat_and_snat");
        assert_eq!(set.lines().count(), if is_distributed { 2 } else { 0 }, "after {step}");
    }
}

#[tokio::test]
async fn a_quiet_projects_port_is_written_before_a_busy_ones_pass_is_over() {
    let (database, mut cloud, claim) = (Database::start().await, Cloud::new(1), &mut Claim::default());
    let (network, _) = cloud.network("10.0.0.0/16", json!({}));
    let mut northbound = connect(&database, claim, &cloud).await.unwrap();
    converge(&mut northbound, &mut cloud).await;
    cloud.run(json!({"SetQuota": {"project": "p", "limits": {"port": -1}, "force": true}})).unwrap();
    cloud.run(baryon_sim::cloud::create_all("Port", vec![json!({"network_id": network}); 2500])).unwrap();
    northbound.advance(cloud.now(), Some(&take(&mut cloud.changes)));

    let (mut quiet, mut seen) = (None, Vec::new());
    let after_step = |northbound: &mut Northbound<'_>, _| match quiet {
        None => {
            quiet = Some(cloud.create("Port", json!({"network_id": network, "project_id": "quiet"})));
            northbound.advance(cloud.now(), Some(&take(&mut cloud.changes)));
        }
        Some(id) if seen.is_empty() => {
            seen.push(database.nbctl(&format!("--bare find Logical_Switch_Port name={id}")))
        }
        Some(_) => seen.push(String::new()),
    };
    northbound.reconcile_with(after_step).await.unwrap();
    assert!(seen.len() > 1 && !seen[0].is_empty(), "{seen:?}");
}

#[tokio::test]
async fn one_known_network_does_not_let_a_store_remove_the_rest() {
    let (database, mut cloud) = (Database::start().await, Cloud::new(0));
    cloud.create("Network", json!({}));
    let mut partial = Cloud::new(0);
    partial.snapshot = cloud.snapshot.clone();
    partial.snapshot.epoch = uuid::Uuid::new_v4();
    (0..5).for_each(|_| _ = cloud.create("Network", json!({})));
    sync(&database, &cloud).await.unwrap();
    assert!(matches!(sync(&database, &partial).await, Err(Error::AnotherCloud { strangers: 5, .. })));
    assert_eq!(database.nbctl("ls-list").lines().count(), 6);
}
