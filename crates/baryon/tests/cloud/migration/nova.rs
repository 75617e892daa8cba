//! Nova's own network client, VIF driver and os-vif, through a guest's whole life.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};

use baryon_lab::{Cloud, CloudBuilder, Host, NovaEvents, Vm, eventually, rig};
use baryon_model::Uuid;
use serde_json::{Value, json};

on_both_backends!(nova_boots_attaches_rolls_back_migrates_and_deletes);

/// On OVN the first host plugs directly, and the second through os-vif's port bridges.
fn nova_boots_attaches_rolls_back_migrates_and_deletes(builder: CloudBuilder) {
    let Some(python) = rig::python("nova") else { return };
    let cloud = builder.start();
    let (nova, api, [first, second]) =
        (NovaEvents::start(&cloud), &cloud.api, [&cloud.hosts[0], &cloud.hosts[1]]);
    let [mut source, mut destination] =
        [(first, false), (second, true)].map(|it| Compute::start(&python, &cloud, it));
    let demo = api.member_of("demo");
    let network = demo.network("web");
    demo.subnet(&network, "10.0.0.0/24");
    let peer = cloud.boot_with(1, &network, json!({"project_id": "demo"}));
    let own = demo.port(&network);

    let mut instance = json!({"uuid": Uuid::new_v4(), "host": first.name(), "vifs": []});
    source.run("add_interface", json!({"network_id": network.id()}), &mut instance);
    source.run("add_interface", json!({"port_id": own.id()}), &mut instance);
    let made = api.show("ports", instance["vifs"][0]["id"].as_str().unwrap());
    assert_eq!(instance["vifs"][1]["id"], own.id());
    let await_plugged = |times| {
        eventually("Nova has its events", || {
            [&made, &own].iter().all(|it| nova.times_plugged(it.id()) == times)
        });
    };
    await_plugged(1);
    let mut vm = Vm::start("vm", first, made.clone(), 24, network["mtu"].as_u64().unwrap());
    peer.await_ping(made.ip());

    destination.run("prepare_destination", json!({}), &mut instance);
    await_plugged(2);
    destination.run("roll_back", json!({}), &mut instance);
    peer.await_ping(made.ip());

    destination.run("prepare_destination", json!({}), &mut instance);
    await_plugged(3);
    let tap = second.open_tap(&made.tap_name());
    drop(vm.pause());
    vm.resume(tap);
    peer.await_ping(made.ip());
    source.run("leave", json!({"to": second.name()}), &mut instance);
    destination.run("arrive", json!({}), &mut instance);
    peer.await_ping(made.ip());
    for port in [&made, &own] {
        let bindings = api.list(&format!("ports/{}/bindings", port.id()));
        assert_eq!(
            (bindings.len(), &bindings[0]["host"], &bindings[0]["profile"]),
            (1, &json!("host2"), &json!({}))
        );
        assert_eq!(api.show("ports", port.id())["status"], "ACTIVE");
        assert!(
            nova.about(port.id())
                .iter()
                .all(|name| name == "network-changed" || name == "network-vif-plugged")
        );
    }
    assert_eq!(instance["vifs"][0]["active"], true);

    if cloud.backend.name() == "ovn" {
        // `baryon vif` knows os-vif's names, and takes nothing else with it.
        let rows = |port: &str| second.sh("ovs-vsctl show").matches(&port[..11]).count();
        assert!(second.sh("ovs-vsctl list-br").contains(&format!("pb{}", &own.id()[..12])));
        assert!(cloud.vif(second, &format!("unplug {}", own.id())).status().unwrap().success());
        assert!(rows(own.id()) == 0 && rows(made.id()) > 0);
    }
    drop(vm.pause());
    destination.run("delete", json!({}), &mut instance);
    assert_eq!(api.get(&format!("ports/{}", made.id())).status, 404);
    let kept = api.show("ports", own.id());
    assert_eq!((kept.text("device_id"), kept.text("binding:vif_type")), ("", "unbound"));
    assert!([first, second].iter().all(|host| !host.has_link(&made.tap_name())));
}

/// `nova_compute.py` on one host. It ends with that host.
struct Compute(Child);

impl Compute {
    fn start(python: &Path, cloud: &Cloud, (host, per_port_bridge): (&Host, bool)) -> Self {
        let (name, url) = (host.name(), cloud.server.url());
        let config = format!(
            "[DEFAULT]\nhost = {name}\n[oslo_concurrency]\nlock_path = /run\n\
             [neutron]\nauth_type = admin_token\ntoken = nova:service\nendpoint = {url}\nendpoint_override = {url}\n\
             [os_vif_ovs]\novsdb_connection = unix:/run/openvswitch/db.sock\nper_port_bridge = {per_port_bridge}\n"
        );
        let script = host.write("nova_compute.py", include_str!("nova_compute.py"));
        let mut command = host.command(python);
        command.env("PYTHONWARNINGS", "ignore");
        command.args([script, host.write("nova.conf", config)]).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(command.spawn().unwrap())
    }

    #[track_caller]
    fn run(&mut self, step: &str, arguments: Value, instance: &mut Value) {
        let order = json!({"step": step, "arguments": arguments, "instance": instance});
        writeln!(self.0.stdin.as_mut().unwrap(), "{order}").unwrap();
        let answer = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next();
        *instance = serde_json::from_str(&answer.unwrap_or_else(|| panic!("Nova failed at {step}")).unwrap())
            .unwrap();
    }
}
