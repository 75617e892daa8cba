//! A steady stream of numbered datagrams, to see what a disturbance costs.

use std::net::{IpAddr, UdpSocket};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::{Machine, Service, eventually};

const PORT: u16 = 7;
const INTERVAL: Duration = Duration::from_millis(10);

pub struct Probe {
    /// When each was sent, and whether it has been answered.
    sent: Arc<Mutex<Vec<(Instant, bool)>>>,
    _echo: Service,
}

impl Probe {
    /// Starts once `from` reaches `to` at `address`.
    pub fn start(from: &Machine, to: &Machine, address: IpAddr) -> Self {
        let echo = to.serve_udp_with(PORT, |datagram, _| datagram.to_vec());
        eventually("the probes' path is open", || from.exchange(address, PORT, b"?").is_ok());
        let socket = from.enter(|| UdpSocket::bind("0.0.0.0:0")).unwrap();
        socket.set_nonblocking(true).unwrap();
        let sent = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::downgrade(&sent);
        thread::spawn(move || {
            while let Some(log) = log.upgrade() {
                let (mut log, mut answer) = (log.lock().unwrap(), [0; 8]);
                let _ = socket.send_to(&log.len().to_be_bytes(), (address, PORT));
                log.push((Instant::now(), false));
                while socket.recv(&mut answer).is_ok() {
                    log[usize::from_be_bytes(answer)].1 = true;
                }
                drop(log);
                thread::sleep(INTERVAL);
            }
        });
        Self { sent, _echo: echo }
    }

    /// Waits until a probe sent after now is answered. Returns the time from the first lost one to the last, if any.
    pub fn outage(self) -> Option<Duration> {
        let count = self.sent.lock().unwrap().len();
        let answered = || self.sent.lock().unwrap()[count..].iter().filter(|(_, answered)| *answered).count();
        eventually("probes are answered", || answered() > 20);
        let sent = self.sent.lock().unwrap();
        let last = sent.iter().rposition(|(_, answered)| *answered).unwrap() - 10;
        let lost: Vec<_> = sent[..last].iter().filter(|(_, answered)| !answered).map(|(at, _)| *at).collect();
        Some(*lost.last()? - *lost.first()?)
    }
}
