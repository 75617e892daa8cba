//! Descriptors that carry whole frames or packets.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::Duration;

use baryon_host_kernel::{Context, Result, Tun, link_address};
use baryon_protocol::host::Network;
use socket2::{Domain, SockRef, Socket, Type};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::{Instant, sleep, sleep_until};

use crate::bpf_filter::filter;
use crate::client::service_macs;

/// Present until it drops.
pub struct Device(Option<AsyncFd<OwnedFd>>);

impl Device {
    /// Copies what a guest sends to the services from its tap, before the bridge and its firewall see it.
    pub fn listen_on(tap: u32, network: &Network) -> Result<Self> {
        let open = || {
            // With no protocol it receives nothing until it is bound, and by then it has its filter.
            let socket = Socket::new(Domain::PACKET, Type::RAW.nonblocking(), None)?;
            socket.attach_filter(&filter(service_macs(network)))?;
            socket.bind(&link_address(tap, libc::ETH_P_ALL as u16))?;
            Self::new(socket.into())
        };
        open().to(|| "listen on a guest's tap")
    }

    pub fn of(tun: Tun) -> Result<Self> {
        Self::new(tun.into()).to(|| "watch a tun device")
    }

    /// For a device from [`Self::listen_on`].
    pub fn follow(&self, network: &Network) -> Result<()> {
        SockRef::from(self.descriptor())
            .attach_filter(&filter(service_macs(network)))
            .to(|| "filter a guest's tap")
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
    pub async fn receive_all(&self, max_frames_per_round: usize, receive: impl Fn(&[u8])) {
        loop {
            let end_of_round = Instant::now() + Duration::from_millis(100);
            for _ in 0..max_frames_per_round {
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
