//! `/ports/{id}/bindings` on the wire.

use baryon_lab::{FakeAgent, Server};
use serde_json::{Value, json};

use crate::BARYON;

#[test]
fn bindings_describe_themselves_and_refuse_what_neutron_refuses() {
    let server = Server::builder(BARYON)
        .config("[ml2]\ntenant_network_types = vxlan\n[ml2_type_vxlan]\nvni_ranges = 1:9")
        .start();
    let api = &server.api;
    let _agents =
        [("a", 1), ("b", 2)].map(|(host, last)| FakeAgent::register(api, host, [192, 0, 2, last].into()));
    let port =
        api.port_with(&api.network("net"), json!({"device_owner": "compute:nova", "binding:host_id": "a"}));
    let all = format!("ports/{}/bindings", port.id());
    let create = |binding: Value| api.post(&all, json!({"binding": binding}));

    let made = create(json!({"host": "b", "profile": null})).expect(201)["binding"].take();
    assert_eq!((&made["status"], &made["vif_type"]), (&json!("INACTIVE"), &json!("tap")));
    assert_eq!(made["vif_details"], port["binding:vif_details"]);
    assert_eq!(made["vif_details"]["bound_drivers"], json!({"0": "linuxbridge"}));
    let changed = api.put(&format!("{all}/b"), json!({"binding": {"profile": {"key": 1}}})).expect(200);
    assert_eq!(api.get(&format!("{all}/b")).expect(200), changed);

    for (reply, status, cause) in [
        (create(json!({})), 400, "host"),
        (create(json!({"host": "c", "vnic_type": "odd"})), 400, "odd"),
        (create(json!({"host": "c", "status": "ACTIVE"})), 400, "status"),
        (create(json!({"host": "b"})), 409, "already has"),
        (create(json!({"host": "c"})), 409, "no Linux bridge agent has registered as c"),
        (api.put(&format!("{all}/b"), json!({"binding": {"host": "a"}})), 400, "cannot change"),
        (api.put(&format!("{all}/a/activate"), Value::Null), 409, "already active"),
        (api.get(&format!("{all}/c")), 404, "no binding"),
        (api.member_of("admin").put(&format!("{all}/b/activate"), Value::Null), 403, "activate"),
    ] {
        assert!(reply.status == status && reply.error_message().contains(cause), "{cause}: {reply:?}");
    }

    assert_eq!(api.put(&format!("{all}/b/activate"), Value::Null).expect(200)["status"], "ACTIVE");
    assert_eq!(api.show("ports", port.id())["binding:profile"], json!({"key": 1}));
    assert_eq!(
        api.get(&format!("{all}?status=INACTIVE&fields=host")).body,
        json!({"bindings": [{"host": "a"}]})
    );
}
