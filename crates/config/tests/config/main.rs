//! Operators' files, as they write them.

mod beside_oslo;

use std::fs;
use std::path::Path;

use baryon_config::{
    AgentSettings, AuthStrategy, Database, Program, ServerSettings, Sources, Verdict, check, reference,
};
use baryon_model::NetworkType;
use tempfile::TempDir;

/// Writes each text as `0.conf`, `1.conf` and so on.
fn files(texts: &[&str]) -> (TempDir, Sources) {
    let dir = tempfile::tempdir().unwrap();
    let write = |(n, text)| {
        let path = dir.path().join(format!("{n}.conf"));
        fs::write(&path, text).unwrap();
        path
    };
    let files = texts.iter().enumerate().map(write).collect();
    (dir, Sources { files, dirs: Vec::new() })
}

fn server(text: &str) -> Result<(ServerSettings, Vec<String>), String> {
    let (dir, sources) = files(&[text]);
    let short = |message: String| message.replace(&format!("{}/", dir.path().display()), "");
    let (settings, warnings) = ServerSettings::load(&sources).map_err(|error| short(error.to_string()))?;
    Ok((settings, warnings.iter().map(|warning| short(warning.to_string())).collect()))
}

const KEYSTONE: &str = "[keystone_authtoken]\nauth_url = http://keystone\nusername = neutron\nproject_name = service\npassword = ";

#[test]
fn with_no_file_the_server_is_private_and_asks_for_a_password() {
    let settings = ServerSettings::default();
    assert_eq!(settings.http.bind_host, "127.0.0.1");
    assert_eq!(settings.auth.auth_strategy, AuthStrategy::HttpBasic);
    assert_eq!(settings.storage.connection, Database::Sqlite(settings.storage.state_path.join("baryon.db")));
    assert!(!settings.notifies_nova());
}

#[test]
fn a_keystone_section_turns_keystone_on() {
    let (settings, _) = server(&format!("{KEYSTONE}hunter2")).unwrap();
    assert_eq!(settings.auth.auth_strategy, AuthStrategy::Keystone);
    assert!(!format!("{settings:?}").contains("hunter2"));
}

#[test]
fn crlf_and_a_bom_change_nothing() {
    let text = "[DEFAULT]\nbind_port = 1\n[ml2]\nmechanism_drivers = ovn,\n  linuxbridge\nodd = 1\n";
    assert_eq!(server(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), server(text).unwrap());
}

#[test]
fn a_directory_is_read_after_the_files_in_order_of_name() {
    let (dir, mut sources) = files(&["[DEFAULT]\nbind_port = 1\ndns_domain = a", "[DEFAULT]\nbind_port = 2"]);
    fs::write(dir.path().join("2.conf.orig"), "[DEFAULT]\nbind_port = 3").unwrap();
    let (_other, first) = files(&["[DEFAULT]\ndns_domain = b"]);
    sources = Sources { files: first.files, dirs: vec![sources.files[0].parent().unwrap().into()] };
    let (settings, _) = ServerSettings::load(&sources).unwrap();
    assert_eq!((settings.http.bind_port, settings.networking.dns_domain.as_str()), (2, "a"));
}

#[test]
fn the_policy_file_is_found_beside_the_config() {
    let (dir, sources) = files(&[""]);
    assert_eq!(ServerSettings::load(&sources).unwrap().0.auth.policy_file, None);
    fs::write(dir.path().join("policy.yaml"), "").unwrap();
    assert_eq!(
        ServerSettings::load(&sources).unwrap().0.auth.policy_file,
        Some(dir.path().join("policy.yaml"))
    );
}

#[test]
fn what_oslo_config_takes_of_logins_times_and_network_types_is_read() {
    let (_dir, sources) = files(&["[keystone_authtoken]\nauth_section = Shared\n\
        [nova]\nauth_section = shared\ntimeout = 30.5\nregion_name = here\n\
        [shared]\nauth_url = http://keystone.test\nusername = neutron\npassword = x\ntenant_name = service\n\
        [ml2]\ntype_drivers = local,flat,vlan"]);
    let (settings, warnings) = ServerSettings::load(&sources).unwrap();
    let nova = &settings.nova_login;
    assert!(settings.notifies_nova() && warnings.is_empty(), "{warnings:?}");
    assert_eq!([nova.project_name.as_deref(), nova.region_name.as_deref()], [Some("service"), Some("here")]);
    assert_eq!((nova.timeout.as_millis(), settings.auth.auth_strategy.as_str()), (30_500, "keystone"));
    assert_eq!(settings.ml2.project_network_types, [baryon_model::NetworkType::Local]);

    let (_dir, sources) = files(&["[nova]\nauth_section = mistyped"]);
    assert!(ServerSettings::load(&sources).unwrap_err().to_string().starts_with("[mistyped] auth_url"));
}

#[test]
fn what_is_not_obeyed_gets_one_warning_without_its_value() {
    let text = "[DEFAULT]\ntransport_url = rabbit://a:hunter2@mq\nlog_dir = x\nhost = of-the-agent\nbind_prot = 1\n\
        [ml2]\ntype_drivers = vxlan,gre\n[default]\nbind_port = 1";
    let (settings, warnings) = server(text).unwrap();
    assert_eq!(settings.ml2.type_drivers, [NetworkType::Vxlan]);
    assert_eq!(
        warnings,
        [
            "0.conf:7: type_drivers: gre is not supported, and is left out",
            "0.conf:3: [DEFAULT] log_dir is unsupported: the log goes to standard error",
            "0.conf:5: [DEFAULT] bind_prot is unknown: is it [DEFAULT] bind_port?",
            "0.conf:9: [default] bind_port is unknown: is it [DEFAULT] bind_port?",
        ]
    );
}

