//! Which host runs a `linux` router, and what may and may not change that.

use std::thread::sleep;
use std::time::Duration;

use baryon_lab::{Cloud, Host, eventually, require_lab};
use serde_json::{Value, json};

use super::probe::Probe;
use super::{INTERNET, Site};
use crate::BARYON;

/// Longer than any candidate waits before it takes over. Only time can show that none does.
const AN_ELECTION: Duration = Duration::from_secs(4);

/// The number of a host other than this one.
fn other_than(cloud: &Cloud, host: &Host) -> usize {
    cloud.hosts.iter().position(|other| other.name() != host.name()).unwrap()
}

#[test]
fn a_dead_hosts_router_answers_again_with_no_server_and_no_agent() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(3).start();
    let site = Site::new(&cloud);
    let first = site.await_roles(2);
    let guest = site.boot(other_than(&cloud, first));
    let (_, floating) = site.floating_ip(Some(&guest));
    let probe = Probe::start(cloud.outside(), &guest, floating);
    let survivors: Vec<_> = cloud.hosts.iter().filter(|host| host.name() != first.name()).collect();
    for host in &survivors {
        let has_floating_ip = format!("ip -n {} address | grep -q {floating}/32", site.namespace());
        eventually("the standby is up to date", || host.succeeds(&has_floating_ip));
    }

    cloud.server.kill();
    cloud.hosts.iter().for_each(Host::kill_agent);
    first.die();
    let outage = probe.outage().expect("the router was on the dead host");
    println!("the outage lasted {outage:?}");
    guest.await_ping(INTERNET);
    let heirs: Vec<_> = survivors.iter().filter(|host| site.runs_on(host)).map(|host| host.name()).collect();
    assert_eq!(heirs.len(), 1);

    cloud.server.start();
    survivors.iter().for_each(|host| host.start_agent());
    eventually("the server knows who took over", || site.hosts_that_are("active") == heirs);
}

#[test]
fn stopping_or_cutting_off_an_agent_moves_no_router_and_a_standby_is_silent() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).server_config("[DEFAULT]\nagent_down_time = 2").start();
    let site = Site::new(&cloud);
    let active = site.await_roles(1);
    let standby = &cloud.hosts[other_than(&cloud, active)];
    let guest = site.boot(other_than(&cloud, active));
    let (_, floating) = site.floating_ip(Some(&guest));
    let probe = Probe::start(cloud.outside(), &guest, floating);

    active.cut_off();
    sleep(AN_ELECTION);
    active.agent().take().unwrap().terminate();
    sleep(AN_ELECTION);
    active.reconnect();
    active.start_agent();

    assert_eq!(site.await_roles(1).name(), active.name());
    assert_eq!(probe.outage(), None);
    for network in [&site.public, &site.network] {
        let tap = site.router_port(network).tap_name();
        assert_eq!(standby.sh(&format!("cat /sys/class/net/{tap}/statistics/rx_packets")).trim(), "0");
    }
}

#[test]
fn a_host_that_was_cut_off_takes_nothing_on_its_return() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(3).start();
    let site = Site::new(&cloud);
    let first = site.await_roles(2);
    let guest = site.boot(other_than(&cloud, first));
    let (_, floating) = site.floating_ip(Some(&guest));
    let running =
        || Vec::from_iter(cloud.hosts.iter().filter(|host| site.runs_on(host)).map(|host| host.name()));

    for cut in [&cloud.hosts[other_than(&cloud, first)], first] {
        sleep(AN_ELECTION);
        cut.cut("underlay0");
        eventually("both sides of the split run the router", || running().len() == 2);
        let healthy = Vec::from_iter(running().into_iter().filter(|name| *name != cut.name()));
        cut.mend("underlay0");
        eventually("the other side has kept it", || running() == healthy);
        cloud.outside().await_ping(floating);
        eventually("the server knows", || site.hosts_that_are("active") == healthy);
    }
}

#[test]
fn a_change_of_candidates_moves_a_router_only_off_the_host_that_is_removed() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).server_config("[DEFAULT]\nmax_l3_agents_per_router = 1").start();
    let site = Site::new(&cloud);
    let first = site.await_roles(0);
    let second = &cloud.hosts[other_than(&cloud, first)];
    let guest = site.boot(0);
    let (_, floating) = site.floating_ip(Some(&guest));
    let routers_of = |host: &Host| {
        let agents = cloud.api.list(&format!("agents?host={}&agent_type=L3 agent", host.name()));
        format!("agents/{}/l3-routers", agents[0].id())
    };
    let add = |host| cloud.api.post(&routers_of(host), json!({"router_id": site.router.id()})).expect(201);
    let remove = |host| {
        cloud
            .api
            .call("DELETE", &format!("{}/{}", routers_of(host), site.router.id()), Value::Null)
            .expect(204)
    };

    let probe = Probe::start(cloud.outside(), &guest, floating);
    add(second);
    site.await_roles(1);
    remove(second);
    eventually("the standby is gone", || !site.is_built_on(second));
    add(second);
    assert_eq!(site.await_roles(1).name(), first.name());
    assert_eq!(probe.outage(), None);

    remove(first);
    eventually("the router has moved", || site.runs_on(second) && !site.is_built_on(first));
    cloud.outside().await_ping(floating);
}
