//! Router `edge` joins the first two networks to the outside, and `inner` joins the third to the second.

use std::net::IpAddr;

use baryon_lab::{Api, Cloud, Guest, OUTSIDE_IPV6, Resource};
use fastrand::Rng;
use serde_json::json;

pub struct Routers {
    public: Resource,
    edge: Resource,
    inner: Resource,
    /// The port of `inner` on the second network.
    leg: Resource,
    floating: Resource,
    forwarding: Resource,
}

impl Routers {
    pub fn new(cloud: &Cloud, second: &Resource, subnets: &[[Resource; 2]; 3]) -> Self {
        let (api, public) = (&cloud.api, cloud.public_network());
        api.subnet_with(
            &public,
            "2001:db8:ffff::/64",
            json!({"enable_dhcp": false, "gateway_ip": OUTSIDE_IPV6}),
        );
        let edge = api.router("edge", &Vec::from_iter(subnets[..2].iter().flatten()));
        let (inner, leg) = (api.router("inner", &subnets[2].each_ref()), api.port(second));
        api.put(&format!("routers/{}/add_router_interface", inner.id()), json!({"port_id": leg.id()}))
            .expect(200);
        api.update("routers", edge.id(), json!({"external_gateway_info": {"network_id": public.id()}}));
        let gateway =
            api.list(&format!("ports?device_id={}&network_id={}", edge.id(), public.id())).remove(0);
        cloud.outside().ip(&format!(
            "route add 10.0.0.0/16 via {}\nroute add fd00::/16 via {}",
            gateway.ip(),
            gateway.ipv6()
        ));
        let [floating, forwarding] =
            [(); 2].map(|()| api.create("floatingips", json!({"floating_network_id": public.id()})));
        Self { public, edge, inner, leg, floating, forwarding }
    }

    pub fn floating_ip(&self) -> IpAddr {
        self.floating.text("floating_ip_address").parse().unwrap()
    }

    pub fn forwarding_ip(&self) -> IpAddr {
        self.forwarding.text("floating_ip_address").parse().unwrap()
    }

    /// Their routes, SNAT, and where the floating IP and the forwarding lead.
    pub fn change(&self, api: &Api, guests: &[Guest], random: &mut Rng) {
        let mut some_of = |routes: [(&str, String); 2]| {
            let kept = routes.into_iter().filter(|_| random.u8(..4) > 0);
            Vec::from_iter(
                kept.map(|(destination, nexthop)| json!({"destination": destination, "nexthop": nexthop})),
            )
        };
        let outward = some_of([("0.0.0.0/0", "10.0.1.1".into()), ("::/0", "fd00:0:0:1::1".into())]);
        let inward = some_of([
            ("10.0.2.0/24", self.leg.ip().to_string()),
            ("fd00:0:0:2::/64", self.leg.ipv6().to_string()),
        ]);
        api.update("routers", self.inner.id(), json!({"routes": outward}));
        let gateway = json!({"network_id": self.public.id(), "enable_snat": random.u8(..4) > 0});
        api.update("routers", self.edge.id(), json!({"routes": inward, "external_gateway_info": gateway}));

        let forwardings = format!("floatingips/{}/port_forwardings", self.forwarding.id());
        api.list(&forwardings).iter().for_each(|old| api.delete(&forwardings, old.id()));
        let floats = random.usize(..3);
        api.update("floatingips", self.floating.id(), json!({"port_id": guests[floats].port.id()}));
        let target = &guests[(floats + random.usize(1..3)) % 3];
        let forwarding = json!({"protocol": "tcp", "external_port": 8080, "internal_port": 80,
            "internal_port_id": target.port.id(), "internal_ip_address": target.ip()});
        api.post(&forwardings, json!({"port_forwarding": forwarding})).expect(201);
    }
}
