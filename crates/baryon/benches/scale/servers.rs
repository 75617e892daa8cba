//! The same load on one server and spread over three, on each database that they can share.

use std::thread;
use std::time::Duration;

use baryon_lab::{Product, Server, SqlServer};
use serde_json::json;

use crate::load::{Call, Load};

/// For each of three threads.
const CONNECTIONS: usize = 16;
const DURATION: Duration = Duration::from_secs(4);

pub fn three_beside_one() {
    println!("\n| Requests a second | One server | Three servers | Ratio | Errors |\n|---|---|---|---|---|");
    for product in [Product::Postgres, Product::MariaDb, Product::Galera] {
        let nodes = product.start();
        let (one, three) = (measure(&nodes[0], 1), measure(&nodes[0], 3));
        for (name, ((one, errors), (three, more))) in
            ["create", "show"].into_iter().zip(one.into_iter().zip(three))
        {
            let (ratio, errors) = (100.0 * three / one, errors + more);
            println!("| {product:?}, {name} a port | {one:.0} | {three:.0} | {ratio:.0}% | {errors} |");
        }
    }
}

/// The rates and errors of creating ports, and of showing one.
fn measure(database: &SqlServer, count: usize) -> [(f64, usize); 2] {
    let config = format!("[database]\nconnection = {}", database.create(&format!("of{count}")));
    let servers = Vec::from_iter((0..count).map(|_| crate::builder().config(&config).start()));
    let network = servers[0].api.network("net");
    servers[0].api.subnet(&network, "10.0.0.0/12");
    let port = servers[count - 1].api.port(&network);

    let body = json!({"port": {"network_id": network.id()}}).to_string();
    let create = || Call {
        method: "POST",
        path: "/v2.0/ports".into(),
        body: body.clone(),
        proof: "ip_address".into(),
    };
    let path = format!("/v2.0/ports/{}", port.id());
    let show = || Call { method: "GET", path: path.clone(), body: String::new(), proof: port.id().into() };
    let shown = spread(&servers, &show);
    eprintln!("{:?}, {count} serving: Create a port", database.product);
    [spread(&servers, &create), shown]
}

fn spread(servers: &[Server], call: &(impl Fn() -> Call + Sync)) -> (f64, usize) {
    let load = |server: &Server| {
        let load = Load {
            server: server.address(),
            token: "admin:admin",
            connections: CONNECTIONS,
            duration: DURATION,
        };
        load.run(|_, _| call())
    };
    thread::scope(|scope| {
        let threads =
            Vec::from_iter(servers.iter().cycle().take(3).map(|server| scope.spawn(|| load(server))));
        let figures = threads.into_iter().map(|thread| thread.join().expect("a load"));
        figures.fold((0.0, 0), |(rate, errors), figures| (rate + figures.rate, errors + figures.errors))
    })
}
