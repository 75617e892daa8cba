//! Connections through SNAT outlive their router's host.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::Duration;

use baryon_lab::{Cloud, Guest, Host, OUTSIDE_IP, eventually, require_lab};
use serde_json::json;

use super::Site;
use crate::BARYON;
use crate::idle::Idle;

/// The guest's host runs no routers.
fn cloud(router_hosts: u8) -> Cloud {
    let cloud = Cloud::builder(BARYON).hosts(1 + router_hosts).start();
    cloud.api.update("agents", &l3_agent(&cloud, &cloud.hosts[0]), json!({"admin_state_up": false}));
    cloud
}

fn l3_agent(cloud: &Cloud, host: &Host) -> String {
    cloud.api.list(&format!("agents?host={}&agent_type=L3 agent", host.name()))[0].id().into()
}

fn connect(site: &Site) -> (Guest, Idle) {
    let guest = site.cloud.boot(0, &site.network);
    guest.await_ping(OUTSIDE_IP);
    let idle = Idle::open(&guest, site.cloud.outside(), OUTSIDE_IP.into(), 50);
    (guest, idle)
}

fn await_copy(site: &Site, standby: &Host) {
    let count = format!("ip netns exec {} cat /proc/sys/net/netfilter/nf_conntrack_count", site.namespace());
    eventually("the standby has the connections", || standby.sh(&count).trim().parse::<u32>().unwrap() >= 50);
}

/// A link counts as lost only once the gateway has answered on it.
fn let_the_gateway_answer() {
    sleep(Duration::from_secs(1));
}

fn other<'a>(cloud: &'a Cloud, host: &Host) -> &'a Host {
    cloud.hosts[1..].iter().find(|it| it.name() != host.name()).unwrap()
}

/// Returns what it printed, and whether it succeeded.
fn drain(cloud: &Cloud, words: &str) -> (String, bool) {
    let mut command = cloud.controller.command(BARYON);
    let output =
        command.arg("drain").args(words.split(' ')).envs(cloud.server.client_environment()).output().unwrap();
    (String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), output.status.success())
}

#[test]
fn they_survive_a_lost_external_link_and_then_a_dead_host() {
    require_lab!();
    let cloud = cloud(2);
    let site = Site::new(&cloud);
    let first = site.await_roles(1);
    let (second, (_guest, idle)) = (other(&cloud, first), connect(&site));
    await_copy(&site, second);
    let_the_gateway_answer();

    first.cut("eth1");
    eventually("the router has moved", || site.runs_on(second) && !site.runs_on(first));
    idle.assert_alive();
    first.mend("eth1");
    sleep(Duration::from_secs(4));
    assert!(!site.runs_on(first));

    second.die();
    eventually("the router is back", || site.runs_on(first));
    idle.assert_alive();
}

#[test]
fn a_router_leaves_a_host_whose_external_device_is_gone() {
    require_lab!();
    let cloud = cloud(2);
    let site = Site::new(&cloud);
    let first = site.await_roles(1);
    let_the_gateway_answer();
    first.ip("link delete eth1");
    eventually("the router has moved", || site.runs_on(other(&cloud, first)) && !site.runs_on(first));
}

#[test]
fn a_router_stays_where_it_is_if_every_host_loses_the_gateway() {
    require_lab!();
    let cloud = cloud(2);
    let site = Site::new(&cloud);
    let first = site.await_roles(1);
    let_the_gateway_answer();
    cloud.outside().ip("link set eth1 arp off");
    sleep(Duration::from_secs(3));
    assert!(!other(&cloud, first).agent_log().contains("now Active"));
}

#[test]
fn draining_moves_even_a_router_without_standbys_and_says_what_must_stay() {
    require_lab!();
    let cloud = cloud(2);
    let site = Site::with(&cloud, &cloud.public_network(), json!({"ha": false}));
    let first = site.await_roles(0);
    let (second, (_guest, idle)) = (other(&cloud, first), connect(&site));

    let (said, is_empty) = drain(&cloud, first.name());
    assert!(is_empty && said.contains("1 of 1"), "{said}");
    assert_eq!(site.hosts_that_are("active"), [second.name()]);
    eventually("nothing is left of it", || !site.is_built_on(first));
    idle.assert_alive();

    let (said, is_empty) = drain(&cloud, &format!("{} --patience 1", second.name()));
    assert!(!is_empty && said.contains("no other enabled host"), "{said}");
    idle.assert_alive();
    cloud.api.update("agents", &l3_agent(&cloud, first), json!({"admin_state_up": true}));
    eventually("the draining has gone on", || site.runs_on(first) && !site.is_built_on(second));
    idle.assert_alive();
    assert!(drain(&cloud, "nowhere").0.contains("no L3 agent has registered as nowhere"));
}

#[test]
fn busy_cores_move_no_router() {
    require_lab!();
    let cloud = cloud(2);
    let site = Site::new(&cloud);
    let first = site.await_roles(1);
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() * 8 {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        sleep(Duration::from_secs(4));
        is_over.store(true, Relaxed);
    });
    assert!(!other(&cloud, first).agent_log().contains("now Active"));
}
