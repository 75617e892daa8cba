use std::collections::BTreeSet;

use baryon_model::{Agent, Record, Software};
use serde_json::json;

use super::*;

const FIRST_RELEASE: &str = include_str!("../../../baryon/tests/releases/0.1.0/baryon.backup");

fn released_records() -> impl Iterator<Item = Value> {
    let lines = FIRST_RELEASE.lines().map(|line| line.parse::<Value>().unwrap());
    lines.filter_map(|line| line.get("record").cloned())
}

fn read(record: &Value) -> Result<Change> {
    decode(record["kind"].as_str().unwrap(), record["id"].as_str().unwrap(), &record["body"].to_string())
}

fn written(format: Format, record: &Change) -> Result<Value> {
    Ok(encode(format, record.key().0, record.after().unwrap())?.parse()?)
}

fn an_agent() -> Value {
    released_records().find(|record| record["kind"] == "agent").unwrap()
}

/// This fails when a record's JSON changes and no format says so.
#[test]
fn every_kind_of_record_is_written_in_format_1_as_the_first_release_wrote_it() {
    let mut kinds = BTreeSet::new();
    for stored in released_records() {
        let record = read(&stored).unwrap();
        assert_eq!(written(Format::V1, &record).unwrap(), stored["body"]);
        kinds.insert(record.key().0);
    }
    kinds.extend(v2::STEP.new_kinds);
    assert_eq!(Vec::from_iter(kinds), Kind::ALL);
}

#[test]
fn format_2_adds_its_fields_with_the_values_that_format_1_implies() {
    for mut stored in released_records() {
        let record = read(&stored).unwrap();
        if matches!(record.key().0, Kind::Agent | Kind::MechanismDriver) {
            stored["body"]["software"] = json!({"release": "0.1.0", "features": [
                "router_ports", "udplite_dccp_ports", "egress_limit", "ingress_limit", "dscp_marking", "minimum_bandwidth",
            ]});
        }
        if record.key().0 == Kind::Agent {
            stored["body"]["stopped"] = json!(false);
        }
        assert_eq!(written(Format::V2, &record).unwrap(), stored["body"]);
        assert_eq!(written(Format::V2, &read(&stored).unwrap()).unwrap(), stored["body"]);
    }
}

#[test]
fn a_chassis_has_no_software() {
    let mut stored = an_agent();
    stored["body"]["job"] = json!({"chassis": baryon_model::Chassis::default()});
    let record = read(&stored).unwrap();
    assert_eq!(Agent::delta(&record).unwrap().new.as_ref().unwrap().software, None);
    assert_eq!(written(Format::V1, &record).unwrap(), stored["body"]);
}

#[test]
fn what_format_1_has_no_room_for_is_refused_and_never_dropped() {
    let mut stored = an_agent();
    stored["body"]["software"] = json!(Software::this_release());
    let record = read(&stored).unwrap();
    assert!(admit(Format::V1, &record).unwrap_err().to_string().contains("baryon db upgrade"));
    admit(Format::V2, &record).unwrap();
}

#[test]
fn a_feature_of_format_2_is_kept_out_of_format_1() {
    for (kind, field, value) in [
        ("port", "subport", json!({"parent": Uuid::max(), "tag": 7})),
        ("router", "ecmp", json!(true)),
        ("network", "segments", json!([])),
        ("qos_rule", "demand", json!({"packet_minimum": ["any", 5]})),
        ("quota", "limits", json!({"trunk": 5})),
        ("rbac_policy", "object_kind", json!("subnetpool")),
    ] {
        let mut stored = released_records().find(|record| record["kind"] == kind).unwrap();
        admit(Format::V1, &read(&stored).unwrap()).unwrap();
        stored["body"][field] = value;
        let record = read(&stored).unwrap();
        assert!(matches!(admit(Format::V1, &record), Err(Error::NeedsUpgrade { .. })), "{kind}");
        assert_eq!(written(Format::V2, &record).unwrap(), stored["body"]);
    }
    let (id, meta) = (Uuid::max(), baryon_model::Meta::default());
    let scope = json!({"kind": "address_scope", "id": id, "body": {"id": id, "meta": meta, "ip_version": 4}});
    assert!(admit(Format::V1, &read(&scope).unwrap()).is_err());
}

#[test]
fn a_record_with_an_unknown_field_or_another_id_is_unreadable() {
    for (field, value) in [("colour", json!("red")), ("id", json!(Uuid::max()))] {
        for mut stored in released_records() {
            stored["body"][field] = value.clone();
            assert!(matches!(read(&stored), Err(Error::Unreadable { .. })), "{stored}");
        }
    }
}
