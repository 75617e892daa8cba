//! The server, and databases that are away, clustered or somebody else's.

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use baryon_lab::{Backend, Machine, Ovn, Product, Server, SqlServer, eventually, require_lab, wait_for};
use baryon_store::LEAD;
use serde_json::json;

use super::{await_northbound, cloud, northbound};
use crate::BARYON;

#[test]
fn the_api_takes_writes_while_ovn_is_away_and_ovn_catches_up() {
    require_lab!("ovn-northd");
    let cloud = cloud().hosts(0).start();
    let doomed = cloud.api.network("doomed");
    await_northbound(&cloud, doomed.id(), true);

    Ovn::kill(&cloud.controller, "nb");
    cloud.api.delete("networks", doomed.id());
    cloud.server.restart();
    let port = cloud.api.port(&cloud.api.network("new"));
    eventually("the log says why", || cloud.server.log().contains("cannot reach OVN_Northbound"));
    Ovn::start_database(&cloud.controller, "nb");
    await_northbound(&cloud, port.id(), true);
    await_northbound(&cloud, doomed.id(), false);

    cloud.controller.sh(&format!("ovn-nbctl lsp-del {}", port.id()));
    await_northbound(&cloud, port.id(), true);
}

#[test]
fn a_server_with_an_empty_database_leaves_a_full_ovn_alone_and_says_why() {
    require_lab!("ovn-northd");
    let cloud = cloud().hosts(0).start();
    let network = cloud.api.network("precious");
    await_northbound(&cloud, network.id(), true);

    cloud
        .server
        .add_config(&format!("[DEFAULT]\nstate_path = {}/empty", cloud.controller.directory().display()));
    cloud.server.restart();
    let newcomer = cloud.api.network("newcomer");
    eventually("the log says why", || cloud.server.log().contains("so it is left as it is"));
    let rows = northbound(&cloud);
    assert!(rows.contains(network.id()) && !rows.contains(newcomer.id()));
}

#[test]
fn the_server_follows_the_leader_of_a_cluster_over_tls() {
    require_lab!("ovn-northd", "ovs-pki");
    let machine = Machine::new("controller");
    let home = machine.directory().display().to_string();
    machine.sh(&format!(
        "cd {home}; mkdir -p /run/openvswitch
         pki='ovs-pki --dir=pki --log=pki.log --batch'
         $pki init; $pki req+sign ovn switch; $pki req+sign baryon switch
         ovsdb-tool --election-timer=2000 create-cluster 1.db /usr/share/ovn/ovn-nb.ovsschema unix:{home}/1.raft
         for n in 2 3; do ovsdb-tool join-cluster $n.db OVN_Northbound unix:{home}/$n.raft unix:{home}/1.raft; done
         for n in 1 2 3; do
             ovsdb-server {home}/$n.db --remote=pssl:664$n:127.0.0.1 --remote=punix:{home}/$n.sock \\
                 -p ovn-privkey.pem -c ovn-cert.pem -C pki/switchca/cacert.pem \\
                 --detach --no-chdir --pidfile={home}/$n.pid -vconsole:off -vsyslog:off
         done
         for n in 2 3; do ovsdb-client --timeout=60 wait unix:{home}/$n.sock OVN_Northbound connected; done"
    ));
    let config = format!(
        "[ml2]\nmechanism_drivers = ovn\ntype_drivers = geneve\ntenant_network_types = geneve\n\
         [ovn]\novn_sb_connection = unix:{home}/absent.sock\n\
         ovn_nb_connection = ssl:127.0.0.1:6643,ssl:127.0.0.1:6642,ssl:127.0.0.1:6641\n\
         ovn_nb_private_key = {home}/baryon-privkey.pem\novn_nb_certificate = {home}/baryon-cert.pem\n\
         ovn_nb_ca_cert = {home}/pki/switchca/cacert.pem"
    );
    let server = Server::builder(BARYON).on(&machine, Ipv4Addr::LOCALHOST).config(&config).start();
    let write_one = || {
        let members = [1, 2, 3].map(|n| format!("unix:{home}/{n}.sock")).join(",");
        let find =
            format!("ovn-nbctl --db={members} --timeout=5 ls-list | grep {}", server.api.network("web").id());
        eventually("the cluster has the network", || machine.succeeds(&find));
    };
    write_one();

    let leader = wait_for("the log names the leader", || {
        server.log().rsplit_once("database at ssl:127.0.0.1:664").map(|(_, rest)| rest[..1].to_owned())
    });
    Ovn::kill(&machine, &leader);
    write_one();
}

