//! A real guest, which QEMU migrates between two hosts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::{
    CloudBuilder, Host, Migration, NovaEvents, Process, WAIT_TIMEOUT, eventually, output_of, require,
    wait_for,
};
use baryon_model::Uuid;
use serde_json::{Value, json};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts");

on_both_backends!(a_qemu_guest_keeps_its_tcp_stream);

/// The guest opens the stream, and its group lets nothing in.
fn a_qemu_guest_keeps_its_tcp_stream(builder: CloudBuilder) {
    require!("cpio", "modprobe");
    let kernel = output_of(Command::new(format!("{SCRIPTS}/with-full-kernel")).arg("--prepare"));
    let cloud =
        builder.hosts(3).server_config("[ovn]\nper_port_bridge = true\novs_create_tap = false").start();
    let (nova, api, [from, to]) = (NovaEvents::start(&cloud), &cloud.api, [&cloud.hosts[0], &cloud.hosts[1]]);
    let network = api.network("net");
    api.subnet(&network, "10.0.0.0/24");
    let peer = cloud.boot_with(2, &network, json!({"port_security_enabled": false}));
    let listener = peer.enter(|| TcpListener::bind("0.0.0.0:7")).unwrap();
    let port = json!({"security_groups": [api.group("closed").id()], "device_owner": "compute:nova", "device_id": Uuid::new_v4()});
    let port = api.port_with(&network, port);
    output_of(&mut cloud.vif(from, &format!("plug {} --bind --wait 60", port.id())));

    let (kernel, files) = (kernel.trim(), cloud.controller.directory());
    let script = cloud.controller.write("initrd.sh", include_str!("qemu_initrd.sh"));
    output_of(cloud.controller.command("bash").arg(script).arg(kernel).arg(&files));
    // Open vSwitch's userspace datapath does not finish offloaded checksums.
    let offload = if cloud.backend.name() == "ovn" { "off" } else { "on" };
    let machine = [
        ("-kernel", format!("{kernel}/vmlinuz")),
        ("-initrd", format!("{}/initrd", files.display())),
        (
            "-append",
            format!(
                "console=ttyS0 quiet mitigations=off cryptomgr.notests no_timer_check ipv6.disable=1 \
                             address={}/24 mtu={} peer={}",
                port.ip(),
                network["mtu"],
                peer.ip()
            ),
        ),
        ("-netdev", format!("tap,id=tap,ifname={},script=no,downscript=no", port.tap_name())),
        ("-device", format!("virtio-net-pci,netdev=tap,romfile=,mac={},csum={offload}", port.mac())),
    ];
    let mut source = Qemu::start(from, &machine, None);
    listener.set_nonblocking(true).unwrap();
    // Booting with no KVM can take longer than one wait on a busy machine.
    let start = Instant::now();
    let stream = loop {
        match listener.accept() {
            Ok((stream, _)) => break stream,
            Err(_) => {
                assert!(
                    start.elapsed() < WAIT_TIMEOUT * 3,
                    "the guest never called: {}",
                    source.process.log()
                )
            }
        }
        thread::sleep(Duration::from_millis(50));
    };

    let (migration, has_moved) =
        (Migration { cloud: &cloud, nova: &nova, port, from, to }, Arc::<AtomicBool>::default());
    let shared = has_moved.clone();
    let echoes = thread::spawn(move || echo_until(&stream, &shared));
    migration.prepare("--per-port-bridge");
    let address = format!("tcp:{}:49152", to.management_ip());
    let mut destination = Qemu::start(to, &machine, Some(&address));
    source.execute("migrate", json!({"uri": address}));
    wait_for("the guest runs at the destination", || {
        assert_ne!(source.execute("query-migrate", json!({}))["status"], "failed");
        (destination.execute("query-status", json!({}))["running"] == true).then_some(())
    });
    eventually("the agent has handed over", || to.agent_log().contains("has arrived"));
    migration.activate();
    drop(source);
    migration.finish();
    has_moved.store(true, Relaxed);
    println!("longest silence of the stream: {:?}", echoes.join().unwrap());
}

/// Sends numbered blocks and checks each echo, until a hundred after `has_moved`. Returns the longest wait.
fn echo_until(mut stream: &TcpStream, has_moved: &AtomicBool) -> Duration {
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let (mut longest, mut left) = (Duration::ZERO, 100);
    for number in (0..=u8::MAX).cycle() {
        let (block, mut echo, start) = ([number; 1000], [0; 1000], Instant::now());
        stream.write_all(&block).and_then(|()| stream.read_exact(&mut echo)).expect("the stream goes on");
        assert!(echo == block);
        longest = longest.max(start.elapsed());
        left -= usize::from(has_moved.load(Relaxed));
        if left == 0 {
            break;
        }
        thread::sleep(Duration::from_millis(5));
    }
    longest
}

struct Qemu {
    process: Process,
    monitor: BufReader<UnixStream>,
}

impl Qemu {
    fn start(host: &Host, machine: &[(&str, String)], incoming: Option<&str>) -> Self {
        let socket = host.directory().join("qmp");
        let monitor = format!("unix:{},server=on,wait=off", socket.display());
        let program = Path::new(SCRIPTS).join("qemu").display().to_string();
        let mut words = vec![&*program, "-qmp", &monitor];
        words.extend("-accel tcg -m 192 -nodefaults -no-user-config -display none -serial stdio".split(' '));
        words.extend(machine.iter().flat_map(|(option, value)| [option, value.as_str()]));
        words.extend(incoming.into_iter().flat_map(|address| ["-incoming", address]));
        let mut process = host.spawn("qemu", words);
        let monitor = wait_for("QEMU listens", || {
            assert!(process.exit_status().is_none(), "QEMU ended: {}", process.log());
            UnixStream::connect(host.path_from_outside(&socket)).ok()
        });
        let mut qemu = Self { process, monitor: BufReader::new(monitor) };
        qemu.execute("qmp_capabilities", json!({}));
        qemu
    }

    fn execute(&mut self, command: &str, arguments: Value) -> Value {
        writeln!(self.monitor.get_ref(), "{}", json!({"execute": command, "arguments": arguments})).unwrap();
        let mut messages =
            self.monitor.by_ref().lines().map_while(Result::ok).flat_map(|line| line.parse::<Value>());
        let answer = messages.find(|message| message.get("return").or(message.get("error")).is_some());
        let mut answer = answer.unwrap_or_else(|| panic!("QEMU ended: {}", self.process.log()));
        assert!(answer.get("error").is_none(), "{command}: {answer}");
        answer["return"].take()
    }
}
