//! Names in an outside DNS service: a real Designate with BIND behind it, and a fake one for its failures.

use std::process::Command;

use baryon_lab::rig::{Keystone, python};
use baryon_lab::{
    Api, FakeServer, Reply, Resource, Server, eventually, loopback_address, output_of, require,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::BARYON;
use crate::monitoring::scrape;

/// Of this test alone, which may stop it.
struct Designate {
    state: TempDir,
    port: u16,
}

impl Designate {
    fn rig(&self, verb: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../rig/designate"));
        command.env("RIG_STATE", self.state.path()).env("RIG_DESIGNATE_PORT", self.port.to_string());
        command.args(verb.split(' '));
        command
    }

    #[track_caller]
    fn run(&self, verb: &str) -> String {
        output_of(&mut self.rig(verb))
    }

    /// `question` is in `dig`'s words. An empty answer means that there is no such record.
    #[track_caller]
    fn await_answer(&self, question: &str, answer: &str) {
        let is_answered = || self.run(&format!("dig {question}")).trim() == answer;
        eventually(&format!("BIND answers {question} with {answer:?}"), is_answered);
    }
}

impl Drop for Designate {
    fn drop(&mut self) {
        let _ = self.rig("stop").status();
        if std::thread::panicking() {
            self.state.disable_cleanup(true);
            eprintln!("Designate's logs are in {}", self.state.path().display());
        }
    }
}

struct Site {
    server: Server,
    metrics: Api,
    public: Resource,
}

impl Site {
    fn new(config: &str) -> Self {
        let address = loopback_address();
        let server = Server::builder(BARYON)
            .config("[ml2]\ntenant_network_types = vxlan\n[ml2_type_vxlan]\nvni_ranges = 1:9")
            .config(&format!("[metrics]\nserver_listen = {address}\n{config}"))
            .start();
        let public = server.api.create("networks", json!({"router:external": true}));
        server.api.subnet(&public, "203.0.113.0/24");
        Self { server, metrics: Api::new(&format!("http://{address}")), public }
    }

    /// At `203.0.113.{host}`.
    fn floating_ip(&self, project: &str, host: u8, name: &str, domain: &str) -> Resource {
        let attributes = json!({"project_id": project, "floating_network_id": self.public.id(),
            "floating_ip_address": format!("203.0.113.{host}"), "dns_name": name, "dns_domain": domain});
        self.server.api.create("floatingips", attributes)
    }

    #[track_caller]
    fn await_outbox(&self, unsent: u32, refused: u32) {
        eventually(&format!("{unsent} names are unsent and {refused} refused"), || {
            let series = scrape(&self.metrics);
            (series["baryon_dns_names_unsent"], series["baryon_dns_names_refused"])
                == (unsent.into(), refused.into())
        });
    }

    /// What `baryon doctor` says of Designate.
    fn checkup(&self) -> String {
        let mut doctor = Command::new(BARYON);
        doctor
            .arg("doctor")
            .env_remove("OS_CLOUD")
            .env("no_proxy", "*")
            .envs(self.server.client_environment());
        String::from_utf8(doctor.output().unwrap().stdout).unwrap()
    }
}

#[test]
fn names_resolve_through_designate_also_after_an_outage_and_a_crash() {
    require!("named", "dig");
    let (Some(keystone), Some(_)) = (Keystone::find(), python("designate")) else { return };
    let designate = Designate { state: TempDir::new().unwrap(), port: keystone.port + 20 };
    designate.run("start");
    let token = keystone.token("demo");
    let demo = &Resource(keystone.describe(&token)["project"].take()).id().to_owned();
    let dns = Api::new(&format!("http://127.0.0.1:{}", designate.port)).with_header("x-auth-token", &token);
    let zone = dns.post("/v2/zones", json!({"name": "demo.test.", "email": "a@demo.test"})).expect(202);
    let by_hand = json!({"name": "mail.demo.test.", "type": "A", "records": ["192.0.2.25"]});
    let sets = format!("/v2/zones/{}/recordsets", Resource(zone).id());
    let by_hand = Resource(dns.post(&sets, by_hand).expect(202));

    let site = Site::new(&designate.run("conf"));
    let api = site.server.api.member_of(demo);
    let www = site.floating_ip(demo, 10, "www", "demo.test.");
    let network = api.create("networks", json!({"dns_domain": "demo.test."}));
    let subnet = api.subnet(&network, "10.0.0.0/24");
    let pool = json!({"name": "public", "prefixes": ["2001:db8::/48"], "shared": true});
    let pool = site.server.api.create("subnetpools", pool);
    api.subnet_with(
        &network,
        "2001:db8::/64",
        json!({"dns_publish_fixed_ip": true, "subnetpool_id": pool.id()}),
    );
    let gateway = json!({"external_gateway_info": {"network_id": site.public.id()}});
    api.add_interface(&api.create("routers", gateway), &subnet);
    let port = api.port_with(&network, json!({"dns_name": "vm"}));
    let (inherits, ipv6) = (site.floating_ip(demo, 11, "", ""), port.ipv6().to_string());
    api.update("floatingips", inherits.id(), json!({"port_id": port.id()}));
    // The zone is another project's, and the record set is its owner's.
    site.floating_ip("stranger", 12, "shop", "demo.test.");
    let clashes = site.floating_ip(demo, 13, "mail", "demo.test.");

    designate.await_answer("www.demo.test", "203.0.113.10");
    designate.await_answer("-x 203.0.113.10", "www.demo.test.");
    designate.await_answer("vm.demo.test", "203.0.113.11");
    designate.await_answer("vm.demo.test AAAA", &ipv6);
    designate.await_answer(&format!("-x {ipv6}"), "vm.demo.test.");
    site.await_outbox(0, 2);
    assert!(site.server.log().contains("the project stranger has no zone demo.test."));
    assert!(site.checkup().contains(&format!(":{}/v2 takes the server's login", designate.port)));

    designate.run("stop");
    // A name passes to another address, and its address to another name.
    api.delete("floatingips", www.id());
    site.floating_ip(demo, 14, "www", "demo.test.");
    site.floating_ip(demo, 10, "blog", "demo.test.");
    api.update("ports", port.id(), json!({"dns_name": "db"}));
    api.delete("floatingips", clashes.id());
    eventually("the server has tried", || site.server.log().contains("will try again"));
    assert!(site.checkup().contains("Check [designate]"));
    site.server.restart();
    site.await_outbox(6, 1);
    designate.run("start");

    designate.await_answer("www.demo.test", "203.0.113.14");
    designate.await_answer("blog.demo.test", "203.0.113.10");
    designate.await_answer("-x 203.0.113.10", "blog.demo.test.");
    designate.await_answer("db.demo.test", "203.0.113.11");
    designate.await_answer("db.demo.test AAAA", &ipv6);
    site.await_outbox(0, 1);
    for question in ["vm.demo.test", "vm.demo.test AAAA", "shop.demo.test", "-x 203.0.113.12"] {
        designate.await_answer(question, "");
    }
    assert_eq!(dns.get(&format!("{sets}/{}", by_hand.id())).expect(200)["records"], by_hand["records"]);
}

#[test]
fn names_that_designate_fails_on_stay_in_the_outbox_and_hold_up_no_others() {
    let designate = FakeServer::start(|asked| {
        let is_broken = asked.path.contains("broken");
        Some(if is_broken { Reply::new(500, Value::Null) } else { Reply::new(200, json!({"zones": []})) })
    });
    let site = Site::new(&format!(
        "[DEFAULT]\nexternal_dns_driver = designate\n[designate]\nauth_type = none\nurl = {}/v2",
        designate.url()
    ));
    site.floating_ip("a", 10, "one", "broken.test.");
    site.floating_ip("a", 11, "two", "missing.test.");
    site.floating_ip("b", 12, "three", "missing.test.");
    site.await_outbox(1, 2);

    let asked_for = |zone: &str| {
        let asked = designate.asked().into_iter().filter(|it| it.path == format!("/v2/zones?name={zone}"));
        Vec::from_iter(asked.map(|it| it.headers["x-auth-sudo-project-id"].clone()))
    };
    eventually("the server has tried again", || asked_for("broken.test.").len() > 2);
    assert_eq!(asked_for("missing.test."), ["a", "b"]);
}
