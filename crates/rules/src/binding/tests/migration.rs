//! Multiple bindings, and the events that Nova gets, in the order in which Nova calls.

use baryon_model::NovaEventName::{Changed, Plugged};
use baryon_model::{NovaEventName, Port, PortId, PortStatus, Uuid};

use crate::testing::{self, Value, json};

const NOVA: &str =
    "[nova]\nauth_url = http://keystone.invalid\nusername = u\npassword = p\nproject_name = s\n";
const BRIDGE: &str =
    "[ml2]\nmechanism_drivers = linuxbridge\ntype_drivers = local\ntenant_network_types = local\n";
const OVN: &str = "[ml2]\nmechanism_drivers = ovn\ntype_drivers = geneve\ntenant_network_types = geneve\n\
                   [ml2_type_geneve]\nvni_ranges = 1:9\nmax_header_size = 38\n[ovn]\n";

/// The hosts `a`, `b` and `c`, and a guest that runs on `a`.
struct Cloud {
    sim: testing::Cloud,
    port: PortId,
}

impl Cloud {
    fn new(config: &str) -> Self {
        let sim = testing::Cloud::with_config("linuxbridge", &format!("{NOVA}{config}"));
        let mut cloud = Self { sim, port: Uuid::nil().into() };
        for (number, host) in (1..).zip(["a", "b", "c"]) {
            let job = json!({"linux_bridge": baryon_model::LinuxBridge::default()});
            cloud
                .run(json!({"RegisterAgent": [host, baryon_model::Software::this_release(), [job]]}))
                .unwrap();
            let chassis = baryon_model::Chassis::default();
            let seen =
                json!({"id": Uuid::from_u128(number), "host": host, "alive": true, "chassis": chassis});
            cloud.run(json!({"ObserveChassis": [seen]})).unwrap();
        }
        let network = cloud.sim.create("Network", json!({}));
        let port = json!({"network_id": network, "device_owner": "compute:nova", "device_id": Uuid::max(),
                          "binding:host_id": "a"});
        cloud.port = cloud.sim.create("Port", port).into();
        cloud.report("a", true);
        assert_eq!(cloud.events(), [Plugged]);
        cloud
    }

    /// Fails with the error's name.
    fn run(&mut self, command: Value) -> Result<(), String> {
        self.sim.run(command).map(drop).map_err(|error| error.name.into())
    }

    fn port(&self) -> &Port {
        &self.sim.snapshot.ports[self.port]
    }

    /// The active one first.
    fn hosts(&self) -> Vec<&str> {
        self.port().bindings().map(|binding| binding.host.as_str()).collect()
    }

    fn binding(&mut self, host: &str, action: Value) -> Result<(), String> {
        self.run(json!({"EditBinding": [self.port, host, action]}))
    }

    fn bind(&mut self, host: &str) -> Result<(), String> {
        self.binding(host, json!({"Create": {}}))
    }

    fn update(&mut self, changes: Value) -> Result<(), String> {
        self.run(testing::update("Port", self.port.0, changes))
    }

    fn announce(&mut self, host: &str) -> Result<(), String> {
        self.update(json!({"binding:profile": {"migrating_to": host}}))
    }

    fn report(&mut self, host: &str, is_wired: bool) {
        let wiring = if is_wired { json!("wired") } else { json!({"down": "no tap"}) };
        let generation = self.port().binding_on(host).unwrap().generation;
        let seen = json!({"port": self.port, "generation": generation, "wiring": wiring});
        self.run(json!({"Observe": {"host": host, "ports": [seen], "routers": []}})).unwrap();
    }

    /// Those since the last call.
    fn events(&mut self) -> Vec<NovaEventName> {
        let mut events: Vec<_> = self.sim.snapshot.nova_events.iter().cloned().collect();
        events.sort_by_key(|event| event.sequence);
        self.run(json!({"ForgetNovaEvents": events.iter().map(|it| it.id).collect::<Vec<_>>()})).unwrap();
        events.iter().map(|event| event.event).collect()
    }
}

#[test]
fn the_port_stays_active_and_nova_hears_once_that_the_destination_is_ready() {
    let mut cloud = Cloud::new(BRIDGE);
    cloud.bind("b").unwrap();
    cloud.report("b", true);
    assert_eq!(cloud.events(), [], "Nova may not be listening yet");
    cloud.announce("b").unwrap();
    cloud.announce("b").unwrap();
    assert_eq!(cloud.events(), [Plugged]);

    cloud.binding("b", json!("Activate")).unwrap();
    cloud.report("a", false);
    assert_eq!((cloud.hosts(), cloud.port().status()), (vec!["b", "a"], PortStatus::Active));
    assert!(cloud.port().migration.is_some(), "with post-copy the guest may not have left yet");
    cloud.binding("a", json!("Delete")).unwrap();
    assert_eq!((cloud.hosts(), &cloud.port().migration), (vec!["b"], &None));
    assert_eq!(cloud.events(), [Changed]);
}

