//! `baryon import`, from a Baryon whose answers are altered on the way. `scripts/differential` imports real Neutron.

mod hosts;
mod records;
mod source;

use std::process::{Command, Stdio};

use baryon_lab::{Api, Asked, FakeServer, Reply, Server};
use serde_json::Value;

use crate::BARYON;

fn serve() -> Server {
    Server::builder(BARYON).start()
}

/// A server that is not running, and has an empty store.
struct Target(Server);

impl Target {
    fn new() -> Self {
        let server = serve();
        server.terminate();
        Self(server)
    }

    fn command(&self, url: &str, words: &str) -> Command {
        let mut command = Command::new(BARYON);
        command
            .args(["import", "--endpoint", url, "--config-file"])
            .arg(self.0.state_path().join("server.conf"));
        command.args(words.split_whitespace()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Whether it succeeded, and all that it said.
    fn run(&self, url: &str, words: &str) -> (bool, String) {
        let output = self.command(url, words).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    fn import(&self, url: &str, words: &str) -> Value {
        let output = self.command(url, words).arg("--json").output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, url: &str, words: &str, cause: &str) {
        let (has_passed, said) = self.run(url, words);
        assert!(!has_passed && said.contains(cause), "{said}");
    }

    fn count(&self, collection: &str) -> usize {
        self.0.start();
        let count = self.0.api.list(collection).len();
        self.0.terminate();
        count
    }
}

fn altered(source: &Server, alter: impl Fn(&Asked, &mut Reply) + Send + Sync + 'static) -> FakeServer {
    let api = Api::new(&source.url());
    FakeServer::start(move |asked| {
        let answer = api.get(&asked.path);
        let mut reply = Reply::new(answer.status, answer.body);
        alter(asked, &mut reply);
        Some(reply)
    })
}

/// The records of a list, if the reply is that.
fn each<'a>(reply: &'a mut Reply, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    reply.body.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}
