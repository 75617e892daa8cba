//! Scheduling with real Placement. The tests play Nova: they make the hosts' providers, and ask for candidates.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use baryon_lab::rig::{self, Keystone};
use baryon_lab::{Api, Cloud, Ovn, PHYSNET, Process, Resource, eventually, require_lab, wait_for};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::segments::routed_network;
use super::{Site, as_nova, assert_refused, bound_by, bridges, policy, provider_network};
use crate::BARYON;

struct Placement {
    api: Api,
    /// For the server.
    config: String,
    _process: Process,
    _directory: TempDir,
}

impl Placement {
    fn start() -> Option<Self> {
        let (python, keystone, directory) =
            (rig::python("placement")?, Keystone::find()?, TempDir::new().unwrap());
        let login = "auth_type = password\nuser_domain_id = default\nproject_domain_id = default\n";
        fs::write(directory.path().join("placement.conf"), keystone.section("keystone_authtoken") + login)
            .unwrap();
        let mut command = Command::new(python);
        command
            .arg("-I")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cloud/drivers/placement.py"))
            .arg(directory.path());
        command.env("no_proxy", "*");
        let mut process = Process::spawn(command, directory.path().join("log"));
        let url = wait_for("Placement serves", || {
            assert!(process.exit_status().is_none(), "{}", process.log());
            Some(process.log().split_once("serving at ")?.1.split_once('\n')?.0.to_owned())
        });
        let api = Api::new(&url)
            .with_header("x-auth-token", &keystone.token("nova"))
            .with_header("openstack-api-version", "placement 1.36")
            .with_header("accept", "application/json");
        let config = format!("{}endpoint_override = {url}", keystone.section("placement"));
        Some(Self { api, config, _process: process, _directory: directory })
    }

    /// Returns its id.
    fn add_hypervisor(&self, name: &str) -> String {
        let id = self.api.post("/resource_providers", json!({"name": name})).expect(200)["uuid"]
            .as_str()
            .unwrap()
            .to_owned();
        let inventories = json!({"resource_provider_generation": 0, "inventories": {"VCPU": {"total": 8}}});
        self.api.put(&format!("/resource_providers/{id}/inventories"), inventories).expect(200);
        id
    }

    fn names(&self, query: &str) -> BTreeSet<String> {
        self.api
            .list(&format!("/resource_providers?{query}"))
            .iter()
            .map(|it| it.text("name").into())
            .collect()
    }

    /// The first way to place a guest with this port: its allocations, and the port's part as Nova passes it on.
    fn candidate(&self, port: &Resource) -> Option<(Value, Value)> {
        let group = &port["resource_request"]["request_groups"][0];
        let id = group["id"].as_str().unwrap();
        let amounts = Vec::from_iter(
            group["resources"].as_object()?.iter().map(|(class, amount)| format!("{class}:{amount}")),
        );
        let traits = Vec::from_iter(group["required"].as_array()?.iter().filter_map(Value::as_str));
        let query = format!(
            "resources=VCPU:1&resources{id}={}&required{id}={}&same_subtree={id}",
            amounts.join(","),
            traits.join(",")
        );
        let reply = self.api.get(&format!("/allocation_candidates?{query}"));
        let found = reply.body["allocation_requests"].get(0)?;
        Some((found["allocations"].clone(), json!({"allocation": {id: found["mappings"][id][0]}})))
    }

    fn claim(&self, guest: &str, allocations: Value) {
        let claim = json!({"allocations": allocations, "project_id": "p", "user_id": "u", "consumer_generation": null});
        self.api.put(&format!("/allocations/{guest}"), claim).expect(204);
    }
}

/// Bridges have the physical function `eth1`, and SR-IOV its virtual ones.
fn shared_nic(bridge_kbps: u32) -> Value {
    let bandwidth = |kbps: u32| json!({"devices": [{"device": "eth1", "egress": kbps, "ingress": kbps}]});
    let mut jobs =
        json!({"linux_bridge": bridges("rack1"), "sriov": {"device_mappings": {"rack1": ["eth1"]}}});
    (jobs["linux_bridge"]["bandwidth"], jobs["sriov"]["bandwidth"]) =
        (bandwidth(bridge_kbps), bandwidth(9000));
    jobs
}

#[test]
fn the_scheduler_finds_bandwidth_and_segments_in_real_placement() {
    let Some(placement) = Placement::start() else { return };
    let site = Site::with_config("linuxbridge,sriovnicswitch", &placement.config);
    // The agent comes before Nova has made its host's provider.
    site.host("host1", shared_nic(1000));
    eventually("the server says what it waits for", || {
        site.server.log().contains("Placement has no provider named host1")
    });
    let host1 = placement.add_hypervisor("host1.example.test");
    placement.add_hypervisor("host2");

    bandwidth_runs_out(&site, &placement, &host1);
    segments_have_their_hosts(&site, &placement);
    let names = || placement.names("");
    eventually("only Nova's providers are left", || {
        names() == ["host1.example.test".into(), "host2".into()].into()
    });
}

