//! The manual's steps from Linux bridges to OVN, and back.

use serde_json::json;

use crate::ovn::{datapath, finish_checksums};
use crate::{Backend, Cloud, Host, LinuxBridge, Machine, Ovn, PHYSNET, Resource, eventually, output_of};

/// Room for Geneve around a frame of a network that was made for VXLAN.
const UNDERLAY_MTU: u32 = 1508;

/// Linux bridges, on machines whose frames a userspace Open vSwitch can take.
pub struct Convertible;

impl Backend for Convertible {
    fn name(&self) -> &'static str {
        LinuxBridge.name()
    }

    fn programs(&self) -> &'static [(&'static str, &'static str)] {
        Ovn.programs()
    }

    fn prepare_controller(&self, controller: &Machine) -> String {
        LinuxBridge.prepare_controller(controller)
    }

    fn prepare_host(&self, host: &Host) -> String {
        host.ip(&format!("link set underlay0 mtu {UNDERLAY_MTU}"));
        ["underlay0", "eth1"].iter().for_each(|link| finish_checksums(host, link));
        LinuxBridge.prepare_host(host)
    }

    fn prepare_outside(&self, outside: &Machine, link: &str) {
        Ovn.prepare_outside(outside, link);
    }

    fn plug(&self, _: &Machine, guest: &Machine, _: &Resource) {
        finish_checksums(guest, "eth0");
    }
}

impl Cloud {
    /// Runs one of the operator's commands, which must succeed.
    #[track_caller]
    pub fn baryon(&self, words: &str) -> String {
        let mut command = self.controller.command(self.hosts[0].binary());
        output_of(
            command.args(words.split(' ')).env_remove("OS_CLOUD").envs(self.server.client_environment()),
        )
    }

    pub fn begin_conversion(&self) {
        self.server.add_config(&Ovn.prepare_controller(&self.controller));
        self.server.add_config(&format!(
            "[DEFAULT]\nglobal_physnet_mtu = {UNDERLAY_MTU}\n\
             [ml2]\nmechanism_drivers = linuxbridge,ovn\nconvert_to_ovn = true\nphysical_network_mtus = {PHYSNET}:1500\n\
             type_drivers = local,flat,vlan,vxlan,geneve\ntenant_network_types = vxlan"
        ));
        self.server.restart();
    }

    /// The host must have no guests and no routers.
    pub fn convert_host(&self, index: usize) {
        let host = &self.hosts[index];
        eventually("its bridges are gone", || host.ip("link show type bridge").is_empty());
        host.kill_agent();
        host.add_agent_config(&Ovn.prepare_host(host));
        host.sh(&format!(
            "ovs-vsctl add-br br-overlay -- set bridge br-overlay datapath_type={} \
             -- set open . external_ids:ovn-bridge-mappings={PHYSNET}:br-ex,baryon-overlay:br-overlay",
            datapath()
        ));
        host.add_agent_config("[baryon]\nbackend = ovn\nrun_routers = false\n[ovs]\nplug_taps = true");
        host.start_agent();
        eventually("the server has it as a host of OVN", || {
            let agents = json!(
                self.api
                    .list(&format!("agents?host={}&alive=true", host.name()))
                    .iter()
                    .map(|it| &it.0)
                    .collect::<Vec<_>>()
            )
            .to_string();
            agents.contains("OVN tap agent") && agents.contains("baryon-overlay")
        });
    }

    /// Likewise.
    pub fn revert_host(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        for agent in self.api.list(&format!("agents?host={}&agent_type=OVN tap agent", host.name())) {
            self.api.update("agents", agent.id(), json!({"admin_state_up": false}));
        }
        host.reboot();
        host.add_agent_config(&Convertible.prepare_host(host));
        host.add_agent_config(
            "[baryon]\nbackend = linuxbridge\nrun_routers = true\n[ovs]\nplug_taps = false",
        );
        self.controller.sh(&format!("ovn-sbctl chassis-del {}", host.name()));
        host.start_agent();
        let query = format!("agents?host={}&agent_type=Linux bridge agent", host.name());
        eventually("the server has it as a Linux bridge host", || !self.api.list(&query).is_empty());
    }
}
