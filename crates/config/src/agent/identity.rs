//! Who the agent is, and how it reaches the server.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use baryon_model::{Host, words};
use url::Url;

use crate::key::keys;
use crate::reader::Reader;
use crate::value::parsed;
use crate::{Result, Secret, machine};

words!(Backend { LinuxBridge = "linuxbridge", Ovn = "ovn", Routed = "routed" });
parsed!(Backend);

keys! {
    Agent {
        /// This host's name, as Nova spells it.
        host: Host = "the host name", section("DEFAULT"), computed(machine::host_name);
        /// The directory in which the agent keeps its last plan.
        state_path: PathBuf = "`/var/lib/baryon-agent` for root, else `$XDG_STATE_HOME/baryon-agent`", section("DEFAULT"),
            computed(machine::agent_state_path);
        /// An agent that starts while no server answers follows its last plan, unless that is older in seconds. With 0 it keeps none.
        saved_plan_max_age: Duration = "86400";
        /// The servers' URLs, tried in turn.
        server_url: Vec<Url> = "http://127.0.0.1:9696";
        /// This host's credential, from `baryon credential`.
        token: Option<Secret> = "";
        /// Or a file that holds it.
        token_file: Option<PathBuf> = "";
        /// Certificate authorities to trust for the server, as PEM.
        ca_file: Option<PathBuf> = "";
        /// What wires this host's ports: `linuxbridge`, `ovn` or `routed`.
        backend: Backend = "linuxbridge";
        /// Whether routers may be placed on this host.
        run_routers: bool = "true";
        /// Take this host over from Neutron's agents, and remove their rules, DHCP servers and metadata proxies.
        take_over: bool = "false";
        /// The address at which a router's other hosts reach this one, to elect the active one.
        election_ip: Option<IpAddr> = "${vxlan.local_ip}";
        /// After this many milliseconds of silence, a router's other hosts take this one for dead.
        ha_dead_interval_ms: u32 = "400";
        /// Ask each external network's gateway by ARP, to notice a link that is lost and still has its carrier.
        ha_probe_gateways: bool = "true";
        /// The address at which a migration's destination reaches this host, in place of the one that faces the server.
        handover_ip: Option<IpAddr> = "";
        /// The TCP port for that. With 0, a guest that migrates to or from here loses the frames of its pause.
        handover_port: u16 = "9698";
        /// Where the agent's [metrics](monitoring.md) are served, without a login, such as `127.0.0.1:9694`.
        metrics_listen: Option<SocketAddr> = "", section("metrics"), named("agent_listen");
    }
}

impl Agent {
    pub(super) fn check(&self, reader: &Reader) -> Result<()> {
        let problem = "is empty: write the name that Nova has for this host";
        reader.refuse_if(self.host.is_empty(), "DEFAULT", "host", problem)?;
        let refuse_if = |is_bad, key, problem| reader.refuse_if(is_bad, "baryon", key, problem);
        refuse_if(self.server_url.is_empty(), "server_url", "is empty: write the URL of baryon serve")?;
        let has_password = self.server_url.iter().any(|url| url.password().is_some());
        refuse_if(has_password, "server_url", "has a password in it: set token instead")?;
        let needs_election = self.take_over && self.run_routers && self.backend == Backend::LinuxBridge;
        let problem = "is not set, and Neutron's routers have standbys: write an address of this host";
        refuse_if(needs_election && self.election_ip.is_none(), "election_ip", problem)?;
        let is_unusable = !(200..=60_000).contains(&self.ha_dead_interval_ms);
        refuse_if(is_unusable, "ha_dead_interval_ms", "is out of range: write from 200 to 60000")?;
        let has_both = self.token.is_some() && self.token_file.is_some();
        refuse_if(has_both, "token_file", "token is set too: keep one of them")
    }
}
