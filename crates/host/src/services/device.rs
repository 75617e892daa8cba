//! Descriptors that carry whole frames or packets.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use baryon_model::Mac;
use libc::{BPF_ABS, BPF_B, BPF_H, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use socket2::{Domain, SockAddr, SockAddrStorage, SockFilter, SockRef, Socket, Type};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::{Instant, sleep, sleep_until};

use super::client::METADATA_IPV4;
use crate::{Context, Result};

/// Present until it drops.
pub struct Device(Option<AsyncFd<OwnedFd>>);

impl Device {
    /// Copies what a guest sends to the services from its tap, before the bridge and its firewall see it.
    pub fn listen_on(tap: u32, service_mac: Mac) -> Result<Self> {
        let open = || {
            // With no protocol it receives nothing until it is bound, and by then it has its filter.
            let socket = Socket::new(Domain::PACKET, Type::RAW.nonblocking(), None)?;
            socket.attach_filter(&filter(service_mac))?;
            let mut storage = SockAddrStorage::zeroed();
            // SAFETY: `sockaddr_ll` is a socket address, valid when zeroed, and the length given is its own.
            socket.bind(&unsafe {
                let address = storage.view_as::<libc::sockaddr_ll>();
                address.sll_family = libc::AF_PACKET as u16;
                address.sll_protocol = (libc::ETH_P_ALL as u16).to_be();
                address.sll_ifindex = tap as i32;
                SockAddr::new(storage, size_of::<libc::sockaddr_ll>() as u32)
            })?;
            Self::new(socket.into())
        };
        open().to(|| "listen on a guest's tap")
    }

    /// For a device from [`Self::listen_on`].
    pub fn set_service_mac(&self, service_mac: Mac) -> Result<()> {
        SockRef::from(self.descriptor()).attach_filter(&filter(service_mac)).to(|| "filter a guest's tap")
    }

    fn new(descriptor: OwnedFd) -> io::Result<Self> {
        // SAFETY: an `OwnedFd` keeps one open descriptor for as long as it lives.
        Ok(Self(Some(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?)))
    }

    fn descriptor(&self) -> &AsyncFd<OwnedFd> {
        self.0.as_ref().expect("present until it drops")
    }

    pub async fn receive(&self) -> Vec<u8> {
        let read = |descriptor: &OwnedFd| {
            // A guest that offloads segmentation sends up to 64 KiB at once.
            let mut buffer = [MaybeUninit::uninit(); 66_000];
            Ok(rustix::io::read(descriptor, &mut buffer)?.0.to_vec())
        };
        loop {
            match self.descriptor().async_io(Interest::READABLE, read).await {
                Ok(frame) => return frame,
                // The link went down or away. It comes back, or the agent drops this device.
                Err(_) => sleep(Duration::from_millis(20)).await,
            }
        }
    }

    /// Takes only so many frames in each tenth of a second. A flood fills this device's own queue, and the kernel
    /// drops the rest.
    pub async fn receive_all(&self, frames_in_a_round: usize, receive: impl Fn(&[u8])) {
        loop {
            let end_of_round = Instant::now() + Duration::from_millis(100);
            for _ in 0..frames_in_a_round {
                receive(&self.receive().await);
            }
            sleep_until(end_of_round).await;
        }
    }

    /// Like any link, it may lose the frame. The guest then asks again.
    pub fn send(&self, frame: &[u8]) {
        if let Err(error) = rustix::io::write(self.descriptor(), frame) {
            tracing::debug!("lost a frame of a guest's service: {error}");
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // Closing a packet socket waits for the kernel's readers, some milliseconds that no other guest should feel.
        if let (Some(descriptor), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn_blocking(move || drop(descriptor));
        }
    }
}

/// A tun or tap device in the calling thread's namespace.
pub struct Tun(File);

impl Tun {
    /// One that carries IP packets, and goes when it is closed.
    pub fn for_packets(name: &str) -> Result<Self> {
        Self::open(name, libc::IFF_TUN).to(|| format!("make the device {name} through /dev/net/tun"))
    }

    /// One that carries Ethernet frames. It may exist already, if it was told to [persist](Self::persist).
    pub fn for_frames(name: &str) -> Result<Self> {
        Self::open(name, libc::IFF_TAP).to(|| format!("make the device {name} through /dev/net/tun"))
    }

    /// Keeps the device when it is closed, so that it stays on its switch while the agent restarts.
    pub fn persist(&self) -> Result<()> {
        // SAFETY: this call takes a number.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::TUNSETPERSIST, 1) }).to(|| "keep a tap device")
    }

    fn open(name: &str, kind: i32) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open("/dev/net/tun")?;
        // SAFETY: `ifreq` is plain data, valid when zeroed.
        let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
        for (place, byte) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(name.bytes()) {
            *place = byte as libc::c_char;
        }
        request.ifr_ifru.ifru_flags = (kind | libc::IFF_NO_PI) as i16;
        // SAFETY: this call takes an `ifreq`, which outlives it.
        checked(unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, &mut request) })?;
        Ok(Self(file))
    }

    pub fn into_device(self) -> Result<Device> {
        Device::new(self.0.into()).to(|| "watch a tun device")
    }
}

fn checked(status: i32) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Keeps a guest's ordinary traffic in the kernel, at the price of a few comparisons for each frame.
fn filter(service_mac: Mac) -> Vec<SockFilter> {
    /// A field's width and offset, and the value that it must have.
    type Test = (u32, u32, u32);
    let kernel_says = |what: i32| (libc::SKF_AD_OFF + what) as u32;
    let ether_type = |kind: i32| (BPF_H, 12, kind as u32);
    let [a, b, rest @ ..] = service_mac.0;
    let (take, leave) = (u32::MAX, 0);
    let rules: [(&[Test], u32); 8] = [
        (&[(BPF_W, kernel_says(libc::SKF_AD_PKTTYPE), libc::PACKET_OUTGOING.into())], leave),
        (&[(BPF_W, kernel_says(libc::SKF_AD_VLAN_TAG_PRESENT), 1)], leave),
        (&[(BPF_W, 2, u32::from_be_bytes(rest)), (BPF_H, 0, u16::from_be_bytes([a, b]).into())], take),
        (&[ether_type(libc::ETH_P_ARP)], take),
        // By IPv4 destination, whichever gateway the guest sends it through.
        (&[ether_type(libc::ETH_P_IP), (BPF_W, 30, METADATA_IPV4.to_bits())], take),
        // UDP to the DHCP server's port, at any address.
        (&[ether_type(libc::ETH_P_IP), (BPF_B, 23, 17), (BPF_H, 36, 67)], take),
        // Multicast of link scope: solicitations and DHCPv6.
        (&[ether_type(libc::ETH_P_IPV6), (BPF_H, 38, 0xff02)], take),
        // The IPv6 metadata address ends in the IPv4 one.
        (&[ether_type(libc::ETH_P_IPV6), (BPF_W, 50, METADATA_IPV4.to_bits())], take),
    ];

    let instruction = |code: u32, skip: usize, operand| SockFilter::new(code as u16, 0, skip as u8, operand);
    let mut program = Vec::new();
    for (tests, verdict) in rules {
        for (done, &(width, offset, value)) in tests.iter().enumerate() {
            program.push(instruction(BPF_LD | BPF_ABS | width, 0, offset));
            // On a mismatch, skip the remaining tests and the verdict.
            program.push(instruction(BPF_JMP | BPF_JEQ, 2 * (tests.len() - done) - 1, value));
        }
        program.push(instruction(BPF_RET, 0, verdict));
    }
    program.push(instruction(BPF_RET, 0, leave));
    program
}
