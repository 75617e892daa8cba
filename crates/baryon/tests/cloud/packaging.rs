//! What the package relies on: its sample configs, its units' privileges, and the pages that it generates.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use baryon_config::{AgentSettings, ServerSettings, Sources};
use baryon_lab::{Cloud, Machine, WAIT_TIMEOUT, output_of, require_lab};
use rustix::thread::CapabilitySet;

use crate::BARYON;

const SERVER_CONF: &str = include_str!("../../../../packaging/server.conf");
const AGENT_CONF: &str = include_str!("../../../../packaging/agent.conf");

fn capabilities_of(pid: u32) -> CapabilitySet {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let bits = status.lines().find_map(|line| line.strip_prefix("CapPrm:\t")).unwrap();
    CapabilitySet::from_bits_retain(u64::from_str_radix(bits, 16).unwrap())
}

#[test]
fn the_sample_configs_load_with_their_examples_and_without() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sources = Sources { files: vec![file.path().into()], dirs: vec![] };
    let with_examples = |sample: &str| sample.replace("\n#", "\n").replace("\n ", "\n# ");
    for text in [SERVER_CONF.into(), with_examples(SERVER_CONF)] {
        fs::write(&file, text).unwrap();
        assert_eq!(ServerSettings::load(&sources).unwrap().1.len(), 0, "warnings");
    }
    for text in [AGENT_CONF.into(), with_examples(AGENT_CONF)] {
        fs::write(&file, text).unwrap();
        assert_eq!(AgentSettings::load(&sources).unwrap().1.len(), 0, "warnings");
    }
}

#[test]
fn the_server_needs_no_capability_and_tells_systemd_once_it_listens() {
    require_lab!();
    let machine = Machine::new("controller");
    let systemd = UnixDatagram::bind(machine.path_from_outside("/run/notify")).unwrap();
    systemd.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let config = machine.write("server.conf", SERVER_CONF.replace("/var/lib/baryon", "/run/baryon"));
    let unit = "env NOTIFY_SOCKET=/run/notify setpriv --inh-caps=-all --bounding-set=-all";
    let command = [BARYON, "serve", "--config-file", config.to_str().unwrap()];
    let server = machine.spawn("server", unit.split(' ').chain(command));

    let mut message = [0; 7];
    systemd.recv(&mut message).unwrap_or_else(|error| panic!("{error}: {}", server.log()));
    assert_eq!(&message, b"READY=1");
    assert!(machine.sh("busybox wget -qO- http://127.0.0.1:9696").contains("v2.0"));
    assert_eq!(capabilities_of(server.pid()), CapabilitySet::empty());
}

/// The other tests show what such an agent can do.
#[test]
fn a_labs_agent_has_the_six_capabilities_of_its_unit() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let network = CapabilitySet::NET_ADMIN | CapabilitySet::NET_RAW | CapabilitySet::NET_BIND_SERVICE;
    let pid = cloud.hosts[0].agent().as_ref().unwrap().pid();
    assert_eq!(
        capabilities_of(pid),
        network | CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_NICE | CapabilitySet::KILL
    );
}

#[test]
fn man_pages_and_completions_cover_the_public_commands_alone() {
    let directory = tempfile::tempdir().unwrap();
    output_of(Command::new(BARYON).arg("manual").arg(directory.path()));
    let page = |name| fs::read_to_string(directory.path().join(name));
    assert!(page("baryon-vif-plug.1").unwrap().contains("First bind the port"));
    assert!(page("baryon-elector.1").is_err());

    let script = output_of(Command::new(BARYON).args(["completions", "bash"]));
    let offers = |word: &str| {
        let tab = format!("COMP_WORDS=(baryon {word}) COMP_CWORD=1; _baryon baryon {word} baryon || true");
        let file = directory.path().join("tab");
        fs::write(&file, format!("{script}\n{tab}\necho ${{COMPREPLY[*]}}")).unwrap();
        output_of(Command::new("bash").arg(file))
    };
    assert_eq!(offers("cred"), "credential\n");
    assert_eq!(offers("elect"), "\n");
}
