//! The OVN back end.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use baryon_model::Text;

use crate::key::keys;

keys! {
    Ovn {
        /// The northbound database: a list of `unix:PATH`, `tcp:HOST:PORT` or `ssl:HOST:PORT`.
        ovn_nb_connection: Vec<Text> = "tcp:127.0.0.1:6641";
        /// The client's key for `ssl:`, as PEM.
        ovn_nb_private_key: Option<PathBuf> = "";
        /// The client's certificate for `ssl:`, as PEM.
        ovn_nb_certificate: Option<PathBuf> = "";
        /// The authority that signed the database's certificate, as PEM.
        ovn_nb_ca_cert: Option<PathBuf> = "";
        /// The southbound database, in the same form.
        ovn_sb_connection: Vec<Text> = "tcp:127.0.0.1:6642";
        /// As for the northbound database.
        ovn_sb_private_key: Option<PathBuf> = "";
        /// As for the northbound database.
        ovn_sb_certificate: Option<PathBuf> = "";
        /// As for the northbound database.
        ovn_sb_ca_cert: Option<PathBuf> = "";
        /// Milliseconds of silence after which a database is probed. After as many again it is given up. 0 means never.
        ovsdb_probe_interval: u32 = "60000";
        /// A floating IP's traffic leaves from the guest's own host.
        enable_distributed_floating_ip: bool = "false";
        /// With SNAT on, drop what a neighbour on the external network routes to a router's private subnets. If empty,
        /// it is true unless the cloud was imported from Neutron's OVN driver, which lets that in.
        snat_keeps_outsiders_out: Option<bool> = "";
        /// Give each network a metadata port, which `baryon agent` serves.
        ovn_metadata_enabled: bool = "false";
        /// Name servers for subnets that list none.
        dns_servers: Vec<IpAddr> = "";
        /// Seconds that a DHCP lease lasts.
        dhcp_default_lease_time: Duration = "43200";
        /// Seconds for which a flat or VLAN network keeps a MAC that it has learnt. 0 is for ever. It takes OVN 23.09.
        fdb_age_threshold: Duration = "300";
        /// Answer ARP for ports that are down too. If empty, it is false unless `NB_Global` already says otherwise.
        ignore_lsp_down: Option<bool> = "", section("ovn_nb_global");
        /// The directory of vhost-user sockets on DPDK hosts.
        vhost_sock_dir: PathBuf = "/var/run/openvswitch";
        /// Ask the plugging side to make the tap before the guest starts.
        ovs_create_tap: bool = "true";
        /// Hosts plug each port through a bridge of its own.
        per_port_bridge: bool = "false";
    }
}
