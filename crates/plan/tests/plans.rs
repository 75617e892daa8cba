//! Plans that follow changes one by one, beside plans made from nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use baryon_model::{Change, Snapshot, Text, Uuid};
use baryon_plan::{Batch, Drivers, Fleet, Hosts, Planner};
use baryon_protocol::driver;
use baryon_protocol::host::{self, Item, Plan};
use baryon_sim::cloud::{Cloud, create, delete, update};
use baryon_sim::users;
use fastrand::Rng;
use serde_json::{Value, json};

const CONFIG: &str =
    "[ml2]\nmechanism_drivers = fabric,routed,linuxbridge,ovn\ntype_drivers = flat,vlan,vxlan,geneve
tenant_network_types = vxlan\n[ml2_type_vxlan]\nvni_ranges = 1:999\n[DEFAULT]\nmax_l3_agents_per_router = 2";

fn hosts() -> Hosts {
    Hosts { dns_domain: "test.".into() }
}

fn agent(number: u8, address: u8) -> Value {
    let ip = format!("192.0.{address}.{number}");
    json!({"RegisterAgent": [format!("host{number}"), baryon_model::Software::this_release(), [
        {"linux_bridge": {"interface_mappings": {"physnet1": "eth1"}, "bridge_mappings": {}, "local_ip": ip}},
        {"routed": {"physnets": ["physnet2"], "local_ips": [ip]}},
        {"routing": {"election_ip": (address > 0).then_some(&ip)}}]]})
}

/// What a consumer makes of its stream.
trait Replica<P: Planner>: Default + PartialEq + Debug {
    fn take(&mut self, put: &[Arc<P::Item>], delete: &[P::Key]);
}

impl Replica<Hosts> for Plan {
    fn take(&mut self, put: &[Arc<Item>], delete: &[host::Key]) {
        delete.iter().for_each(|&key| self.delete(key));
        put.iter().for_each(|item| self.put(Item::clone(item)));
    }
}

type DriverPlan = BTreeMap<driver::Key, Arc<driver::Item>>;

impl Replica<Drivers> for DriverPlan {
    fn take(&mut self, put: &[Arc<driver::Item>], delete: &[driver::Key]) {
        self.retain(|key, _| !delete.contains(key));
        self.extend(put.iter().map(|item| (item.key(), item.clone())));
    }
}

struct Followers<P: Planner, R> {
    planner: fn() -> P,
    fleet: Fleet<P>,
    replicas: BTreeMap<Text, R>,
}

impl<P: Planner, R: Replica<P>> Followers<P, R> {
    fn new(planner: fn() -> P, cloud: &Snapshot, names: &[&str]) -> Self {
        let mut followers = Self { planner, fleet: Fleet::new(planner()), replicas: BTreeMap::new() };
        names.iter().for_each(|name| followers.redial(cloud, name));
        followers
    }

    fn redial(&mut self, cloud: &Snapshot, name: &str) {
        self.fleet.leave(&name.into());
        self.replicas.insert(name.into(), whole(&mut self.fleet, cloud, name));
    }

    /// Without `changes`, as after a gap in the feed.
    fn follow(&mut self, cloud: &Snapshot, changes: Option<&[Change]>, place: &str) {
        match changes {
            Some(changes) => self.fleet.update(cloud, changes),
            None => self.fleet.redo(cloud),
        }
        // Now and then, what may lag is carried over into the next step.
        let may_lag = cloud.ports.len().is_multiple_of(3);
        while self.fleet.catch_up(cloud) && !may_lag {}
        for (name, batch) in self.fleet.take_batches() {
            self.replicas.get_mut(&name).unwrap().take(&batch.put, &batch.delete);
        }
        if self.fleet.is_lagging() {
            return;
        }
        for (name, replica) in &self.replicas {
            let fresh: R = whole(&mut Fleet::new((self.planner)()), cloud, name);
            assert_eq!(*replica, fresh, "{name} at {place}, after {changes:#?}");
        }
    }
}

fn whole<P: Planner, R: Replica<P>>(fleet: &mut Fleet<P>, cloud: &Snapshot, name: &str) -> R {
    let mut replica = R::default();
    replica.take(&fleet.join(cloud, &name.into()), &[]);
    replica
}

