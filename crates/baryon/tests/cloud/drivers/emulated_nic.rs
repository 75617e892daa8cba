//! SR-IOV on the kernel's real `igb` driver, with the Intel 82576 that QEMU emulates from version 8.1 on.

use std::env;
use std::process::Command;

use baryon_lab::{Cloud, Machine, PHYSNET, eventually, output_of, wait_for};
use serde_json::json;

use super::{as_nova, diagnosis, policy, provider_network};
use crate::BARYON;

const INSIDE: &str = "BARYON_TEST_WITH_IGB";

/// Two NICs, cabled to each other inside QEMU.
const MACHINE: &str = "-machine q35 -device pcie-root-port,id=a,slot=1 -device pcie-root-port,id=b,slot=2 \
    -netdev hubport,id=one,hubid=0 -netdev hubport,id=two,hubid=0 \
    -device igb,bus=a,netdev=one -device igb,bus=b,netdev=two";

#[test]
#[ignore = "needs a qemu-system-x86_64 of version 8.1 or later on PATH, and some minutes"]
fn a_virtual_function_gets_its_vlan_spoof_check_and_rate() {
    if env::var_os(INSIDE).is_none() {
        let mut rerun = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/with-full-kernel"));
        rerun.env("LAB_QEMU", MACHINE).args(["env", &format!("{INSIDE}=1")]).arg(env::current_exe().unwrap());
        let output = output_of(rerun.args(["--ignored", "--exact", std::thread::current().name().unwrap()]));
        return assert!(output.contains("1 passed"), "{output}");
    }
    let cloud = Cloud::builder(BARYON)
        .hosts(1)
        .server_config("[ml2]\nmechanism_drivers = sriovnicswitch")
        .agent_config(&format!("[sriov_nic]\nphysical_device_mappings = {PHYSNET}:pf"))
        .start();
    let (host, api) = (&cloud.hosts[0], as_nova(&cloud.api));
    let (guest, switch) = (host.sibling("guest"), host.sibling("switch"));
    let pci_slot = share_out_nics(host, &guest, &switch);
    guest.ip("address add 10.0.0.2/24 dev nic\nlink set nic up");
    switch.ip("link add link cable name tagged type vlan id 100\naddress add 10.0.0.1/24 dev tagged\nlink set tagged up");
    let function = || host.ip("link show pf").lines().find(|line| line.contains("vf 1 ")).unwrap().to_owned();

    let limit = policy(&api, &[("bandwidth_limit", json!({"max_kbps": 49_500}))]);
    let port = api.port_with(
        &provider_network(&api, "vlan", Some(PHYSNET)),
        json!({"binding:host_id": "host1", "binding:vnic_type": "direct", "binding:profile": {"pci_slot": pci_slot},
               "qos_policy_id": limit.id(), "mac_address": "fa:16:3e:00:00:02"}),
    );
    eventually("the agent waits", || diagnosis(&api, &port).contains("no guest has its virtual function"));
    // As libvirt does.
    host.ip("link set pf vf 1 mac fa:16:3e:00:00:02");
    guest.ip("link set nic down\nlink set nic address fa:16:3e:00:00:02\nlink set nic up");
    api.await_active(&port);
    let shown = function();
    assert!(
        ["vlan 100", "max_tx_rate 50Mbps", "spoof checking on"].iter().all(|it| shown.contains(it)),
        "{shown}"
    );
    guest.await_ping("10.0.0.1");

    api.update("ports", port.id(), json!({"port_security_enabled": false, "security_groups": []}));
    eventually("the check is off", || function().contains("spoof checking off"));
    // This NIC has no link state for its functions.
    api.update("ports", port.id(), json!({"admin_state_up": false}));
    eventually("the agent says so", || {
        diagnosis(&api, &port).contains("Link(Disable): Operation not supported")
    });
    api.delete("ports", port.id());
    eventually("the limit is gone", || !function().contains("max_tx_rate"));
}

/// Gives the host the first NIC, the guest its second function, and the switch the other NIC. This runs only in
/// the virtual machine, whose NICs they are. Returns the function's PCI address.
fn share_out_nics(host: &Machine, guest: &Machine, switch: &Machine) -> String {
    const NIC: &str = "/sys/bus/pci/devices/0000:01:00.0";
    let sh = |script: String| output_of(Command::new("sh").args(["-ec", &script])).trim().to_owned();
    sh(format!("modprobe -a igb igbvf; echo 2 >{NIC}/sriov_numvfs"));
    for (device, name, machine) in [
        (NIC.into(), "pf", host),
        ("/sys/bus/pci/devices/0000:02:00.0".into(), "cable", switch),
        (format!("{NIC}/virtfn1"), "nic", guest),
    ] {
        let link = wait_for("the driver has made its link", || {
            std::fs::read_dir(format!("{device}/net")).ok()?.next()?.ok()
        });
        sh(format!("ip link set {} netns {} name {name}", link.file_name().display(), machine.pid()));
        if name != "nic" {
            machine.ip(&format!("link set {name} up"));
        }
    }
    eventually("the NIC has a link", || host.ip("link show pf").contains("LOWER_UP"));
    sh(format!("basename $(readlink {NIC}/virtfn1)"))
}
