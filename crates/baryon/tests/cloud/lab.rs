//! The lab's own promises, on which every other test leans.

use std::path::Path;

use baryon_lab::{Machine, eventually, require_lab};

use crate::wire::Wire;

#[test]
fn cabled_machines_talk_and_share_nothing_else() {
    require_lab!();
    let a = Machine::new("a");
    let b = a.sibling("b");
    a.cable("eth0", &b, "eth0");
    a.ip("address add 10.0.0.1/24 dev eth0");
    b.ip("address add 10.0.0.2/24 dev eth0");

    let _services = (b.serve_tcp(80), b.serve_udp(53));
    let wire = Wire::on(&b, "eth0");
    a.await_ping("10.0.0.2");
    assert_eq!(a.await_tcp("10.0.0.2", 80).to_string(), "10.0.0.1");
    assert_eq!(a.await_udp("10.0.0.2", 53).to_string(), "10.0.0.1");
    assert_eq!(a.tcp("10.0.0.2", 81), None);
    wire.expect("ARP", |frame| frame[12..14] == [8, 6]);

    a.sh("ip netns add private; echo shared >/run/lab/note");
    assert_eq!(b.sh("ip netns list; cat /run/lab/note; uname -n"), "shared\nb\n");
}

#[test]
fn a_machine_takes_its_processes_with_it() {
    require_lab!();
    let machine = Machine::new("doomed");
    let mut sleeper = machine.spawn("sleeper", ["sh", "-c", "echo up; exec sleep 1000"]);
    eventually("it runs", || sleeper.log() == "up\n");
    let holder = format!("/proc/{}", machine.pid());
    drop(machine);
    eventually("it has ended", || sleeper.exit_status().is_some());
    assert!(!Path::new(&holder).exists());
}