/// What the users of [`baryon_sim`] leave out: agents, and the placing of routers.
fn operate(cloud: &mut Cloud, random: &mut Rng) -> Option<Value> {
    let now = &cloud.snapshot;
    let some_agent = random.choice(Vec::from_iter(now.agents.iter()))?;
    let router = random.choice(Vec::from_iter(now.routers.iter()))?.id;
    let port = random.choice(Vec::from_iter(now.ports.iter()))?;
    let host = format!("host{}", random.u8(1..4));
    let requests = [
        agent(random.u8(1..4), random.u8(..4)),
        agent(random.u8(1..4), 1),
        delete("Agent", some_agent.id.0),
        json!({"ScheduleRouter": [router, some_agent.id, null]}),
        json!({"UnscheduleRouter": [router, some_agent.id]}),
        json!({"Observe": {"host": host, "ports": [], "routers": [[router, "Active"]]}}),
        update("Port", port.id.0, json!({"binding:host_id": host})),
        create("Port", json!({"network_id": port.network, "binding:host_id": host, "dns_name": "Vm"})),
    ];
    random.choice(requests)
}

/// Ports of the routed back end, and of an external driver that takes its time.
fn bind_elsewhere(cloud: &Snapshot, random: &mut Rng, flat: Uuid) -> Option<Value> {
    let host = format!("host{}", random.u8(1..4));
    let new = |vnic_type| {
        create("Port", json!({"network_id": flat, "binding:host_id": host, "binding:vnic_type": vnic_type}))
    };
    let Some(port) = cloud.ports.iter().find(|port| port.is_asking() && random.bool()) else {
        return random.choice([new("normal"), new("direct")]);
    };
    let offer =
        json!({"segment": port.binding.pending()?.question.segments[0], "vif_type": "ovs", "details": {}});
    let reply = json!({"port": port.id, "generation": port.binding.generation, "verdict": {"Bind": offer}});
    Some(json!({"ObserveMechanism": ["fabric", [reply], []]}))
}

fn assert_closed(plan: &Plan) {
    let networks: BTreeSet<_> =
        plan.ports.values().chain(plan.external_ports.values()).map(|port| port.network).collect();
    assert_eq!(networks, plan.networks.keys().copied().collect());
    let filters = plan.ports.values().filter_map(|port| port.filter.as_ref());
    let groups: BTreeSet<_> = filters.flat_map(|filter| &filter.groups).collect();
    assert_eq!(groups, plan.groups.keys().collect());
    let rules = plan.groups.values().flat_map(|group| &group.rules);
    let remotes: BTreeSet<_> = rules.filter_map(|rule| rule.remote.group_id()).collect();
    assert_eq!(remotes, plan.addresses.keys().copied().collect());
    for router in plan.routers.values() {
        let mut ports = router.interfaces.iter().chain(router.gateway.as_ref().map(|gateway| &gateway.port));
        assert!(ports.all(|port| plan.ports.contains_key(port)));
    }
}

/// `BARYON_SEEDS` asks for a longer run.
#[test]
fn following_changes_gives_the_same_plan_as_starting_afresh() {
    const HOSTS: [&str; 3] = ["host1", "host2", "host3"];
    let (mut had_routers, mut had_members, mut had_driver_items) = (false, false, false);
    let (mut had_routes, mut had_qos, mut had_bindings) = (false, false, false);
    for seed in 0..std::env::var("BARYON_SEEDS").map_or(8, |count| count.parse().unwrap()) {
        let (mut cloud, mut random) = (Cloud::with_config(seed, CONFIG), Rng::with_seed(seed));
        let mut hosts = Followers::<_, Plan>::new(hosts, &cloud.snapshot, &HOSTS);
        let mut drivers =
            Followers::<_, DriverPlan>::new(|| Drivers, &cloud.snapshot, &["5g", "fabric", "other"]);
        users::furnish(&mut cloud);
        (1..4).for_each(|number| drop(cloud.run(agent(number, 1)).unwrap()));
        cloud.run(json!({"RegisterDriver": ["fabric", baryon_model::Software::this_release(), {"vnic_types": ["direct"]}]})).unwrap();
        let flat = json!({"provider:network_type": "flat", "provider:physical_network": "physnet2"});
        let (flat, _) = cloud.network("10.200.0.0/24", flat);
        for step in 0..200 {
            if let Some(request) =
                bind_elsewhere(&cloud.snapshot, &mut random, flat).filter(|_| step % 8 == 0)
            {
                drop(cloud.run(request));
            }
            for _ in 0..if random.u8(..8) == 0 { 12 } else { 1 } {
                match operate(&mut cloud, &mut random).filter(|_| random.u8(..3) == 0) {
                    Some(request) => drop(cloud.run(request)),
                    None => users::act(&mut cloud, &mut random),
                }
            }
            let changes = std::mem::take(&mut cloud.changes);
            let (changes, place) =
                ((step % 50 != 49).then_some(&*changes), format!("seed {seed}, step {step}"));
            hosts.follow(&cloud.snapshot, changes, &place);
            drivers.follow(&cloud.snapshot, changes, &place);
            if random.u8(..20) == 0 {
                hosts.redial(&cloud.snapshot, HOSTS[random.usize(..3)]);
            }
            for plan in hosts.replicas.values() {
                assert_closed(plan);
                had_routers |= plan.routers.values().any(|router| !router.floating_ips.is_empty());
                had_routes |= plan.guest_routes.values().any(|it| it.guests.len() > 2);
                had_qos |= plan.ports.values().any(|port| port.qos.dscp.is_some());
                had_members |= plan.addresses.values().any(|addresses| addresses.prefixes.len() > 3);
            }
            had_bindings |= drivers.replicas["fabric"].keys().any(|key| matches!(key, driver::Key::Port(_)));
            had_driver_items |= drivers.replicas["5g"].len() > 3;
            assert_eq!(drivers.replicas["other"], DriverPlan::new());
        }
    }
    assert!(
        had_routers && had_members && had_driver_items && had_routes && had_qos && had_bindings,
        "the random clouds were too plain to prove much"
    );
}

