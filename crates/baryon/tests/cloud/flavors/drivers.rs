//! The example driver, against the real server.

use baryon_lab::{Cloud, eventually, require_lab};
use serde_json::json;

use super::{Driver, PROVIDERS};
use crate::BARYON;

fn cloud() -> Cloud {
    Cloud::builder(BARYON).hosts(0).server_config(PROVIDERS).start()
}

/// What an operator sees of a driver.
fn health(driver: &Driver) -> &'static str {
    let all = driver.cloud.api.list("baryon/drivers");
    let shown = all.iter().find(|it| it["name"] == driver.name).unwrap();
    match ["connected", "behind"].map(|key| shown[key].as_bool().unwrap()) {
        [false, _] => "absent",
        [true, true] => "behind",
        [true, false] => "current",
    }
}

#[test]
fn a_driver_that_was_away_learns_all_that_it_missed() {
    require_lab!("python3");
    let cloud = cloud();
    let mut driver = Driver::new(&cloud, "4g");
    let (doomed, renamed) = (driver.router(), driver.router());
    driver.await_event("create router", &renamed);
    eventually("the driver is up to date", || health(&driver) == "current");
    assert_eq!(driver.events()[0]["metainfo"], "for telco.4g");

    driver.process = None;
    eventually("the driver is absent", || health(&driver) == "absent");
    cloud.api.delete("routers", doomed.id());
    cloud.api.update("routers", renamed.id(), json!({"name": "renamed"}));
    let new = driver.router();
    assert_eq!(new["status"], "ACTIVE");
    cloud.server.restart();

    driver.start();
    driver.await_event("delete router", &doomed);
    driver.await_event("update router", &renamed);
    driver.await_event("create router", &new);
    assert_eq!(driver.events().len(), 5);
}

#[test]
fn a_stalled_driver_shows_as_behind_and_delays_nobody() {
    require_lab!("python3");
    let cloud = cloud();
    let (stalled, lively) = (Driver::new(&cloud, "4g"), Driver::new(&cloud, "5g"));
    eventually("the driver is up to date", || health(&stalled) == "current");

    stalled.process.as_ref().unwrap().pause();
    let waiting = stalled.router();
    lively.await_event("create router", &lively.router());
    eventually("the driver is behind", || health(&stalled) == "behind");
    eventually("the other is not", || health(&lively) == "current");

    stalled.process.as_ref().unwrap().resume();
    stalled.await_event("create router", &waiting);
    eventually("it has caught up", || health(&stalled) == "current");
}

#[test]
fn a_drivers_error_shows_on_its_router_until_it_is_over() {
    require_lab!("python3");
    let cloud = cloud();
    let (api, driver) = (&cloud.api, Driver::new(&cloud, "4g"));
    let router = driver.router();
    api.add_interface(&router, &api.subnet(&api.network("web"), "10.0.0.0/24"));
    let set_routes = |routes| api.update("routers", router.id(), json!({"routes": routes}));

    set_routes(json!([{"destination": "172.16.0.0/24", "nexthop": "10.0.0.9"}]));
    let failed = api.await_status("routers", router.id(), "ERROR");
    assert!(failed.to_string().contains("this driver cannot do extra routes"), "{failed:?}");
    set_routes(json!([]));
    api.await_status("routers", router.id(), "ACTIVE");
}