/// The first leads.
fn two_servers(machine: &Machine, sql: &SqlServer, lease_time: u32) -> [Server; 2] {
    let ovn = Ovn.prepare_controller(machine);
    let config = format!(
        "{}[database]\nconnection = {}\n[baryon]\npeer_port = 0\nlease_time = {lease_time}\n[quotas]\nquota_port = -1",
        ovn.replace("/run/ovn", machine.path_from_outside("/run/ovn").to_str().unwrap()),
        sql.create("baryon")
    );
    [(); 2].map(|()| Server::builder(BARYON).config(&config).start())
}

#[test]
fn writes_on_any_server_wait_for_ovn_until_it_counts_as_away() {
    const BULK: i64 = 100;
    require_lab!("ovn-northd");
    if !Product::Postgres.require() {
        return;
    }
    let (machine, sql) = (Machine::new("controller"), Product::Postgres.start());
    let [leader, follower] = two_servers(&machine, &sql[0], 15);
    let network = follower.api.network("web");
    eventually("OVN has the network", || machine.sh("ovn-nbctl ls-list").contains(network.id()));
    let signal = |name| machine.sh(&format!("kill -{name} $(cat {}/nb.pid)", machine.directory().display()));

    signal("STOP");
    let ports = json!({"ports": vec![json!({"network_id": network.id()}); BULK as usize]});
    let mut made = 0;
    while made < LEAD + 3 * BULK {
        follower.api.post("ports", ports.clone()).expect(201);
        made += BULK;
        let is_away = leader.log().contains("so writes go on without it");
        assert!(made <= LEAD + BULK || is_away, "{made} ports were made ahead of OVN");
    }
    signal("CONT");
    let count = format!("ovn-nbctl lsp-list neutron-{} | wc -l", network.id());
    eventually("OVN has every port", || machine.sh(&count).trim().parse::<i64>().unwrap() >= made);
}

#[test]
fn of_two_servers_one_drives_ovn_and_the_other_takes_over_when_that_dies() {
    require_lab!("ovn-northd");
    if !Product::Postgres.require() {
        return;
    }
    let (machine, sql) = (Machine::new("controller"), Product::Postgres.start());
    let [first, second] = two_servers(&machine, &sql[0], 3);
    let write_one = || {
        let network = wait_for("a write", || {
            let reply = second.api.post("networks", json!({"network": {}}));
            reply.body["network"]["id"].as_str().map(String::from)
        });
        eventually("OVN has the network", || machine.sh("ovn-nbctl ls-list").contains(&network));
        machine.sh("ovn-nbctl get NB_Global . external_ids:baryon-epoch")
    };
    let epoch = write_one();
    first.kill();
    assert_ne!(write_one(), epoch);
}

#[test]
fn settings_that_cannot_work_stop_the_server_and_name_their_key() {
    let directory = tempfile::tempdir().unwrap();
    let absent = directory.path().join("absent").display().to_string();
    let files = ["private_key", "certificate", "ca_cert"]
        .map(|key| format!("ovn_nb_{key} = {absent}.pem"))
        .join("\n");
    for (ovn, complaint) in [
        ("ovn_sb_connection = 127.0.0.1".into(), "ovn_sb_connection: '127.0.0.1' is not an OVSDB address"),
        ("ovn_nb_connection = ssl:127.0.0.1:1".into(), "ovn_nb_connection: ssl: needs ovn_nb_private_key"),
        (format!("ovn_nb_connection = ssl:127.0.0.1:1\n{files}"), "absent.pem"),
    ] {
        let config = directory.path().join("server.conf");
        let common = format!(
            "[DEFAULT]\nstate_path = {}\nbind_port = 0\n[ml2]\nmechanism_drivers = ovn\n\
             [ovn]\novn_nb_connection = unix:{absent}\novn_sb_connection = unix:{absent}",
            directory.path().display()
        );
        fs::write(&config, format!("{common}\n{ovn}\n")).unwrap();
        let output = Command::new(BARYON).args(["serve", "--config-file"]).arg(config).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(complaint), "{said}");
    }
}