#[test]
fn the_event_waits_for_the_destination_exactly_where_that_can_be_wired_early() {
    for (config, waits) in [
        (BRIDGE.into(), true),
        (format!("{BRIDGE}[linux_bridge]\nvif_type = bridge"), false),
        (OVN.into(), true),
        (format!("{OVN}ovs_create_tap = false"), false),
        (format!("{OVN}ovs_create_tap = false\nper_port_bridge = true"), true),
    ] {
        let mut cloud = Cloud::new(&config);
        cloud.bind("b").unwrap();
        cloud.announce("b").unwrap();
        cloud.report("a", false);
        cloud.report("a", true);
        let early = cloud.events();
        cloud.report("b", true);
        let expected = if waits { (vec![], vec![Plugged]) } else { (vec![Plugged], vec![]) };
        assert_eq!((early, cloud.events()), expected, "{config}");
    }
}

#[test]
fn a_disabled_port_does_not_hold_up_its_guest() {
    let mut cloud = Cloud::new(BRIDGE);
    cloud.update(json!({"admin_state_up": false})).unwrap();
    cloud.bind("b").unwrap();
    cloud.events();
    cloud.announce("b").unwrap();
    assert_eq!(cloud.events(), [Plugged]);
}

#[test]
fn a_rollback_in_either_order_leaves_the_source_as_it_was_and_allows_another_try() {
    let mut cloud = Cloud::new(BRIDGE);
    let before = cloud.port().binding.clone();
    for clears_profile in [true, false, true] {
        cloud.bind("b").unwrap();
        cloud.announce("b").unwrap();
        cloud.report("b", true);
        if clears_profile {
            cloud.update(json!({"binding:profile": {}})).unwrap();
        }
        cloud.binding("b", json!("Delete")).unwrap();
        assert_eq!((&cloud.port().binding, &cloud.port().migration), (&before, &None));
        assert_eq!(cloud.events(), [Plugged]);
    }
}

#[test]
fn migrating_to_alone_binds_the_destination_for_as_long_as_it_is_set() {
    let mut cloud = Cloud::new(BRIDGE);
    cloud.announce("b").unwrap();
    assert_eq!(cloud.hosts(), ["a", "b"]);
    cloud.announce("c").unwrap();
    assert_eq!(cloud.hosts(), ["a", "c"]);
    cloud.report("c", true);
    cloud.update(json!({"binding:host_id": "c", "binding:profile": {}})).unwrap();
    assert_eq!((cloud.hosts(), cloud.port().status()), (vec!["c"], PortStatus::Active));
}

#[test]
fn an_evacuation_during_a_migration_leaves_one_binding() {
    let mut cloud = Cloud::new(BRIDGE);
    cloud.bind("b").unwrap();
    cloud.announce("b").unwrap();
    cloud.update(json!({"binding:host_id": "c"})).unwrap();
    assert_eq!((cloud.hosts(), &cloud.port().migration), (vec!["c"], &None));
    cloud.events();
    cloud.report("c", true);
    assert_eq!(cloud.events(), [Plugged]);
}

#[test]
fn a_migrating_to_that_cannot_be_bound_yet_is_only_stored() {
    let mut cloud = Cloud::new(BRIDGE);
    cloud.announce("nowhere").unwrap();
    assert_eq!((cloud.hosts(), &cloud.port().migration), (vec!["a"], &None));
    assert_eq!(cloud.port().binding.profile.migrating_to(), Some("nowhere"));
}

#[test]
fn an_old_migrating_to_starts_no_migration() {
    let mut cloud = Cloud::new(BRIDGE);
    cloud.binding("b", json!({"Create": {"profile": {"migrating_to": "a"}}})).unwrap();
    cloud.announce("b").unwrap();
    cloud.binding("b", json!("Activate")).unwrap();
    cloud.binding("a", json!("Activate")).unwrap();
    assert_eq!((cloud.hosts(), &cloud.port().migration), (vec!["a", "b"], &None));
}

#[test]
fn mistakes_are_refused_by_neutrons_names_and_change_nothing() {
    let mut cloud = Cloud::new(BRIDGE);
    let before = cloud.port().clone();
    assert_eq!(cloud.bind("a").unwrap_err(), "PortBindingAlreadyExists");
    assert_eq!(cloud.bind("").unwrap_err(), "InvalidInput");
    assert_eq!(cloud.bind("nowhere").unwrap_err(), "PortBindingError");
    assert_eq!(cloud.binding("a", json!("Activate")).unwrap_err(), "PortBindingAlreadyActive");
    for action in [json!("Activate"), json!("Delete"), json!({"Update": {}})] {
        assert_eq!(cloud.binding("b", action).unwrap_err(), "PortBindingNotFound");
    }
    assert_eq!(cloud.port(), &before);
    cloud.update(json!({"device_owner": "other"})).unwrap();
    assert_eq!(cloud.bind("b").unwrap_err(), "BadRequest");
}

#[test]
fn ovn_binds_a_virtual_function_only_if_it_is_offloaded() {
    let mut cloud = Cloud::new(OVN);
    let direct = |profile: Value| json!({"Create": {"vnic_type": "direct", "profile": profile}});
    assert_eq!(cloud.binding("b", direct(json!({}))).unwrap_err(), "PortBindingError");
    cloud.binding("b", direct(json!({"capabilities": ["switchdev"]}))).unwrap();
    let bound = cloud.port().binding_on("b").unwrap().bound().unwrap();
    assert_eq!((bound.vif_type.as_str(), &bound.details["ovs_create_tap"]), ("ovs", &json!(false)));
}
