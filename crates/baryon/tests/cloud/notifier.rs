//! What Nova hears of its guests' ports. A stand-in plays Nova.

use std::sync::{Arc, Mutex};

use baryon_lab::rig::Keystone;
use baryon_lab::{FakeAgent, FakeServer, Reply, Resource, Server, eventually};
use baryon_model::Uuid;
use serde_json::{Value, json};

use crate::BARYON;

const PLUGGED: &str = "network-vif-plugged";
const UNPLUGGED: &str = "network-vif-unplugged";
const DELETED: &str = "network-vif-deleted";
const CHANGED: &str = "network-changed";

#[derive(Default)]
struct Mood {
    down: bool,
    /// Instances that it answers with this code in place of 200.
    odd: Vec<(Value, u16)>,
    heard: Vec<Value>,
}

struct Site {
    server: Server,
    agent: FakeAgent,
    network: Resource,
    subnet: Resource,
    nova: FakeServer,
    mood: Arc<Mutex<Mood>>,
}

impl Site {
    fn new(login: &str) -> Self {
        let mood = Arc::new(Mutex::new(Mood::default()));
        let shared = mood.clone();
        let nova = FakeServer::start(move |asked| answer(&mut shared.lock().unwrap(), &asked.body));
        let server = Server::builder(BARYON)
            .config("[ml2]\ntenant_network_types = vxlan\n[ml2_type_vxlan]\nvni_ranges = 1:9")
            .config(&format!("{login}\nendpoint_override = {}/v2.1", nova.url()))
            .start();
        let agent = FakeAgent::register(&server.api, "host1", [192, 0, 2, 1].into());
        let network = server.api.network("net");
        let subnet = server.api.subnet(&network, "10.0.0.0/24");
        Self { server, agent, network, subnet, nova, mood }
    }

    fn without_keystone() -> Self {
        Self::new("[nova]\nauth_type = none")
    }

    fn port_of(&self, owner: &str) -> Resource {
        let device = json!({"device_owner": owner, "device_id": Uuid::new_v4(), "binding:host_id": "host1"});
        self.server.api.port_with(&self.network, device)
    }

