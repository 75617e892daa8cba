//! What works on every resource: filters, fields, order, pages, tags and revision numbers.

use baryon_lab::{Api, Resource};
use serde_json::{Value, json};

use super::tenant::Tenant;
use super::{assert_refused, serve};

fn names(api: &Api, query: &str) -> String {
    let mut all =
        Vec::from_iter(api.list(&format!("networks?{query}")).iter().map(|it| it.text("name").to_owned()));
    if !query.contains("sort_key") {
        all.sort();
    }
    all.concat()
}

#[test]
fn every_resource_is_found_by_each_of_its_plain_attributes() {
    let server = serve("");
    let api = &server.api;
    for sample in Tenant::populate(api).samples.values() {
        let shown = api.get(&format!("{}/{}", sample.collection, sample.id)).expect(200)[sample.key].take();
        for (name, value) in
            shown.as_object().unwrap().iter().filter(|(_, it)| !it.is_array() && !it.is_object())
        {
            if value.is_null() || name == "heartbeat_timestamp" {
                continue;
            }
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let query = |value: &str| {
                let pairs = [
                    (&**name, value),
                    ("fields", "id"),
                    ("sort_key", name),
                    ("sort_dir", "desc"),
                    ("limit", "99"),
                ];
                let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
                let mut body = api.get(&format!("{}?{query}", sample.collection)).expect(200);
                body.as_object_mut().unwrap().retain(|key, _| !key.ends_with("_links"));
                body.as_object().unwrap().values().next().unwrap().as_array().unwrap().clone()
            };
            let found = json!({"id": sample.id});
            assert!(query(&text).contains(&found), "{} by {name}={text}", sample.key);
            let other = value.as_bool().map_or("something else".into(), |value| (!value).to_string());
            assert!(!query(&other).contains(&found), "{} by {name}={other}", sample.key);
        }
        assert_refused(
            api.get(&format!("{}?colour=red", sample.collection)),
            400,
            "HTTPBadRequest",
            "colour",
        );
    }
}

#[test]
fn every_resource_obeys_if_match_and_keeps_its_tags() {
    let server = serve("");
    let api = &server.api;
    for sample in Tenant::populate(api).samples.values() {
        let path = format!("{}/{}", sample.collection, sample.id);
        let show = || api.get(&path).expect(200)[sample.key].take();
        let Some(revision) = show()["revision_number"].as_u64() else { continue };
        let at = |revision: u64| api.with_header("if-match", &format!("revision_number={revision}"));
        assert_refused(
            at(revision + 1).call("DELETE", &path, Value::Null),
            412,
            "RevisionNumberConstraintFailed",
            "",
        );
        if sample.key != "security_group_rule" {
            let change = json!({sample.key: {"description": "new"}});
            assert_eq!(
                at(revision).put(&path, change.clone()).expect(200)[sample.key]["revision_number"],
                revision + 1
            );
            assert_eq!(at(revision).put(&path, change).status, 412);
        }
        if show()["tags"].is_array() {
            api.put(&format!("{path}/tags"), json!({"tags": ["a", "b"]})).expect(200);
            api.call("PUT", &format!("{path}/tags/c%20d.json"), Value::Null).expect(201);
            api.call("DELETE", &format!("{path}/tags/a"), Value::Null).expect(204);
            assert_eq!(show()["tags"], json!(["b", "c d.json"]), "{}", sample.key);
            assert_refused(api.get(&format!("{path}/tags/a")), 404, "TagNotFound", "Tag a");
        }
    }
}

#[test]
fn filters_combine_as_in_neutron() {
    let server = serve("");
    let api = &server.api;
    for (name, up, tags) in
        [("a", true, json!(["x"])), ("b", false, json!(["x", "y"])), ("c", true, json!([]))]
    {
        api.create("networks", json!({"name": name, "admin_state_up": up, "tags": tags}));
    }
    for (query, expected) in [
        ("name=a&name=b", "ab"),
        ("name=a&name=b&admin_state_up=True", "a"),
        ("description=", "abc"),
        ("tags=x,y", "b"),
        ("tags-any=x,y", "ab"),
        ("not-tags=x,y", "ac"),
        ("not-tags-any=x,y", "c"),
        ("changed_since=2000-01-01T00:00:00Z", "abc"),
        ("changed_since=2999-01-01T00:00:00", ""),
        ("sort_key=admin_state_up&sort_dir=asc&sort_key=name&sort_dir=desc", "bca"),
    ] {
        assert_eq!(names(api, query), expected, "{query}");
    }
}

#[test]
fn links_lead_through_a_long_list_and_back() {
    let server = serve("[quotas]\nquota_network = -1");
    let api = &server.api;
    let all = Vec::from_iter((0..700).map(|number| json!({"name": format!("{:03}", number % 350)})));
    api.post("networks", json!({"networks": all})).expect(201);
    let order = "sort_key=name&sort_dir=desc&fields=id";
    let whole = api.list(&format!("networks?{order}"));
    assert_eq!(whole.len(), 700);

    let turn = |page: &Value, rel: &str| {
        let link = page["networks_links"].as_array()?.iter().find(|link| link["rel"] == rel)?;
        Some(api.get(link["href"].as_str()?.strip_prefix(&server.url())?).expect(200))
    };
    let ids = |pages: &[Value]| -> Vec<Value> {
        pages.iter().flat_map(|it| it["networks"].as_array().unwrap().clone()).collect()
    };
    let expected = Vec::from_iter(whole.iter().map(Resource::id).map(|id| json!({"id": id})));
    let first = api.get(&format!("networks?{order}&limit=150")).expect(200);
    let forwards = Vec::from_iter(std::iter::successors(Some(first), |page| turn(page, "next")));
    assert_eq!((forwards.len(), ids(&forwards)), (5, expected.clone()));
    let mut backwards =
        Vec::from_iter(std::iter::successors(forwards.last().cloned(), |page| turn(page, "previous")));
    backwards.reverse();
    assert_eq!(ids(&backwards), expected);
}
