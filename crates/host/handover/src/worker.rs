//! The thread that follows one migrating port.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use baryon_host_kernel::{Context, Result};
use baryon_model::PortId;
use tracing::warn;

/// The thread is told to end when this drops.
pub struct Worker(Arc<Stop>);

#[derive(Default)]
pub struct Stop(AtomicBool);

impl Worker {
    pub fn start(port: PortId, work: impl FnOnce(&Stop) -> Result<()> + Send + 'static) -> Result<Self> {
        let stop = Arc::<Stop>::default();
        let worker = Self(stop.clone());
        let run = move || {
            work(&stop).unwrap_or_else(|error| warn!("port {port} loses the frames of its pause: {error}"));
        };
        thread::Builder::new().name("handover".into()).spawn(run).to(|| "start a thread").map(|_| worker)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

impl Stop {
    pub fn is_due(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