/// Hosts 1 and 2 have a guest each on one network, in the default group. Host 3 has none.
fn two_guests() -> (Cloud, Fleet<Hosts>, Uuid) {
    let (mut cloud, mut fleet) = (Cloud::with_config(1, CONFIG), Fleet::new(hosts()));
    let (network, _) = cloud.network("10.0.0.0/16", json!({}));
    for number in 1..4 {
        cloud.run(agent(number, 1)).unwrap();
    }
    for host in ["host1", "host2"] {
        cloud.create("Port", json!({"network_id": network, "binding:host_id": host, "dns_name": host}));
    }
    for host in ["host1", "host2", "host3"] {
        fleet.join(&cloud.snapshot, &host.into());
    }
    cloud.changes.clear();
    (cloud, fleet, network)
}

fn sent(cloud: &mut Cloud, fleet: &mut Fleet<Hosts>) -> Value {
    fleet.update(&cloud.snapshot, &std::mem::take(&mut cloud.changes));
    while fleet.catch_up(&cloud.snapshot) {}
    fleet.take_batches().into_iter().map(|(name, Batch { put, .. })| (name.to_string(), json!(put))).collect()
}

#[test]
fn a_new_port_reaches_only_the_hosts_that_need_it_and_as_one_entry() {
    let (mut cloud, mut fleet, network) = two_guests();
    let fixed_ips = json!([{"ip_address": "10.0.7.7"}]);
    let port =
        cloud.create("Port", json!({"network_id": network, "fixed_ips": fixed_ips, "dns_name": "New"}));
    let group = cloud.snapshot.ports[port.into()].groups[0];
    let news = json!([
        {"kind": "amendment", "of": "names", "id": network, "put": {"new": ["10.0.7.7"]}, "remove": []},
        {"kind": "amendment", "of": "addresses", "id": group, "add": ["10.0.7.7/32"], "remove": []},
    ]);
    assert_eq!(sent(&mut cloud, &mut fleet), json!({"host1": news, "host2": news}));
}

#[test]
fn a_change_that_no_host_acts_on_is_sent_to_none() {
    let (mut cloud, mut fleet, network) = two_guests();
    let port = cloud.snapshot.ports.by_host("host1".into()).next().unwrap().clone();
    cloud.run(update("Port", port.id.0, json!({"name": "renamed"}))).unwrap();
    cloud.run(update("Network", network, json!({"name": "renamed"}))).unwrap();
    let wired = json!({"port": port.id, "generation": port.binding.generation, "wiring": "wired"});
    cloud.run(json!({"Observe": {"host": "host1", "ports": [wired], "routers": []}})).unwrap();
    assert_eq!(cloud.changes.len(), 3);
    assert_eq!(sent(&mut cloud, &mut fleet), json!({}));
}

#[test]
fn a_port_reaches_its_host_before_any_list_of_members_is_worked_out() {
    let (mut cloud, mut fleet, network) = two_guests();
    cloud.create("Port", json!({"network_id": network, "binding:host_id": "host1", "dns_name": "new"}));
    fleet.update(&cloud.snapshot, &std::mem::take(&mut cloud.changes));
    let [(host, Batch { put, .. })] = &fleet.take_batches()[..] else { panic!("one host has the port") };
    assert!(host == "host1" && matches!(&put[..], [item] if matches!(**item, Item::Port(_))));
    assert_eq!(sent(&mut cloud, &mut fleet)["host2"].as_array().unwrap().len(), 3);
}
