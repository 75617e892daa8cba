//! TCP between two guests of one OVN host, plugged directly and through port bridges.

use std::io::{Read, Write};
use std::net::{IpAddr, TcpListener};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::{Cloud, Machine, Ovn, Resource, output_of, wait_for};
use serde_json::json;

const ROUND: Duration = Duration::from_millis(250);

struct End {
    machine: Machine,
    port: Resource,
}

pub fn compare(binary: &str, rounds: u32) {
    let cloud = Cloud::builder(binary).backend(Ovn).hosts(1).start();
    let network = cloud.api.network("net");
    cloud.api.subnet(&network, "10.0.0.0/24");
    let pairs =
        ["", "--per-port-bridge"].map(|options| [(); 2].map(|()| End::new(&cloud, &network, options)));
    pairs.iter().for_each(|[sender, receiver]| sender.machine.await_ping(receiver.ip()));

    // The pairs take turns, so that whatever else the machine does falls on both.
    let samples: Vec<[f64; 2]> = (0..rounds).map(|_| pairs.each_ref().map(gigabits)).collect();
    let median = |figure: &dyn Fn(&[f64; 2]) -> f64| crate::spread(samples.iter().map(figure)).0;
    println!("| Plugging | TCP | Datapath actions |\n|---|---|---|");
    for (index, (name, pair)) in ["Direct", "Port bridges"].iter().zip(&pairs).enumerate() {
        println!("| {name} | {:.2} Gbit/s | `{}` |", median(&|sample| sample[index]), actions(&cloud, pair));
    }
    println!("\nRatio: {:.3}", median(&|[direct, bridged]| bridged / direct));
}

impl End {
    /// A veth takes the tap's place, so that no hypervisor's cost hides the switch's.
    fn new(cloud: &Cloud, network: &Resource, options: &str) -> Self {
        let (host, port) =
            (&cloud.hosts[0], cloud.api.port_with(network, json!({"port_security_enabled": false})));
        let (plug, tap) = (format!("plug {} --bind {options}", port.id()), port.tap_name());
        output_of(&mut cloud.vif(host, &plug));
        let machine = host.sibling(&tap);
        let (mac, pid) = (port.mac(), machine.pid());
        host.ip(&format!(
            "link delete {tap}\nlink add {tap} up arp off mtu 1442 type veth peer name eth0 address {mac} mtu 1442 netns {pid}"
        ));
        machine.sh(&format!(
            "ethtool -K eth0 tx off; ip link set eth0 up; ip address add {}/24 dev eth0",
            port.ip()
        ));
        // The userspace datapath would go on listening to the device that is gone.
        host.sh(&format!(
            "bridge=$(ovs-vsctl port-to-br {tap}); labels=$(ovs-vsctl get interface {tap} external_ids)
             ovs-vsctl del-port {tap}
             ovs-vsctl add-port $bridge {tap} -- set interface {tap} external_ids=\"$labels\""
        ));
        cloud.api.await_active(&port);
        Self { machine, port }
    }

    fn ip(&self) -> IpAddr {
        self.port.ip()
    }
}

fn gigabits([sender, receiver]: &[End; 2]) -> f64 {
    let listener = receiver.machine.enter(|| TcpListener::bind("0.0.0.0:0")).expect("a listener");
    let port = listener.local_addr().expect("its address").port();
    let mut client = wait_for("the guests connect", || sender.machine.connect(receiver.ip(), port).ok());
    let (mut server, _) = listener.accept().expect("a connection");
    let start = Instant::now();
    thread::spawn(move || while client.write_all(&[0; 1 << 16]).is_ok() {});
    let (mut buffer, mut bytes) = (vec![0; 1 << 18], 0);
    while start.elapsed() < ROUND {
        bytes += server.read(&mut buffer).expect("a read");
    }
    bytes as f64 * 8e-9 / start.elapsed().as_secs_f64()
}

/// What the datapath does with the sender's packets.
fn actions(cloud: &Cloud, pair @ [sender, receiver]: &[End; 2]) -> String {
    gigabits(pair);
    let flows =
        cloud.hosts[0].sh("ovs-appctl -t /run/openvswitch/ovs-vswitchd.*.ctl dpctl/dump-flows --names");
    let from_sender = format!("in_port({})", sender.port.tap_name());
    let flow = flows.lines().find(|flow| flow.contains(&from_sender) && flow.contains("eth_type(0x0800)"));
    let (_, actions) = flow.and_then(|flow| flow.split_once("actions:")).expect("a flow for the stream");
    actions.replace(&receiver.port.tap_name(), "the receiver's tap")
}
