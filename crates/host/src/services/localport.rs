//! Metadata on OVN networks, where the service port is a `localport`: OVN gives it the frames of this host's guests
//! alone.
//!
//! All guests of a network arrive on one device, so a frame's MAC has to say whose it is. Port security makes that
//! true. Without it a guest can forge the question, but OVN still delivers the answer to the MAC's real owner.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use baryon_config::Ovs;
use baryon_model::{Mac, NetworkId, PortId, device_name};
use baryon_protocol::host::Port;
use tokio::task::JoinSet;

use super::client::{Client, Site};
use super::device::Device;
use super::frame::field;
use super::line::{Line, Shared};
use crate::kernel::{Kernel, Setting, Tun, sysctl};
use crate::ovs::IntegrationBridge;
use crate::{Result, lock};

/// Ten guests' worth.
const FRAMES_IN_A_ROUND: usize = 2000;

type Lines = Mutex<HashMap<Mac, Arc<Line>>>;

pub struct Localports {
    bridge: IntegrationBridge,
    open: BTreeMap<NetworkId, Localport>,
    /// Whether the bridge is known to hold just the devices of `open`.
    tidy: bool,
}

struct Localport {
    port: PortId,
    /// Of the device.
    index: u32,
    device: Arc<Device>,
    lines: Arc<Lines>,
    _task: JoinSet<()>,
}

impl Localports {
    pub fn new(settings: &Ovs) -> Result<Self> {
        let bridge =
            IntegrationBridge::new(&settings.ovsdb_connection, &settings.integration_bridge, "metadata")?;
        Ok(Self { bridge, open: BTreeMap::new(), tidy: false })
    }

    pub fn converge(&mut self, shared: &Arc<Shared>, guests: &[(&Port, &Arc<Site>)]) -> Result<()> {
        let mut wanted = BTreeMap::<(NetworkId, PortId), Vec<_>>::new();
        for &(port, site) in guests {
            if let Some(service) = &site.network.service_port {
                wanted.entry((port.network, service.id)).or_default().push((port, site));
            }
        }
        let count = self.open.len();
        self.open.retain(|&network, localport| wanted.contains_key(&(network, localport.port)));
        self.tidy &= self.open.len() == count;

        let mut outcome = if self.tidy {
            Ok(())
        } else {
            self.tidy_up(|device| wanted.keys().any(|(_, port)| name(*port) == device))
        };
        for ((network, port), guests) in wanted {
            let localport =
                self.open.remove(&network).map_or_else(|| Localport::open(&self.bridge, port), Ok);
            outcome =
                outcome.and(localport.and_then(|localport| {
                    self.open.entry(network).or_insert(localport).serve(shared, &guests)
                }));
        }
        outcome
    }

    pub fn distrust(&mut self) {
        self.tidy = false;
    }

    /// Removes the devices that are not wanted, and forgets those that somebody else has removed.
    fn tidy_up(&mut self, wanted: impl Fn(&str) -> bool) -> Result<()> {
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
            if exists
                && !plugged
                    .iter()
                    .any(|plugged| plugged.device == device && plugged.port == Some(localport.port))
            {
                outcome = self.bridge.plug(&device, Some(localport.port));
            }
            exists
        });
        self.tidy = outcome.is_ok();
        outcome
    }
}

impl Localport {
    fn open(bridge: &IntegrationBridge, port: PortId) -> Result<Self> {
        const LARGEST_FRAME: u32 = 9216;
        let (name, kernel) = (name(port), Kernel::open()?);
        let tap = Tun::for_frames(&name)?;
        let link = kernel.existing_link(&name)?;
        sysctl::disable_ipv6(&name)?;
        kernel.set_link(&link, [Setting::Mtu(LARGEST_FRAME), Setting::Up(true)])?;
        bridge.plug(&name, Some(port))?;
        tap.persist()?;

        let (device, lines) = (Arc::new(Device::of(tap)?), Arc::default());
        let mut task = JoinSet::new();
        task.spawn(listen(device.clone(), Arc::clone(&lines)));
        Ok(Self { port, index: link.index, device, lines, _task: task })
    }

    fn serve(&self, shared: &Arc<Shared>, guests: &[(&Port, &Arc<Site>)]) -> Result<()> {
        let mut lines = lock(&self.lines);
        let mut before = std::mem::take(&mut *lines);
        for &(port, site) in guests {
            // A MAC can pass to another port, which must not inherit the connections.
            let known = before.remove(&port.mac).filter(|line| line.client().port.id == port.id);
            let line =
                known.unwrap_or_else(|| Line::new(shared, self.device.clone(), Client::new(port, site)));
            line.update(port, site)?;
            lines.insert(port.mac, line);
        }
        Ok(())
    }
}

async fn listen(device: Arc<Device>, lines: Arc<Lines>) {
    let receive = |frame: &[u8]| {
        let line = field(frame, 6).and_then(|source| lock(&lines).get(&Mac(source)).cloned());
        line.inspect(|line| line.receive(frame));
    };
    device.receive_all(FRAMES_IN_A_ROUND, receive).await;
}

fn name(service_port: PortId) -> String {
    device_name("meta", service_port)
}
