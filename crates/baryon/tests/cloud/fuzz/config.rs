//! INI files, and the URLs in them.

use std::fs;

use baryon_config::{AgentSettings, Database, ServerSettings, Sources};
use tempfile::NamedTempFile;

use super::fuzz;

#[test]
fn config_files() {
    let samples = [
        "[DEFAULT]\nbind_host = 0.0.0.0\nbind_port = 9696\nstate_path = \"/var/lib/$bind_port\"\nbase_mac = fa:16:3e:00:00:00
[database]\nconnection = sqlite:///${DEFAULT.state_path}/b.db\n[baryon]\nlease_time: 5\npath_prefix = /net\n",
        "# ML2\r\n[ml2]\r\nmechanism_drivers = linuxbridge,\r\n  l2population\r\ntenant_network_types = vxlan,vlan\r
[ml2_type_vlan]\r\nnetwork_vlan_ranges = a:1:9,b\r\n[ml2_type_vxlan]\r\nvni_ranges = 1:1000\r\n",
        "[linux_bridge]\nphysical_interface_mappings = a:eth1,b:eth2\n[vxlan]\nlocal_ip = 192.0.2.1
[quotas]\ndefault_quota = 7\nquota_port = $default_quota\n",
    ];
    let words = [
        "[",
        "]",
        "=",
        ":",
        ",",
        "$",
        "${",
        "}",
        "$$",
        "\\$",
        "$state_path",
        "$quota_port",
        "\n  ",
        "\r",
        "#",
        ".",
    ];
    let file = NamedTempFile::new().unwrap();
    let sources = Sources { files: vec![file.path().into()], dirs: Vec::new() };
    fuzz(200, &samples, &words, |text| {
        fs::write(&file, text).unwrap();
        drop(AgentSettings::load(&sources));
        ServerSettings::load(&sources).is_ok()
    });
}

#[test]
fn database_urls() {
    let samples = [
        "mysql+pymysql://neutron:p%40ss@db:3306/neutron?charset=utf8&ssl_ca=/ca.pem&ssl_verify_cert=true",
        "postgresql+psycopg2://u:p@[fd00::1]:5432/n?sslmode=require&options=-c%20search_path%3Dnet&host=/run",
        "sqlite:////var/lib/baryon.db?timeout=5",
    ];
    let words = ["@", ":", "/", "?", "&", "=", "[", "]", "://", "%00", "%ff", "-c", "port"];
    fuzz(20_000, &samples, &words, |text| text.parse::<Database>().is_ok());
}
