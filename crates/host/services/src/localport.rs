//! Metadata on OVN networks, where the service port is a `localport`: OVN gives it the frames of this host's guests
//! alone.
//!
//! All guests of a network arrive on one device, and port security makes sure that a frame's MAC is its sender's.
//! Without it a guest can forge the question, but OVN still delivers the answer to the MAC's real owner.

use std::collections::BTreeMap;
use std::sync::Arc;

use baryon_config::Ovs;
use baryon_host_kernel::{Kernel, Result, Setting, Tun, sysctl};
use baryon_host_ovs::{IntegrationBridge, Plugged};
use baryon_model::{NetworkId, PortId, device_name};

use crate::guest_socket::Shared;
use crate::shared_device::{Guests, SharedDevice};

pub struct Localports {
    bridge: IntegrationBridge,
    open: BTreeMap<NetworkId, Localport>,
    /// Whether the bridge is known to hold just the devices of `open`.
    in_sync: bool,
}

struct Localport {
    port: PortId,
    /// Of the device.
    index: u32,
    device: SharedDevice,
}

impl Localports {
    pub fn new(settings: &Ovs) -> Result<Self> {
        let bridge =
            IntegrationBridge::new(&settings.ovsdb_connection, &settings.integration_bridge, "metadata")?;
        Ok(Self { bridge, open: BTreeMap::new(), in_sync: false })
    }

    pub fn converge(&mut self, shared: &Arc<Shared>, guests: &Guests) -> Result<()> {
        let mut wanted = BTreeMap::<(NetworkId, PortId), Vec<_>>::new();
        for &(port, services) in guests {
            if let Some(service) = &services.network.service_port {
                wanted.entry((port.network, service.id)).or_default().push((port, services));
            }
        }
        let count = self.open.len();
        self.open.retain(|&network, localport| wanted.contains_key(&(network, localport.port)));
        self.in_sync &= self.open.len() == count;

        let is_wanted = |device: &str| wanted.keys().any(|(_, port)| name(*port) == device);
        let mut outcome = if self.in_sync { Ok(()) } else { self.resync(is_wanted) };
        for ((network, port), guests) in wanted {
            let localport =
                self.open.remove(&network).map_or_else(|| Localport::open(&self.bridge, port), Ok);
            let serve =
                |localport| self.open.entry(network).or_insert(localport).device.serve(shared, &guests);
            outcome = outcome.and(localport.and_then(serve));
        }
        outcome
    }

    pub fn mark_for_resync(&mut self) {
        self.in_sync = false;
    }

    /// Removes the devices that are not wanted, and forgets those that somebody else has removed.
    fn resync(&mut self, wanted: impl Fn(&str) -> bool) -> Result<()> {
        let (kernel, plugged) = (Kernel::open()?, self.bridge.plugged()?);
        for stray in plugged.iter().filter(|plugged| !wanted(&plugged.device)) {
            kernel.link(&stray.device)?.map_or(Ok(()), |link| kernel.delete_link(&link))?;
            self.bridge.unplug(&stray.device)?;
        }
        let mut outcome = Ok(());
        self.open.retain(|_, localport| {
            let device = name(localport.port);
            let exists =
                kernel.link(&device).is_ok_and(|link| link.is_some_and(|link| link.index == localport.index));
            if exists && !plugged.contains(&Plugged { device: device.clone(), port: Some(localport.port) }) {
                outcome = self.bridge.plug(&device, Some(localport.port));
            }
            exists
        });
        self.in_sync = outcome.is_ok();
        outcome
    }
}

impl Localport {
    fn open(bridge: &IntegrationBridge, port: PortId) -> Result<Self> {
        const MAX_FRAME_BYTES: u32 = 9216;
        let (name, kernel) = (name(port), Kernel::open()?);
        let tap = Tun::for_frames(&name)?;
        let link = kernel.existing_link(&name)?;
        sysctl::disable_ipv6(&name)?;
        kernel.set_link(&link, [Setting::Mtu(MAX_FRAME_BYTES), Setting::Up(true)])?;
        bridge.plug(&name, Some(port))?;
        tap.persist()?;
        Ok(Self { port, index: link.index, device: SharedDevice::new(tap)? })
    }
}

fn name(service_port: PortId) -> String {
    device_name("meta", service_port)
}