fn bandwidth_runs_out(site: &Site, placement: &Placement, host: &str) {
    let network = site.network("vlan", Some("rack1"));
    let minimum = |direction| ("minimum_bandwidth", json!({"min_kbps": 600, "direction": direction}));
    let gold = policy(&site.api, &[minimum("egress"), minimum("ingress")]);
    let port = |vnic_type| {
        site.api.port_with(&network, json!({"qos_policy_id": gold.id(), "binding:vnic_type": vnic_type}))
    };
    let guests = [("normal", "linuxbridge"), ("direct", "sriovnicswitch")].map(|(vnic_type, driver)| {
        let port = port(vnic_type);
        let (allocations, profile) = wait_for("the scheduler has a candidate", || placement.candidate(&port));
        placement.claim(port.id(), allocations);
        let port = site.api.update(
            "ports",
            port.id(),
            json!({"binding:host_id": "host1", "binding:profile": profile}),
        );
        assert_eq!(bound_by(&port), [driver]);
        port
    });
    assert!(placement.names(&format!("in_tree={host}")).contains("host1:NIC Switch agent:eth1"));

    let next = port("normal");
    assert_eq!(placement.candidate(&next), None);
    site.host("host1", shared_nic(1200));
    eventually("the wider link has room", || placement.candidate(&next).is_some());
    for guest in guests {
        placement.api.call("DELETE", &format!("/allocations/{}", guest.id()), Value::Null).expect(204);
    }
}

/// Registers both hosts anew, without bandwidth.
fn segments_have_their_hosts(site: &Site, placement: &Placement) {
    let (network, segments) = routed_network(site);
    let await_hosts = |segment: &Resource, hosts: &[&str]| {
        let path = format!("/resource_providers/{}/aggregates", segment.id());
        let aggregate = wait_for("the segment has an aggregate", || {
            placement.api.get(&path).body["aggregates"][0].as_str().map(String::from)
        });
        let members = || placement.names(&format!("resources=VCPU:1&member_of={aggregate}"));
        eventually("the aggregate has the segment's hosts", || members().iter().eq(hosts));
    };
    await_hosts(&segments[0], &["host1.example.test"]);
    await_hosts(&segments[1], &["host2"]);
    let addresses = placement
        .api
        .get(&format!("/resource_providers/{}/inventories/IPV4_ADDRESS", segments[0].id()))
        .expect(200);
    assert_eq!((&addresses["total"], &addresses["reserved"]), (&json!(94), &json!(2)));

    site.host("host2", json!({"linux_bridge": bridges("rack1")}));
    await_hosts(&segments[0], &["host1.example.test", "host2"]);
    await_hosts(&segments[1], &[]);
    site.api.delete("networks", network.id());
}

#[test]
fn a_port_asks_for_its_bandwidth_as_nova_expects() {
    let site = Site::new("sriovnicswitch");
    let gold = policy(&site.api, &[("minimum_bandwidth", json!({"min_kbps": 600}))]);
    let port = json!({"qos_policy_id": gold.id(), "binding:vnic_type": "direct"});
    let port = site.api.port_with(&site.network("vlan", Some("rack1")), port);
    let id = &port["resource_request"]["same_subtree"][0];
    let group = json!({"id": id, "required": ["CUSTOM_PHYSNET_RACK1", "CUSTOM_VNIC_TYPE_DIRECT"],
                       "resources": {"NET_BW_EGR_KILOBIT_PER_SEC": 600}});
    assert_eq!(port["resource_request"]["request_groups"], json!([group]));
}

#[test]
fn a_chassis_offers_the_bandwidth_in_its_cms_options() {
    // The id that Neutron gives OVN's provider for br-ex on host1.example.test.
    const BR_EX: &str = "230f3f0a-4707-5a6e-84ec-ea6f979f9b84";
    require_lab!("ovn-northd", "ovn-controller", "ovs-vswitchd");
    let cloud = Cloud::builder(BARYON).backend(Ovn).hosts(1).start();
    let (api, network) = (as_nova(&cloud.api), provider_network(&cloud.api, "flat", Some(PHYSNET)));
    let gold = policy(&api, &[("minimum_bandwidth", json!({"min_kbps": 600}))]);
    let profile = json!({"allocation": {"group": BR_EX}});
    let port = api.port_with(
        &network,
        json!({"qos_policy_id": gold.id(), "binding:host_id": "host1", "binding:profile": profile}),
    );
    assert_refused(&api, &port, "which is not this driver's");

    let options = "resource_provider_bandwidths=br-ex:1000:;odd:x,resource_provider_hypervisors=br-ex:host1.example.test";
    cloud.hosts[0].sh(&format!("ovs-vsctl set open . 'external_ids:ovn-cms-options=\"{options}\"'"));
    eventually("OVN binds the port", || bound_by(&api.show("ports", port.id())) == ["ovn"]);
    let minimum = format!("ovn-nbctl lsp-get-options {} | grep -x qos_min_rate=600000", port.id());
    eventually("OVN knows its minimum", || cloud.controller.succeeds(&minimum));
}
