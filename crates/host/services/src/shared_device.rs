//! A device on which the frames of many guests arrive, so that a frame's MAC has to say whose it is.

use std::collections::HashMap;
use std::sync::Arc;

use baryon_host_kernel::{Result, Tun};
use baryon_model::Mac;
use baryon_protocol::host::Port;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::client::{Client, NetworkServices};
use crate::device::Device;
use crate::frame::field;
use crate::guest_socket::{GuestSocket, Shared};

/// Ten guests' worth.
const MAX_FRAMES_PER_ROUND: usize = 2000;

pub type Guests<'a> = [(&'a Port, &'a Arc<NetworkServices>)];
type Listeners = Mutex<HashMap<Mac, Listener>>;

pub struct SharedDevice {
    device: Arc<Device>,
    listeners: Arc<Listeners>,
    _task: JoinSet<()>,
}

struct Listener {
    socket: Arc<GuestSocket>,
    _advertising: JoinSet<()>,
}

impl SharedDevice {
    pub fn new(tap: Tun) -> Result<Self> {
        let (device, listeners) = (Arc::new(Device::of(tap)?), Arc::default());
        let task = JoinSet::from_iter([listen(device.clone(), Arc::clone(&listeners))]);
        Ok(Self { device, listeners, _task: task })
    }

    /// Answers these guests, and no others.
    pub fn serve(&self, shared: &Arc<Shared>, guests: &Guests) -> Result<()> {
        let mut listeners = self.listeners.lock();
        let mut before = std::mem::take(&mut *listeners);
        for &(port, services) in guests {
            // A MAC can pass to another port, which must not inherit the connections.
            let known = before.remove(&port.mac).filter(|it| it.socket.client().port.id == port.id);
            let listener = known.unwrap_or_else(|| {
                let socket = GuestSocket::new(shared, self.device.clone(), Client::new(port, services));
                let advertising = socket.client().needs_advertisements().then(|| socket.clone().advertise());
                Listener { socket, _advertising: advertising.into_iter().collect() }
            });
            listener.socket.update(port, services)?;
            listeners.insert(port.mac, listener);
        }
        Ok(())
    }
}

async fn listen(device: Arc<Device>, listeners: Arc<Listeners>) {
    let receive = |frame: &[u8]| {
        let socket =
            field(frame, 6).and_then(|source| Some(listeners.lock().get(&Mac(source))?.socket.clone()));
        socket.inspect(|socket| socket.receive(frame));
    };
    device.receive_all(MAX_FRAMES_PER_ROUND, receive).await;
}