    fn heard_of(&self, port: &Resource) -> Vec<String> {
        let mood = self.mood.lock().unwrap();
        let events = mood.heard.iter().filter(|event| event["tag"] == port.id());
        events.map(|event| event["name"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    fn await_events(&self, port: &Resource, names: &[&str]) {
        eventually("Nova has the events", || self.heard_of(port).len() >= names.len());
        assert_eq!(self.heard_of(port), names);
    }
}

fn answer(mood: &mut Mood, body: &Value) -> Option<Reply> {
    if mood.down {
        return None;
    }
    let mut events = body["events"].as_array().unwrap().clone();
    if events.iter().any(|event| mood.odd.contains(&(event["server_uuid"].clone(), 500))) {
        return Some(Reply::new(500, json!({"computeFault": {"message": "its cell is down"}})));
    }
    mood.heard.extend(events.clone());
    for event in &mut events {
        let odd = mood.odd.iter().find(|(instance, _)| *instance == event["server_uuid"]);
        event["code"] = odd.map_or(200, |&(_, code)| code).into();
    }
    let status = if events.iter().all(|event| event["code"] == 200) { 200 } else { 207 };
    Some(Reply::new(status, json!({"events": events})))
}

#[test]
fn nova_hears_a_ports_life_in_order_from_the_user_in_its_section() {
    let Some(keystone) = Keystone::find() else { return };
    let site = Site::new(&keystone.section("nova"));
    let (api, port, foreign) = (&site.server.api, site.port_of("compute:az1"), site.port_of("octavia"));
    site.agent.report_wired(&foreign);
    site.agent.report_wired(&port);
    api.update("ports", port.id(), json!({"name": "nothing that Nova caches"}));
    api.update("ports", port.id(), json!({"fixed_ips": [{"ip_address": "10.0.0.77"}]}));
    site.agent.report_down(&port);
    api.delete("ports", port.id());

    site.await_events(&port, &[PLUGGED, CHANGED, UNPLUGGED, DELETED]);
    assert_eq!(site.heard_of(&foreign), [""; 0]);
    let first = &site.nova.asked()[0];
    assert_eq!((&*first.method, &*first.path), ("POST", "/v2.1/os-server-external-events"));
    assert_eq!(
        first.body["events"][0],
        json!({"name": PLUGGED, "server_uuid": port["device_id"], "tag": port.id(), "status": "completed"})
    );
    assert_eq!(keystone.describe(&first.headers["x-auth-token"])["user"]["name"], "neutron");
}

#[test]
fn events_outlast_an_outage_of_nova_and_a_crash_of_the_server_in_each_ports_order() {
    let site = Site::without_keystone();
    site.mood.lock().unwrap().down = true;
    // More events than go into one request.
    let ports: Vec<_> = (0..40).map(|_| site.port_of("compute:nova")).collect();
    for port in &ports {
        site.agent.report_wired(port);
        site.agent.report_down(port);
    }
    eventually("the server has tried more than once", || site.nova.asked().len() > 1);
    site.server.restart();
    for port in &ports {
        site.agent.report_wired(port);
        site.server.api.delete("ports", port.id());
    }
    site.server.restart();

    site.mood.lock().unwrap().down = false;
    for port in &ports {
        site.await_events(port, &[UNPLUGGED, PLUGGED, DELETED]);
    }
}

#[test]
fn an_event_that_nova_has_no_use_for_is_sent_once_and_holds_up_no_other() {
    let site = Site::without_keystone();
    let [gone, hostless, usual] = [(); 3].map(|()| site.port_of("compute:nova"));
    site.mood.lock().unwrap().odd =
        vec![(gone["device_id"].clone(), 404), (hostless["device_id"].clone(), 422)];
    for port in [&gone, &hostless, &usual] {
        site.agent.report_wired(port);
    }
    site.await_events(&usual, &[PLUGGED]);
    site.agent.report_down(&usual);
    site.await_events(&usual, &[PLUGGED, UNPLUGGED]);
    assert_eq!([site.heard_of(&gone), site.heard_of(&hostless)], [[PLUGGED]; 2]);
}

#[test]
fn a_floating_ip_that_moves_is_a_change_of_both_ports() {
    let site = Site::without_keystone();
    let api = &site.server.api;
    let public = api.create("networks", json!({"router:external": true}));
    api.subnet(&public, "203.0.113.0/24");
    let router = api.router("router", &[&site.subnet]);
    api.update("routers", router.id(), json!({"external_gateway_info": {"network_id": public.id()}}));
    let [first, second] = [(); 2].map(|()| site.port_of("compute:nova"));

    let floating =
        api.create("floatingips", json!({"floating_network_id": public.id(), "port_id": first.id()}));
    site.await_events(&first, &[CHANGED]);
    api.update("floatingips", floating.id(), json!({"port_id": second.id()}));
    site.await_events(&second, &[CHANGED]);
    api.delete("floatingips", floating.id());
    site.await_events(&second, &[CHANGED, CHANGED]);
    site.await_events(&first, &[CHANGED, CHANGED]);
}

#[test]
fn an_event_that_nova_fails_on_holds_up_only_its_own_port() {
    let site = Site::without_keystone();
    site.mood.lock().unwrap().down = true;
    let ports = [(); 9].map(|()| site.port_of("compute:nova"));
    for port in &ports {
        site.agent.report_wired(port);
        site.agent.report_down(port);
    }
    *site.mood.lock().unwrap() = Mood { odd: vec![(ports[0]["device_id"].clone(), 500)], ..Mood::default() };
    ports[1..].iter().for_each(|port| site.await_events(port, &[PLUGGED, UNPLUGGED]));
    assert_eq!(site.heard_of(&ports[0]), [""; 0]);
    site.mood.lock().unwrap().odd.clear();
    site.await_events(&ports[0], &[PLUGGED, UNPLUGGED]);
}

#[test]
fn a_projects_event_passes_the_backlog_of_another() {
    let site = Site::without_keystone();
    site.mood.lock().unwrap().down = true;
    let (api, network) = (&site.server.api, site.server.api.network("crowded"));
    let port = json!({"network_id": network.id(), "project_id": "noisy", "device_owner": "compute:nova",
                      "device_id": Uuid::new_v4()});
    api.post("ports", json!({"ports": vec![port; 400]})).expect(201);
    api.subnet_with(&network, "fd00::/64", json!({"ipv6_address_mode": "slaac"}));
    let quiet = site.port_of("compute:nova");
    site.agent.report_wired(&quiet);
    let asked = site.nova.asked().len();
    eventually("the server has tried again", || site.nova.asked().len() > asked + 1);

    site.mood.lock().unwrap().down = false;
    eventually("Nova has them all", || site.mood.lock().unwrap().heard.len() == 401);
    assert!(site.mood.lock().unwrap().heard[..2].iter().any(|event| event["tag"] == quiet.id()));
}

#[test]
fn an_event_that_nova_has_long_stopped_waiting_for_is_not_sent() {
    let site = Site::without_keystone();
    site.mood.lock().unwrap().down = true;
    let port = site.port_of("compute:nova");
    site.agent.report_wired(&port);
    site.server.api.delete("ports", port.id());
    site.server.kill();
    let two_hours_earlier = "UPDATE baryon_records \
        SET body = json_set(body, '$.meta.created_at', unixepoch() - 7200) WHERE kind = 'notice'";
    let database = rusqlite::Connection::open(site.server.state_path().join("baryon.db")).unwrap();
    assert_eq!(database.execute(two_hours_earlier, []), Ok(2));
    drop(database);

    site.mood.lock().unwrap().down = false;
    site.server.start();
    site.await_events(&port, &[DELETED]);
}
