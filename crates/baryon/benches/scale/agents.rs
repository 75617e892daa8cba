//! Many agents on one thread. Each reads its plan, reports its ports as wired, and sends heartbeats.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::{Server, eventually};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

const HEARTBEAT: Duration = Duration::from_secs(10);

/// Further hosts only register, as if they had dialled other servers.
pub const MAX_CONNECTED: usize = 1000;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub struct Agents {
    all: Vec<Arc<Agent>>,
    tasks: Mutex<JoinSet<()>>,
    runtime: Runtime,
}

struct Agent {
    number: usize,
    server: SocketAddr,
    token: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_synced: bool,
    batches: usize,
    last_batch: Option<Instant>,
    /// The id of the last port that it was sent, and when.
    last_port: Option<(String, Instant)>,
    /// Ports whose report has not been answered.
    unreported: usize,
}

#[derive(Deserialize)]
struct Message<'a> {
    r#type: &'a str,
    #[serde(default, borrow)]
    put: Vec<Item<'a>>,
}

#[derive(Deserialize)]
struct Item<'a> {
    kind: &'a str,
    id: Option<&'a str>,
    generation: Option<u64>,
}

impl Agents {
    pub fn start(server: &Server, count: usize) -> Self {
        let agent = |number| {
            let token = format!("Bearer {}", server.api.token("agent", &format!("host{number}")));
            Arc::new(Agent { number, server: server.address(), token, state: Mutex::default() })
        };
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime");
        for other in (MAX_CONNECTED..count).map(agent) {
            let register = async { other.post(&mut other.connect().await?, "watch", other.hello()).await };
            drop(runtime.block_on(register).expect("a registration"));
        }
        let agents = Self {
            all: (0..count.min(MAX_CONNECTED)).map(agent).collect(),
            tasks: Mutex::default(),
            runtime,
        };
        agents.dial();
        eventually("all agents are in sync", || agents.are_synced());
        agents
    }

    pub fn dial(&self) {
        for agent in self.all.iter().cloned() {
            let run = async move {
                while let Err(error) = agent.converse().await {
                    eprintln!("host{} dials again: {error}", agent.number);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            };
            self.tasks.lock().expect("the tasks").spawn_on(run, self.runtime.handle());
        }
    }

    pub fn hang_up(&self) {
        self.runtime.block_on(self.tasks.lock().expect("the tasks").shutdown());
        self.all.iter().for_each(|agent| *agent.state() = State::default());
    }

    pub fn are_synced(&self) -> bool {
        self.all.iter().all(|agent| agent.state().is_synced)
    }

    pub fn batches(&self) -> usize {
        self.all.iter().map(|agent| agent.state().batches).sum()
    }

    pub fn last_batch(&self, host: usize) -> Option<Instant> {
        self.all[host].state().last_batch
    }

    pub fn arrival_of(&self, host: usize, port: &str) -> Option<Instant> {
        self.all[host].state().last_port.as_ref().filter(|(id, _)| id == port).map(|(_, time)| *time)
    }

    pub fn await_quiet(&self) {
        eventually("the agents have nothing more to do", || {
            let before = self.batches();
            thread::sleep(Duration::from_millis(700));
            self.batches() == before && self.all.iter().all(|agent| agent.state().unreported == 0)
        });
    }
}

impl Agent {
    async fn converse(&self) -> Result<()> {
        *self.state() = State::default();
        let (wired, to_report) = mpsc::unbounded_channel();
        tokio::try_join!(self.watch(wired), self.report(to_report)).map(drop)
    }

    fn hello(&self) -> Value {
        let local_ip = Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 1).to_bits() + self.number as u32);
        let linux_bridge = json!({"interface_mappings": {}, "bridge_mappings": {}, "local_ip": local_ip});
        json!({"versions": [1], "host": format!("host{}", self.number), "linux_bridge": linux_bridge})
    }

    async fn watch(&self, wired: mpsc::UnboundedSender<Value>) -> Result<()> {
        let mut connection = self.connect().await?;
        let (mut stream, mut unread) = (self.post(&mut connection, "watch", self.hello()).await?, Vec::new());
        loop {
            let bytes = stream.frame().await.ok_or("the stream ended")??.into_data().unwrap_or_default();
            unread.extend_from_slice(&bytes);
            if !bytes.ends_with(b"\n") {
                continue;
            }
            for message in serde_json::Deserializer::from_slice(&std::mem::take(&mut unread)).into_iter() {
                let (Message { r#type, put }, mut state) = (message?, self.state());
                state.is_synced |= r#type == "synced";
                if r#type == "batch" {
                    (state.batches, state.last_batch) = (state.batches + 1, Some(Instant::now()));
                }
                for port in put.into_iter().filter(|item| item.kind == "port") {
                    state.unreported += 1;
                    state.last_port = port.id.map(|id| (id.into(), Instant::now()));
                    wired.send(json!({"id": port.id, "generation": port.generation, "state": "wired"}))?;
                }
            }
        }
    }

    async fn report(&self, mut wired: mpsc::UnboundedReceiver<Value>) -> Result<()> {
        let mut connection = self.connect().await?;
        loop {
            let mut ports = Vec::new();
            let _ = tokio::time::timeout(HEARTBEAT, wired.recv_many(&mut ports, 1000)).await;
            self.post(&mut connection, "report", json!({"ports": ports})).await?.collect().await?;
            self.state().unreported -= ports.len();
        }
    }

    async fn post(
        &self,
        connection: &mut SendRequest<Full<Bytes>>,
        call: &str,
        body: Value,
    ) -> Result<Incoming> {
        let request =
            http::Request::post(format!("/baryon/agent/{call}")).header("authorization", &self.token);
        connection.ready().await?;
        let response = connection.send_request(request.body(body.to_string().into())?).await?;
        if response.status().is_success() {
            Ok(response.into_body())
        } else {
            Err(response.status().to_string().into())
        }
    }

    async fn connect(&self) -> Result<SendRequest<Full<Bytes>>> {
        let stream = TcpStream::connect(self.server).await?;
        stream.set_nodelay(true)?;
        let (connection, driver) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        Ok(connection)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("an agent's state")
    }
}

/// Each agent has two.
pub fn allow_many_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).expect("a higher limit on open files");
}
