//! A rolling upgrade of a working cloud from the last release, under load. `scripts/upgrade` runs it.

mod deployment;
mod tenant;
mod writer;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use baryon_lab::{Cloud, Product, eventually, require_lab};
use serde_json::{Value, json};

use self::deployment::{Deployment, Release};
use self::tenant::Tenant;
use self::writer::Writer;

#[test]
#[ignore = "needs the last release: scripts/upgrade builds it"]
fn a_rolling_upgrade_on_postgresql_loses_no_write_and_no_packet() {
    upgrade_on(Product::Postgres);
}

#[test]
#[ignore = "needs the last release: scripts/upgrade builds it"]
fn a_rolling_upgrade_on_galera_loses_no_write_and_no_packet() {
    upgrade_on(Product::Galera);
}

fn upgrade_on(product: Product) {
    require_lab!("haproxy", "python3");
    assert!(product.require());
    Deployment::run(product, |deployment| {
        let public = deployment.cloud.public_network();
        let tenants = [0, 1].map(|host| Tenant::start(deployment.cloud, &public, host));
        let writers = tenants.each_ref().map(Writer::new);
        let scenario = Scenario { deployment, tenants: &tenants, writers: &writers };
        scenario.under_load(|| scenario.upgrade());

        // One server reads the state from the tables alone.
        deployment.restart_server(0, Release::New);
        for server in &deployment.trio.servers {
            writers.iter().for_each(|writer| writer.assert_stored(&server.api));
        }
        println!("{} writes, none lost", writers.iter().map(Writer::writes).sum::<usize>());
        println!("{} probes, none lost", tenants.map(Tenant::finish).iter().sum::<usize>());
    });
}

struct Scenario<'a> {
    deployment: &'a Deployment<'a>,
    tenants: &'a [Tenant<'a>; 2],
    writers: &'a [Writer<'a>; 2],
}

impl Scenario<'_> {
    fn upgrade(&self) {
        let Deployment { cloud, trio, .. } = self.deployment;
        self.assert_works("every process has the old release");

        self.upgrade_agent(0);
        self.assert_works("host1 has a new agent, and every server is old");

        // An old server can fail a write that it is forwarding as its leader leaves, so the leader goes last.
        let mut old = vec![0, 1, 2];
        while !old.is_empty() {
            let leader = trio.leader();
            let next = old.remove(old.iter().position(|&server| server != leader).unwrap_or(0));
            self.deployment.restart_server(next, Release::New);
            self.assert_works(&format!("{} of 3 servers are new", 3 - old.len()));
        }

        let returned = trio.leader();
        self.deployment.restart_server(returned, Release::Old);
        self.assert_works("the leader has gone back to the old release");
        let refusal = self.deployment.baryon(Release::New, "db upgrade").unwrap_err();
        assert!(refusal.contains(&format!("(version {})", Release::Old.version())), "{refusal}");
        self.deployment.restart_server(returned, Release::New);
        self.assert_works("it is new again");
        assert_eq!(releases(cloud), [None, None], "format 1 cannot hold an agent's release");
        assert_eq!(self.hosts_behind(), ["host1", "host2"]);

        let agent_pid = || cloud.hosts[0].agent().as_ref().unwrap().pid();
        let pid = agent_pid();
        let raised = self.deployment.baryon(Release::New, "db upgrade").unwrap();
        assert!(raised.contains("from format 1"), "{raised}");
        await_releases(cloud, [Release::New, Release::Old]);
        assert_eq!((agent_pid(), self.hosts_behind()), (pid, vec!["host2"]));
        self.assert_works("the store has the new format, and host2 an old agent");

        let refusal = self.deployment.refusal_of_old_server(returned);
        assert!(refusal.contains("upgrade Baryon"), "{refusal}");
        self.assert_works("an old server has been refused");

        self.upgrade_agent(1);
        await_releases(cloud, [Release::New, Release::New]);
        assert_eq!(self.hosts_behind(), [""; 0]);
        self.assert_works("both agents are new");
        self.deployment.baryon(Release::New, "db check").unwrap();
    }

    /// The new agent must adopt every device of the old one, and make none anew.
    fn upgrade_agent(&self, host: usize) {
        let links = || BTreeSet::from_iter(self.tenants.iter().flat_map(|tenant| tenant.links_on(host)));
        let before = links();
        self.deployment.restart_agent(host, Release::New);
        self.tenants[host].assert_new_guest_works();
        assert_eq!(links(), before);
    }

    fn assert_works(&self, situation: &str) {
        println!("{situation}");
        self.writers.iter().for_each(Writer::await_progress);
        self.tenants.iter().for_each(Tenant::assert_new_guest_works);
        self.deployment.assert_router_driver_works();
    }

    /// The hosts that `baryon doctor` lists as having an old agent.
    fn hosts_behind(&self) -> Vec<&str> {
        let report: Value = self.deployment.baryon(Release::New, "doctor --json").unwrap().parse().unwrap();
        let texts = report["findings"].as_array().unwrap().iter().filter_map(|it| it["text"].as_str());
        let about_old = String::from_iter(texts.filter(|text| text.contains(Release::Old.version())));
        let hosts = self.deployment.cloud.hosts.iter().map(|host| host.name());
        hosts.filter(|host| about_old.contains(host)).collect()
    }

    fn under_load(&self, work: impl FnOnce() + Send) {
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            for writer in self.writers {
                scope.spawn(move || {
                    while !is_over.load(Relaxed) {
                        writer.write();
                    }
                });
            }
            let outcome = scope.spawn(work).join();
            is_over.store(true, Relaxed);
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        });
    }
}

/// For each host, the attribute `release`, which all its agents share.
fn releases(cloud: &Cloud) -> [Option<Value>; 2] {
    [0, 1].map(|host| {
        let agents = cloud.api.list(&format!("agents?host={}", cloud.hosts[host].name()));
        let mut releases = Vec::from_iter(agents.iter().map(|agent| agent.get("release").cloned()));
        releases.dedup();
        assert_eq!(releases.len(), 1, "{agents:?}");
        releases.remove(0)
    })
}

fn await_releases(cloud: &Cloud, expected: [Release; 2]) {
    let expected = expected.map(|release| Some(json!(release.version())));
    eventually(&format!("the agents' releases are {expected:?}"), || releases(cloud) == expected);
}
