//! Format 2, of release 0.2.

use baryon_model::{Kind, Software};
use serde_json::{Value, json};

use super::step::NewField;

pub const NEW_FIELDS: &[NewField] = &[
    NewField { kind: Kind::Agent, name: "software", implied: agents_software },
    NewField { kind: Kind::Agent, name: "stopped", implied: |_| json!(false) },
    NewField { kind: Kind::MechanismDriver, name: "software", implied: |_| json!(Software::first_release()) },
];

fn agents_software(agent: &Value) -> Value {
    json!(agent["job"].get("chassis").is_none().then(Software::first_release))
}
