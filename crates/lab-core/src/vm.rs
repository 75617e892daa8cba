//! A guest that can move between hosts, and a fake of its hypervisor.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use baryon_host_kernel::Tun;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::{Machine, Resource};

/// When QEMU announces a guest that it has resumed, in milliseconds.
const ANNOUNCEMENTS: [u64; 5] = [0, 50, 200, 450, 800];

/// A machine with a real network stack, whose frames a thread carries to and from one host's tap.
pub struct Vm {
    pub port: Resource,
    pub machine: Machine,
    nic: File,
    relay: Option<Relay>,
}

/// Ends when its end of the socket pair closes.
struct Relay {
    stop: UnixStream,
    thread: JoinHandle<File>,
}

impl Machine {
    /// Opens a tap as a hypervisor does. One that did not exist goes when it is closed.
    pub fn open_tap(&self, name: &str) -> File {
        let tap = self.enter(|| Tun::for_frames(name));
        OwnedFd::from(tap.unwrap_or_else(|error| panic!("on {}: {error}", self.name()))).into()
    }
}

impl Vm {
    /// Starts it on a host that has the port's tap, with the port's IPv4 address.
    pub fn start(name: &str, host: &Machine, port: Resource, prefix_length: u8, mtu: u64) -> Self {
        let machine = host.sibling(name);
        machine.sysctl("ipv6/conf/default/disable_ipv6", "1");
        let nic = machine.open_tap("eth0");
        let (mac, ip) = (port.mac(), port.ip());
        machine.ip(&format!(
            "link set eth0 address {mac} mtu {mtu} up\naddress add {ip}/{prefix_length} dev eth0"
        ));
        let tap = host.open_tap(&port.tap_name());
        let mut vm = Self { port, machine, nic, relay: None };
        vm.resume(tap);
        vm
    }

    /// Stops carrying frames. Returns the tap, which a hypervisor keeps open until the guest runs elsewhere.
    pub fn pause(&mut self) -> File {
        let Relay { stop, thread } = self.relay.take().expect("a running guest");
        drop(stop);
        thread.join().expect("the relay")
    }

    /// Carries frames through this tap from now on, and announces the guest there.
    pub fn resume(&mut self, tap: File) {
        let (nic, rarp) = (self.nic.try_clone().expect("a second handle"), self.rarp());
        let (stop, stopped) = UnixStream::pair().expect("a socket pair");
        self.relay = Some(Relay { stop, thread: thread::spawn(move || relay(&nic, tap, &rarp, &stopped)) });
    }

    fn rarp(&self) -> Vec<u8> {
        let mac = hex::decode(self.port.mac().replace(':', "")).expect("a MAC");
        let header = [0x80, 0x35, 0, 1, 8, 0, 6, 4, 0, 3];
        [&[0xff; 6][..], &mac, &header, &mac, &[0; 4], &mac, &[0; 22]].concat()
    }
}

fn relay(nic: &File, tap: File, rarp: &[u8], stopped: &UnixStream) -> File {
    let start = Instant::now();
    let mut announcements = ANNOUNCEMENTS.map(Duration::from_millis).into_iter().peekable();
    let mut frame = vec![0; 1 << 16];
    loop {
        if announcements.next_if(|&due| due <= start.elapsed()).is_some() {
            let _ = (&tap).write(rarp);
        }
        let timeout =
            announcements.peek().and_then(|due| Timespec::try_from(due.saturating_sub(start.elapsed())).ok());
        let mut sources =
            [stopped.as_fd(), nic.as_fd(), tap.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let _ = poll(&mut sources, timeout.as_ref());
        // A tap that was deleted reports an error for ever.
        if !sources[0].revents().is_empty() || sources[2].revents().contains(PollFlags::ERR) {
            return tap;
        }
        for (mut from, mut to) in [(nic, &tap), (&tap, nic)] {
            if let Ok(length) = from.read(&mut frame) {
                let _ = to.write(&frame[..length]);
            }
        }
    }
}
