//! A small cloud on OVN: two networks behind a router, with a guest on each.

use baryon_model::{Port, Uuid};
use baryon_sim::cloud::{Cloud, chassis, update};
use serde_json::{Value, json};

pub struct Tenant {
    pub cloud: Cloud,
    pub public: Uuid,
    pub router: Uuid,
    /// At 10.0.0.5.
    pub web: Uuid,
    /// At 10.0.1.5.
    pub db: Uuid,
}

impl Tenant {
    pub fn new() -> Self {
        let mut cloud = Cloud::new(0);
        cloud.run(chassis(1, true)).unwrap();
        let (public, _) = cloud
            .network("203.0.113.0/24", json!({"router:external": true, "provider:network_type": "vlan"}));
        let router = cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
        let [web, db] = [0, 1].map(|n| {
            let (network, subnet) = cloud.network(&format!("10.0.{n}.0/24"), json!({}));
            cloud.run(json!({"AddInterface": [router, {"subnet_id": subnet}]})).unwrap();
            let fixed_ips = json!([{"ip_address": format!("10.0.{n}.5")}]);
            let port = cloud.create(
                "Port",
                json!({"network_id": network, "fixed_ips": fixed_ips, "binding:host_id": "host1"}),
            );
            let generation = cloud.snapshot.ports[port.into()].binding.generation;
            let wired = json!([{"port": port, "generation": generation, "wiring": "wired"}]);
            cloud.run(json!({"Observe": {"host": "host1", "ports": wired, "routers": []}})).unwrap();
            port
        });
        Self { cloud, public, router, web, db }
    }

    pub fn port(&self, id: Uuid) -> &Port {
        &self.cloud.snapshot.ports[id.into()]
    }

    #[track_caller]
    pub fn update(&mut self, kind: &str, id: Uuid, changes: Value) {
        self.cloud.run(update(kind, id, changes)).unwrap();
    }

    /// Makes `web` a subport of `db`.
    pub fn make_trunk(&mut self) {
        let subport = json!({"port_id": self.web, "segmentation_type": "vlan", "segmentation_id": 7});
        self.cloud.create("Trunk", json!({"port_id": self.db, "sub_ports": [subport]}));
    }

    /// Ways to leave the router's gateway with no chassis, while the guests' host lives on.
    pub fn with_no_place_for_the_gateway() -> [Self; 3] {
        let [mut disabled, mut dead, mut unmapped] = [(); 3].map(|()| Self::new());
        disabled.update("Agent", Uuid::from_u128(1), json!({"admin_state_up": false}));
        for (tenant, pointer, value) in
            [(&mut dead, "alive", json!(false)), (&mut unmapped, "chassis/bridge_mappings", json!({}))]
        {
            let mut other = chassis(2, true);
            *other.pointer_mut(&format!("/ObserveChassis/0/{pointer}")).unwrap() = value;
            tenant.cloud.run(other).unwrap();
            tenant.cloud.run(chassis(1, false)).unwrap();
        }
        [disabled, dead, unmapped]
    }
}
