//! `baryon vif` against a real Open vSwitch. A stand-in plays the API, to answer as other drivers would.

use std::process::Output;
use std::sync::{Arc, Mutex};
use std::thread;

use baryon_lab::{FakeServer, Machine, Ovn, Reply, Resource, require_lab};
use baryon_model::Uuid;
use serde_json::{Value, json};

use crate::BARYON;

struct Site {
    host: Machine,
    api: FakeServer,
    ports: Arc<Mutex<Vec<Value>>>,
}

impl Site {
    fn new() -> Self {
        let (host, ports) = (Machine::new("host"), Arc::new(Mutex::new(Vec::<Value>::new())));
        Ovn::start_switch(&host);
        host.sh("ovs-vsctl add-br br-int -- set bridge br-int datapath_type=netdev fail_mode=secure");
        let known = ports.clone();
        let api = host.enter(|| {
            FakeServer::start(move |asked| {
                let is_named = |port: &&Value| asked.path.ends_with(port["id"].as_str().unwrap());
                let ports: Vec<_> = known.lock().unwrap().iter().filter(is_named).cloned().collect();
                Some(Reply::new(200, json!({"ports": ports, "network": {"mtu": 1400}})))
            })
        });
        Self { host, api, ports }
    }

    fn port_with(&self, vif_type: &str, vnic_type: &str, details: Value) -> Resource {
        let port = json!({
            "id": Uuid::new_v4(), "network_id": Uuid::nil(), "mac_address": "fa:16:3e:00:00:01", "status": "DOWN",
            "binding:host_id": "host", "binding:vif_type": vif_type, "binding:vnic_type": vnic_type,
            "binding:vif_details": details,
        });
        self.ports.lock().unwrap().push(port.clone());
        Resource(port)
    }

    fn port(&self) -> Resource {
        self.port_with("ovs", "normal", json!({"bound_drivers": {"0": "ovn"}}))
    }

    fn try_vif(&self, words: &str) -> Output {
        let mut command = self.host.command(BARYON);
        command.arg("vif").args(words.split_whitespace()).env_remove("OS_CLOUD");
        command.env("OS_AUTH_TYPE", "none").env("OS_ENDPOINT", self.api.url()).output().unwrap()
    }