#[test]
fn a_comment_after_a_value_is_pointed_out() {
    for value in ["ovn  # ours", "ovn\t; ours", "ovn,\n  # linuxbridge"] {
        let (_, warnings) = server(&format!("[ml2]\nmechanism_drivers = {value}")).unwrap();
        assert!(
            warnings[0].starts_with("0.conf:2: mechanism_drivers: what looks like a comment"),
            "{warnings:?}"
        );
    }
}

#[test]
fn an_empty_line_of_policy_dirs_drops_no_directory() {
    let (dir, sources) = files(&["[oslo_policy]\npolicy_dirs = own.d\npolicy_dirs ="]);
    fs::create_dir(dir.path().join("own.d")).unwrap();
    assert_eq!(ServerSettings::load(&sources).unwrap().0.auth.policy_dirs[0].0, dir.path().join("own.d"));
}

#[test]
fn settings_from_elsewhere_than_files_are_not_lost_in_silence() {
    let (_, warnings) = server("[DEFAULT]\nconfig_source = vault").unwrap();
    assert!(warnings[0].contains("config_source is unsupported"), "{warnings:?}");
}

#[test]
fn a_mistake_names_its_file_line_and_key_and_no_password() {
    for (text, expected) in [
        ("bind_port = 1", "0.conf:1: this key is in no section"),
        ("[DEFAULT", "0.conf:1: write a section as"),
        ("[DEFAULT]\nhunter2", "0.conf:2: write this line as key = value"),
        ("[DEFAULT]\n\n  bind_port = 1", "0.conf:3: an indented line"),
        (
            "[DEFAULT]\nbind_port = 65536",
            "0.conf:2: bind_port: \"65536\" is not a whole number from 0 to 65535",
        ),
        ("[DEFAULT]\nbind_port = 1\n  password = hunter2", "0.conf:2: bind_port: the indented line"),
        (
            "[service_providers]\nservice_provider = a:b\n  password = hunter2",
            "0.conf:2: service_provider: the indented line",
        ),
        ("[DEFAULT]\nuse_ssl = maybe", "0.conf:2: use_ssl: \"maybe\" is not a boolean"),
        ("[DEFAULT]\nuse_ssl = true", "0.conf:2: use_ssl: needs a certificate"),
        ("[DEFAULT]\ndns_domain = $dns_domain", "0.conf:2: dns_domain: its $name refers back"),
        ("[DEFAULT]\nauth_strategy = keystone", "[keystone_authtoken] auth_url: must be set"),
        (&format!("{KEYSTONE}a$hunter2"), "0.conf:5: password: the word after $ is not a key: write $$"),
        (
            "[database]\nconnection = mysql+pymysql://a:hunter2@db:x/n",
            "0.conf:2: connection: the port is not a number",
        ),
        ("[database]\nconnection = sqlite://", "0.conf:2: connection: a database in memory"),
        (
            "[ml2]\ntenant_network_types = vlan\ntype_drivers = flat",
            "0.conf:2: tenant_network_types: vlan is not in",
        ),
        (
            "[ml2_type_vlan]\nnetwork_vlan_ranges = a:200:100",
            "0.conf:2: network_vlan_ranges: \"200:100\" ends before",
        ),
        (
            "[ml2_type_vlan]\nnetwork_vlan_ranges = a:1:4095",
            "0.conf:2: network_vlan_ranges: 4095 is not a VLAN tag",
        ),
        (
            "[service_providers]\nservice_provider = a\nservice_provider = a:b:c",
            "0.conf:2: service_provider: \"a\"",
        ),
    ] {
        let error = server(text).unwrap_err();
        assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_old_agents_file_is_understood() {
    let text = "[linux_bridge]\nphysical_interface_mappings = provider:eth1, b : eth2\n[VXLAN]\nlocal_ip = 192.0.2.1";
    let (settings, warnings) = AgentSettings::load(&files(&[text]).1).unwrap();
    assert_eq!(settings.linux_bridge.physical_interface_mappings["b"], "eth2");
    assert_eq!((settings.agent.election_ip, warnings), (Some([192, 0, 2, 1].into()), vec![]));
}

#[test]
fn each_extension_driver_that_baryon_lacks_is_named() {
    let text =
        "[ml2]\nextension_drivers = port_security, data_plane_status,\n  qos,dns_domain_ports,port_hints";
    let expected = "no data_plane_status, no port_hints;";
    let findings = check(&files(&[text]).1, &[Program::Serve]).unwrap();
    assert!(
        findings[0].verdict == Verdict::Unsupported && findings[0].reason.starts_with(expected),
        "{findings:?}"
    );
    assert!(server(text).unwrap().1[0].contains(expected));
}

#[test]
fn nova_is_told_with_the_login_that_checks_tokens() {
    let (settings, warnings) =
        server(&format!("{KEYSTONE}hunter2\n[nova]\nauth_section = keystone_authtoken\ntimeout = 30.0"))
            .unwrap();
    assert!(settings.notifies_nova() && warnings.is_empty(), "{warnings:?}");
    assert_eq!(settings.nova_login.password, Some("hunter2".into()));
}

#[test]
fn the_manual_lists_exactly_the_declared_keys() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/configuration.md");
    let page = fs::read_to_string(&path).unwrap();
    let expected = page.split("## Keys of").next().unwrap().to_owned() + &reference();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(
        page == expected,
        "docs/configuration.md is stale: run UPDATE_DOCS=1 cargo test -p baryon-config"
    );
}
