//! OVN in a lab: the databases and `ovn-northd` on the controller, and a chassis on each host.
//!
//! Every machine has its own `/run`, so the daemons use their usual sockets, and `ovn-nbctl` on the controller
//! or `ovs-vsctl` on a host works as typed. Their logs are in the machine's directory.

use std::path::Path;

use crate::{Backend, CONTROLLER_IP, Host, Machine, PHYSNET, Resource, eventually};

/// Projects' networks are Geneve. Every host is a gateway chassis, and has [`PHYSNET`] on `br-ex`.
pub struct Ovn;

/// Daemons look for these outside the lab, and none may find the real machine's.
const ENVIRONMENT: &str = "mkdir -p /run/ovn /run/openvswitch
    export OVS_SYSCONFDIR=/run/openvswitch OVN_SYSCONFDIR=/run/ovn OVS_DBDIR=/run/openvswitch";

impl Ovn {
    /// Starts the server of the `nb` or `sb` database, on the file that it had before if there is one.
    pub fn start_database(controller: &Machine, database: &str) {
        let file = format!("{}/{database}.db", controller.directory().display());
        let port = if database == "nb" { 6641 } else { 6642 };
        controller.sh(&format!(
            "[ -e {file} ] || ovsdb-tool create {file} /usr/share/ovn/ovn-{database}.ovsschema"
        ));
        let remotes = format!("--remote=punix:/run/ovn/ovn{database}_db.sock --remote=ptcp:{port}");
        daemon(controller, database, &format!("ovsdb-server {file} {remotes}"));
    }

    /// Starts an Open vSwitch with no bridges.
    pub fn start_switch(host: &Machine) {
        let file = format!("{}/conf.db", host.directory().display());
        host.sh(&format!("ovsdb-tool create {file} /usr/share/openvswitch/vswitch.ovsschema"));
        daemon(host, "ovsdb", &format!("ovsdb-server {file} --remote=punix:/run/openvswitch/db.sock"));
        host.sh("ovs-vsctl --no-wait init -- set open . other_config:n-handler-threads=1 \
             other_config:n-revalidator-threads=1");
        daemon(host, "vswitchd", "ovs-vswitchd");
    }

    /// Ends a daemon: `nb`, `sb` or `northd` on the controller, `vswitchd` or `ovn-controller` on a host.
    pub fn kill(machine: &Machine, daemon: &str) {
        let pid = machine.sh(&format!("cat {}/{daemon}.pid", machine.directory().display()));
        machine.sh(&format!("kill -9 {pid}"));
        let alive = format!("grep -q '^State:.[^Z]' /proc/{}/status", pid.trim());
        eventually(&format!("{daemon} has ended"), || !machine.succeeds(&alive));
    }

    /// Runs `ovs-appctl` against a host's `ovs-vswitchd`, and returns what it printed.
    pub fn appctl(host: &Machine, words: &str) -> String {
        host.sh(&format!("ovs-appctl -t /run/openvswitch/ovs-vswitchd.*.ctl {words}"))
    }
}

