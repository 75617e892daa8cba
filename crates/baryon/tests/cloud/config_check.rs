//! `baryon config check`, on files as operators have them.

use std::fs;
use std::process::Command;

use baryon_lab::{output_of, rig};
use serde_json::Value;

use crate::BARYON;

/// The exit code, and all that was printed about the texts as `0.conf`, `1.conf` and so on.
fn check(texts: &[&str], options: &[&str]) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    let mut command = Command::new(BARYON);
    command.args(["config", "check"]).args(options).current_dir(&directory);
    for (number, text) in texts.iter().enumerate() {
        fs::write(directory.path().join(format!("{number}.conf")), text).unwrap();
        command.args(["--config-file", &format!("{number}.conf")]);
    }
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn each_line_gets_its_verdict() {
    let neutron = "[DEFAULT]\nbind_port = 1\ndebug = true\ntransport_url = rabbit://mq\nmy_ip = 192.0.2.1\n\
        service_plugins = router, vpnaas\nrouter_distributed = False\nbind_prot = 1\nmechanism_drivers = ovn\nzzz = 1\n";
    let ml2 = "[DEFAULT]\nbind_port = 2\n[ml2]\nmechanism_drivers = linuxbridge,l2population\n\
        [vxlan]\nlocal_ip = $my_ip\n[securitygroup]\nenable_security_group = no\n";
    let expected = "\
0.conf
    2  overridden   [DEFAULT] bind_port: another line sets this key
    3  used         [DEFAULT] debug: by serve and agent
    4  not needed   [DEFAULT] transport_url: Baryon uses no message queue
    5  used         [DEFAULT] my_ip: by agent
    6  unsupported  [DEFAULT] service_plugins: no vpnaas; Baryon loads no plug-ins: routers, flavors, QoS, segments, their ranges, trunks and port forwarding are always there
    7  not needed   [DEFAULT] router_distributed: with this value it asks for nothing more
    8  unknown      [DEFAULT] bind_prot: is it [DEFAULT] bind_port?
    9  unknown      [DEFAULT] mechanism_drivers: is it [ml2] mechanism_drivers?
   10  unknown      [DEFAULT] zzz
1.conf
    2  used         [DEFAULT] bind_port: by serve
    4  used         [ml2] mechanism_drivers: by serve; l2population is not supported, and is left out
    6  used         [vxlan] local_ip: by agent
    8  unsupported  [securitygroup] enable_security_group: groups are always enforced: turn port security off on a port or a network
5 used, 1 overridden, 2 not needed, 2 unsupported, 3 unknown
";
    assert_eq!(check(&[neutron, ml2], &[]), (3, expected.into()));
}

#[test]
fn the_exit_code_tells_the_worst_finding() {
    for (text, options, code, expected) in [
        ("", &[][..], 0, "the files set no key"),
        ("[DEFAULT]\napi_workers = 4\nbind_port = 1", &[], 0, "1 used, 1 not needed"),
        ("[ml2]\nmechanism_drivers = openvswitch", &[], 3, "openvswitch is not built in"),
        ("[DEFAULT]\ncore_plugin = ml2  # ours", &[], 3, "what looks like a comment"),
        ("[placement]\nauth_type =", &[], 0, "1 used"),
        ("[metadata]\nmetadata_proxy_shared_secret = x", &[], 3, "move it to [DEFAULT]"),
        ("[DEFAULT]\nbind_port = x\nuse_ssl = maybe\n[vxlan]\nlocal_ip = y", &[], 1, "3 invalid"),
        ("[DEFAULT]\nauth_strategy = keystone", &[], 1, "[keystone_authtoken] auth_url: must be set"),
        ("[DEFAULT]\nauth_strategy = keystone", &["--for", "agent"], 0, "only the other command reads it"),
        ("[DEFAULT", &[], 1, "0.conf:1: write a section as"),
        ("", &["--config-file", "absent.conf"], 1, "cannot read absent.conf"),
        ("", &["--for", "nova"], 2, "serve, agent"),
    ] {
        let (actual, printed) = check(&[text], options);
        assert!(actual == code && printed.contains(expected), "{text}: {actual} {printed}");
    }
}

#[test]
fn no_secret_is_printed() {
    let text = "[DEFAULT]\ntransport_url = rabbit://a:hunter2@mq\nha_vrrp_auth_password = hunter2\n\
        service_plugins = router,\n  password = hunter2\nmetadata_proxy_shared_secret = a$hunter2\n\
        [database]\nconnection = mysql://a:hunter2@db:x/n\n[designate]\nurl = http://a:hunter2@dns\n\
        [nova]\npassword = hunter2\npasword = hunter2\npassword hunter2==\nauth_url = a:hunter2@keystone\n\
        [baryon]\ntoken = hunter2\nserver_url = http://a:hunter2@server\n[metadata]\nmetadata_proxy_shared_secret = hunter2";
    for options in [&[][..], &["--json"]] {
        let (code, printed) = check(&[text], options);
        assert!(code == 1 && printed.contains("pasword") && !printed.contains("hunter2"), "{printed}");
    }
}

#[test]
fn every_key_of_the_real_neutron_is_known_and_none_of_its_defaults_is_refused() {
    let Some(python) = rig::python("neutron") else { return };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cloud/neutron_defaults.py");
    let (_, printed) = check(&[&output_of(Command::new(python).arg(script))], &["--json", "--for", "agent"]);
    let report: Value = serde_json::from_str(&printed).unwrap();
    let keys = report["keys"].as_array().unwrap();
    let trouble = keys.iter().filter(|key| key["verdict"] != "used" && key["verdict"] != "not needed");
    assert_eq!(Vec::from_iter(trouble.map(Value::to_string)), [""; 0]);
    assert!(keys.len() > 600);
}
