//! Records a release: a cloud with every kind of record, real agents, and a driver of each kind.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use baryon_lab::{Api, Cloud, Resource, eventually, output_of};
use baryon_model::Uuid;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Answers, CONFIG, Conversation, recorded};
use crate::drivers::script::{Driver, bind_all};

const LISTS: &str = "address-groups agents baryon/credentials flavors floatingips networks ports qos/policies quotas \
    rbac-policies routers security-group-rules security-groups segments service_profiles subnetpools subnets";

#[test]
#[ignore = "run it once for each release, with RELEASE_BINARY naming its binary"]
fn a_release_is_recorded() {
    let binary = env::var("RELEASE_BINARY").unwrap();
    let version = output_of(std::process::Command::new(&binary).arg("--version"));
    let release = version.split_whitespace().last().unwrap();
    fs::create_dir_all(recorded(release, "")).unwrap();
    let absent_nova = "[nova]\nauth_type = none\nendpoint_override = http://127.0.0.1:9";
    let cloud = Cloud::builder(&binary).server_config(CONFIG).server_config(absent_nova).start();
    let (api, server, host) = (&cloud.api, &cloud.server, &cloud.hosts[0]);
    let (waiting, mut paths) = furnish(&cloud);
    let mut conversations = Vec::from(["fabric", "5g"].map(|name| Conversation {
        role: "driver".into(),
        token: api.token("driver", name),
        hello: json!({"versions": [1], "connectivity": "l2", "vnic_types": ["direct", "baremetal"]}),
        plan: Vec::new(),
        reports: Vec::new(),
    }));

    cloud.hosts.iter().for_each(|host| host.kill_agent());
    paths.extend(LISTS.split_whitespace().map(String::from));
    let answers: Answers = paths.into_iter().map(|path| (path.clone(), api.get(&path).expect(200))).collect();
    save(release, "answers.json", &answers);
    assert!(server.terminate().success());
    let (state, backup) = (server.state_path(), recorded(release, "baryon.backup"));
    eventually("the file is whole", || !state.join("baryon.db-wal").exists());
    fs::write(recorded(release, "baryon.db"), fs::read(state.join("baryon.db")).unwrap()).unwrap();
    let own_config = cloud.controller.directory().join("server.conf");
    output_of(
        cloud
            .controller
            .command(&binary)
            .args(["db", "backup"])
            .arg(&backup)
            .arg("--config-file")
            .arg(own_config),
    );
    server.start();

    let (url, heard) = host.enter(|| eavesdrop(server.address()));
    host.add_agent_config(&format!("[baryon]\nserver_url = {url}"));
    host.start_agent();
    let _guest = cloud.attach(0, &waiting);
    api.await_active(&waiting);
    host.kill_agent();
    conversations.push(overheard(&heard.lock().unwrap()));
    for conversation in &mut conversations {
        conversation.plan = conversation.plan_from(server);
    }
    save(release, "conversations.json", &conversations);
}

fn save(release: &str, file: &str, value: &impl Serialize) {
    fs::write(recorded(release, file), serde_json::to_string(value).unwrap() + "\n").unwrap();
}