impl Backend for Ovn {
    fn name(&self) -> &'static str {
        "ovn"
    }

    fn programs(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("ovn-northd", "ovn-central"),
            ("ovn-controller", "ovn-host"),
            ("ovs-vswitchd", "openvswitch-switch"),
            ("ethtool", "ethtool"),
        ]
    }

    fn prepare_controller(&self, controller: &Machine) -> String {
        Self::start_database(controller, "nb");
        Self::start_database(controller, "sb");
        controller.sh("ovn-nbctl init");
        daemon(controller, "northd", "ovn-northd");
        format!(
            "[ml2]\nmechanism_drivers = ovn\ntype_drivers = local,flat,vlan,geneve\n\
             tenant_network_types = geneve\n\
             [ml2_type_flat]\nflat_networks = {PHYSNET}\n\
             [ml2_type_vlan]\nnetwork_vlan_ranges = {PHYSNET}:100:199\n\
             [ml2_type_geneve]\nvni_ranges = 1000:9999\nmax_header_size = 38\n\
             [ovn]\novn_nb_connection = unix:/run/ovn/ovnnb_db.sock\n\
             ovn_sb_connection = unix:/run/ovn/ovnsb_db.sock\novn_metadata_enabled = true\n"
        )
    }

    fn prepare_host(&self, host: &Host) -> String {
        let (name, ip, datapath) = (host.name(), host.underlay_ip(), datapath());
        Self::start_switch(host);
        host.sh(&format!(
            "ovs-vsctl --no-wait set open . external_ids:system-id={name} external_ids:hostname={name} \
             external_ids:ovn-remote=tcp:{CONTROLLER_IP}:6642 external_ids:ovn-encap-type=geneve \
             external_ids:ovn-encap-ip={ip} external_ids:ovn-bridge-datapath-type={datapath} \
             external_ids:ovn-bridge-mappings={PHYSNET}:br-ex external_ids:ovn-cms-options=enable-chassis-as-gw"
        ));
        add_bridge(host, "br-ex", "eth1");
        if datapath == "netdev" {
            // Userspace tunnels end only at an address that is on an Open vSwitch bridge.
            add_bridge(host, "br-phy", "underlay0");
            host.ip(&format!(
                "address flush dev underlay0\naddress add {ip}/24 dev br-phy\nlink set br-phy up"
            ));
            // With its flow cache, that datapath drops tunnelled packets whenever a link comes or goes.
            host.sh("ovs-vsctl set open . other_config:flow-limit=0");
        }
        daemon(host, "ovn-controller", "ovn-controller");
        host.sh("ovs-vsctl --timeout=60 wait-until bridge br-int");
        // Heartbeats pass through the userspace switch too, which stands still while it takes a new port.
        let patience = if datapath == "netdev" { "ha_dead_interval_ms = 2500\n" } else { "" };
        format!(
            "[ovs]\novsdb_connection = unix:/run/openvswitch/db.sock\n[baryon]\nelection_ip = {ip}\n{patience}"
        )
    }

    fn prepare_outside(&self, outside: &Machine, link: &str) {
        finish_checksums(outside, link);
    }

    fn plug(&self, host: &Machine, guest: &Machine, port: &Resource) {
        let (tap, id) = (port.tap_name(), port.id());
        finish_checksums(guest, "eth0");
        keep_own_stack_out(host, &tap);
        host.sh(&format!(
            "ovs-vsctl --timeout=60 --may-exist add-port br-int {tap} -- set interface {tap} external_ids:iface-id={id}"
        ));
    }

    fn wait_for_flows(&self, controller: &Machine) {
        controller.sh("ovn-nbctl --timeout=60 --wait=hv sync");
    }

    fn unplug(&self, host: &Machine, port: &Resource) {
        host.sh(&format!("ovs-vsctl --timeout=60 --if-exists del-port {}", port.tap_name()));
    }
}

/// The kernel's datapath if its module is loaded. The userspace one needs none, and does Geneve itself.
pub(crate) fn datapath() -> &'static str {
    if Path::new("/sys/module/openvswitch").exists() { "system" } else { "netdev" }
}

/// Returns once the daemon serves. It ends with its machine.
fn daemon(machine: &Machine, name: &str, command: &str) {
    let files = machine.directory().join(name);
    let files = files.display();
    machine.sh(&format!(
        "{ENVIRONMENT}
         {command} --detach --no-chdir --pidfile={files}.pid --log-file={files}.log -vconsole:off -vsyslog:off"
    ));
}

fn add_bridge(host: &Machine, bridge: &str, link: &str) {
    keep_own_stack_out(host, link);
    host.sh(&format!(
        "ovs-vsctl --timeout=60 add-br {bridge} -- set bridge {bridge} datapath_type={} -- add-port {bridge} {link}",
        datapath()
    ));
}

/// The userspace datapath only listens on a link, so the host's own stack gets each frame too.
fn keep_own_stack_out(host: &Machine, link: &str) {
    host.ip(&format!("link set {link} arp off"));
    host.sysctl(&format!("ipv6/conf/{link}/disable_ipv6"), "1");
}

/// The userspace datapath does not finish offloaded checksums: ping would work, and TCP hang.
pub(crate) fn finish_checksums(machine: &Machine, link: &str) {
    machine.sh(&format!("ethtool -K {link} tx off"));
}