    #[track_caller]
    fn vif(&self, verb: &str, port: &Resource) -> String {
        let output = self.try_vif(&format!("{verb} {}", port.id()));
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    #[track_caller]
    fn complaint(&self, verb: &str, port: &Resource) -> String {
        let output = self.try_vif(&format!("{verb} {}", port.id()));
        assert!(!output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    fn vsctl(&self, words: &str) -> String {
        self.host.sh(&format!("ovs-vsctl {words}")).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The interface that OVN takes for the port.
    fn interface_of(&self, port: &Resource) -> String {
        self.vsctl(&format!("--bare --columns=name find interface external_ids:iface-id={}", port.id()))
    }

    fn assert_is_empty(&self) {
        assert_eq!(self.vsctl("list-br -- list-ports br-int -- list qos"), "br-int");
    }
}

fn name(prefix: &str, port: &Resource) -> String {
    format!("{prefix}{}", &port.id()[..11])
}

#[test]
fn both_styles_share_a_host_and_a_port_keeps_the_one_that_it_has() {
    require_lab!("ovs-vswitchd");
    let site = Site::new();
    let (direct, bridged) = (site.port(), site.port());
    assert_eq!(site.vif("plug", &direct), direct.tap_name());
    assert_eq!(site.vif("plug --per-port-bridge", &bridged), bridged.tap_name());
    let before = site.vsctl("show");
    site.vif("plug --per-port-bridge", &direct);
    site.vif("plug", &bridged);
    assert_eq!(site.vsctl("show"), before);

    let bridge = name("pbr-", &bridged);
    assert_eq!(
        [&direct, &bridged].map(|it| site.interface_of(it)),
        [direct.tap_name(), name("ipb-", &bridged)]
    );
    assert_eq!(
        site.vsctl(&format!("list-ports {bridge}")),
        format!("{} {}", name("pbp-", &bridged), bridged.tap_name())
    );
    assert_eq!(site.vsctl(&format!("get bridge {bridge} datapath_type")), "netdev");
    assert_eq!(
        site.host.sh(&format!("ovs-ofctl --no-stats dump-flows {bridge}")).trim(),
        "priority=0 actions=NORMAL"
    );
    assert!(site.host.ip(&format!("link show {} up", bridged.tap_name())).contains("mtu 1400"));

    for port in [&direct, &bridged, &direct, &bridged] {
        site.vif("unplug", port);
        assert!(!site.host.has_link(&port.tap_name()));
    }
    site.assert_is_empty();
}

#[test]
fn plugs_that_run_at_once_all_succeed() {
    require_lab!("ovs-vswitchd");
    let site = Site::new();
    let ports = [(); 3].map(|()| site.port());
    for verb in ["plug --per-port-bridge", "unplug"] {
        thread::scope(|scope| ports.iter().for_each(|port| drop(scope.spawn(|| site.vif(verb, port)))));
        assert_eq!(site.vsctl("list-br").split(' ').count(), if verb == "unplug" { 1 } else { 4 });
    }
}

#[test]
fn only_a_new_port_of_the_openvswitch_driver_is_isolated() {
    require_lab!("ovs-vswitchd");
    let site = Site::new();
    for (drivers, tag) in [
        (json!({"0": "openvswitch"}), "4095"),
        (json!({"0": "fabric", "1": "openvswitch"}), "4095"),
        (json!({"0": "ovn"}), "[]"),
        (json!({"0": "opendaylight_v2"}), "[]"),
        (Value::Null, "[]"),
    ] {
        for verb in ["plug", "plug --per-port-bridge"] {
            let port = site.port_with("ovs", "normal", json!({"bound_drivers": drivers}));
            site.vif(verb, &port);
            let interface = site.interface_of(&port);
            assert_eq!(site.vsctl(&format!("get port {interface} tag")), tag, "{drivers}");
            // As the agent does when it wires the port.
            site.vsctl(&format!("set port {interface} tag=7"));
            site.vif(verb, &port);
            assert_eq!(site.vsctl(&format!("get port {interface} tag")), "7");
        }
    }
}

#[test]
fn an_offloaded_port_gets_no_bridge_and_a_vhost_user_port_no_tap() {
    require_lab!("ovs-vswitchd");
    let site = Site::new();
    let offloaded = site.port_with("ovs", "direct", json!({}));
    assert!(site.complaint("plug", &offloaded).contains("--representor"));
    assert!(site.complaint("plug --representor pf0vf1", &offloaded).contains("pf0vf1 does not exist"));
    site.host.ip("link add pf0vf1 type veth peer name vf1");
    assert_eq!(site.vif("plug --per-port-bridge --representor pf0vf1", &offloaded), "pf0vf1");
    assert_eq!((site.interface_of(&offloaded), site.vsctl("list-br")), ("pf0vf1".into(), "br-int".into()));
    let rival = site.port_with("ovs", "direct", json!({}));
    assert!(site.complaint("plug --representor pf0vf1", &rival).contains("not as this port"));
    site.vif("unplug", &offloaded);
    assert!(site.host.has_link("pf0vf1"));

    let details = json!({"vhostuser_socket": "/run/vhu", "vhostuser_mode": "server"});
    let dpdk = site.port_with("vhostuser", "normal", details);
    // This Open vSwitch has no DPDK, so it takes the rows and then says that it cannot open the device.
    assert!(site.complaint("plug --per-port-bridge", &dpdk).contains("could not open network device"));
    let (device, bridge) = (name("vhu", &dpdk), name("pbr-", &dpdk));
    let rows = site.vsctl(&format!("get interface {device} type options -- port-to-br {device}"));
    assert_eq!(rows, format!("dpdkvhostuserclient {{vhost-server-path=\"/run/vhu\"}} {bridge}"));
    assert!(!site.host.has_link(&dpdk.tap_name()));
    site.vif("unplug", &dpdk);
    site.assert_is_empty();
}

#[test]
fn bridges_that_a_crash_left_are_removed_and_no_others() {
    require_lab!("ovs-vswitchd");
    let site = Site::new();
    let [running, crashed, returning] = [(); 3].map(|()| site.port());
    [&running, &crashed, &returning].iter().for_each(|port| drop(site.vif("plug --per-port-bridge", port)));
    let half_made = format!("pb{}", &Uuid::new_v4().to_string()[..12]);
    for bridge in [&*half_made, "pbx"] {
        site.vsctl(&format!("add-br {bridge} -- set bridge {bridge} datapath_type=netdev"));
    }
    site.host.ip(&format!("link delete {}\nlink delete {}", crashed.tap_name(), returning.tap_name()));

    site.vif("plug", &returning);
    assert_eq!(site.interface_of(&crashed), "");
    assert_eq!(String::from_utf8_lossy(&site.try_vif("clean").stdout).trim(), half_made);
    let mut expected = ["br-int".into(), "pbx".into(), name("pbr-", &running), name("pbr-", &returning)];
    expected.sort();
    assert_eq!(site.vsctl("list-br"), expected.join(" "));
}

#[test]
fn a_plug_that_fails_says_why_and_leaves_no_tap() {
    require_lab!("ovs-vswitchd");
    let site = Site::new();
    let port = site.port_with("ovs", "normal", json!({"bridge_name": "br-other"}));
    assert!(site.complaint("plug --per-port-bridge", &port).contains("br-other does not exist"));
    assert!(!site.host.has_link(&port.tap_name()));
    assert!(site.complaint("plug", &site.port_with("hw_veb", "direct", json!({}))).contains("hw_veb"));
    site.assert_is_empty();
}