/// Returns a port on the first host whose guest has yet to start, and the paths of the nested lists.
fn furnish(cloud: &Cloud) -> (Resource, Vec<String>) {
    let (api, public) = (&cloud.api, cloud.public_network());
    api.update("networks", public.id(), json!({"is_default": true}));
    let pool =
        json!({"name": "pool", "prefixes": ["10.8.0.0/16"], "default_prefixlen": 24, "is_default": true});
    api.create("subnetpools", pool);
    api.get("auto-allocated-topology/admin").expect(200);
    api.put("quotas/admin", json!({"quota": {"port": 99}})).expect(200);

    let web = api.create("networks", json!({"name": "web", "description": "\"Süß\"\n", "tags": ["a"]}));
    let route = json!({"destination": "10.9.0.0/16", "nexthop": "10.0.0.9"});
    let subnet = api.subnet_with(
        &web,
        "10.0.0.0/24",
        json!({"host_routes": [route], "dns_nameservers": ["192.0.2.53"]}),
    );
    api.subnet_with(&web, "fd00::/64", json!({"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}));
    let sharing = json!({"object_type": "network", "object_id": web.id(), "action": "access_as_shared", "target_tenant": "ada"});
    api.create("rbac-policies", sharing);
    let (router, gateway) = (api.router("router", &[&subnet]), json!({"network_id": public.id()}));
    api.update("routers", router.id(), json!({"external_gateway_info": gateway, "routes": [route]}));

    let guest = json!({
        "name": "guest", "device_owner": "compute:nova", "device_id": Uuid::new_v4(), "binding:host_id": "host1",
        "fixed_ips": [{"ip_address": "10.0.0.5"}], "security_groups": [group(api).id()], "dns_name": "guest",
        "allowed_address_pairs": [{"ip_address": "10.0.0.64/28"}], "binding:profile": {"a": 1.5},
        "extra_dhcp_opts": [{"opt_name": "mtu", "opt_value": "1400"}], "qos_policy_id": policy(api).id(),
    });
    let guest = api.port_with(&web, guest);
    api.create("floatingips", json!({"floating_network_id": public.id(), "port_id": guest.id()}));
    let moving =
        json!({"device_owner": "compute:nova", "device_id": Uuid::new_v4(), "binding:host_id": "host2"});
    let moving = api.port_with(&web, moving);
    api.update("ports", moving.id(), json!({"binding:profile": {"migrating_to": "host1"}}));
    let failed = api.port_with(&web, json!({"binding:host_id": "nowhere"}));
    let forwarder = api.create("floatingips", json!({"floating_network_id": public.id()}));
    let forwardings = format!("floatingips/{}/port_forwardings", forwarder.id());
    api.create(
        &forwardings,
        json!({
            "protocol": "tcp", "external_port_range": "2220:2229", "internal_port_range": "20:29",
            "internal_port_id": failed.id(), "internal_ip_address": failed.ip(),
        }),
    );

    Driver::start(
        api,
        "fabric",
        json!({"connectivity": "l2", "vnic_types": ["direct", "baremetal"]}),
        bind_all,
    );
    api.port_with(&web, json!({"binding:host_id": "host1", "binding:vnic_type": "direct"}));
    let profile = api.create("service_profiles", json!({"driver": "telco.5g", "metainfo": "slice 7"}));
    let flavor =
        api.create("flavors", json!({"service_type": "L3_ROUTER_NAT", "service_profiles": [profile.id()]}));
    let special = api.create("routers", json!({"flavor_id": flavor.id(), "external_gateway_info": gateway}));
    let core = api.network("core");
    api.add_interface(&special, &api.subnet(&core, "10.5.0.0/24"));
    api.create("floatingips", json!({"floating_network_id": public.id(), "port_id": api.port(&core).id()}));

    let ports = api.list(&format!("ports?device_id={}", router.id()));
    ports.iter().for_each(|port| drop(api.await_active(port)));
    (guest, vec![forwardings, format!("ports/{}/bindings", moving.id())])
}

fn group(api: &Api) -> Resource {
    let (group, friends) =
        (api.group("web"), api.create("address-groups", json!({"addresses": ["192.0.2.0/24"]})));
    let https = json!({"protocol": "tcp", "port_range_min": 443, "port_range_max": 443, "remote_address_group_id": friends.id()});
    api.rule(&group, https);
    api.rule(&group, json!({"protocol": "icmp", "port_range_min": 8, "remote_ip_prefix": "198.51.100.7/24"}));
    api.rule(&group, json!({"protocol": "112", "remote_group_id": group.id()}));
    group
}

fn policy(api: &Api) -> Resource {
    let policy = api.create("qos/policies", json!({"name": "slow"}));
    api.create(&format!("qos/policies/{}/bandwidth_limit_rules", policy.id()), json!({"max_kbps": 1000}));
    api.create(&format!("qos/policies/{}/dscp_marking_rules", policy.id()), json!({"dscp_mark": 26}));
    policy
}

/// Passes connections on to the server. Returns its own URL, and what each client has sent so far.
fn eavesdrop(server: std::net::SocketAddr) -> (String, Arc<Mutex<Vec<Vec<u8>>>>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (url, heard) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<Vec<u8>>>>::default());
    let log = heard.clone();
    thread::spawn(move || {
        for (number, mut client) in listener.incoming().flatten().enumerate() {
            let (mut upstream, log) = (TcpStream::connect(server).unwrap(), log.clone());
            let (mut from, mut to) = (upstream.try_clone().unwrap(), client.try_clone().unwrap());
            log.lock().unwrap().push(Vec::new());
            thread::spawn(move || io::copy(&mut from, &mut to));
            thread::spawn(move || {
                let mut bytes = [0; 4096];
                while let Ok(length @ 1..) = client.read(&mut bytes) {
                    log.lock().unwrap()[number].extend(&bytes[..length]);
                    upstream.write_all(&bytes[..length]).unwrap();
                }
            });
        }
    });
    (url, heard)
}

fn overheard(connections: &[Vec<u8>]) -> Conversation {
    let text = String::from_utf8(connections.concat()).unwrap();
    let bodies = |path: &str| -> Vec<Value> {
        let requests = text.split("POST ").filter(|request| request.starts_with(path));
        requests.map(|request| request.split_once("\r\n\r\n").unwrap().1.parse().unwrap()).collect()
    };
    let token = text.split("Bearer ").nth(1).unwrap().lines().next().unwrap().into();
    let (hello, reports) = (bodies("/baryon/agent/watch").remove(0), bodies("/baryon/agent/report"));
    Conversation { role: "agent".into(), token, hello, plan: Vec::new(), reports }
}
