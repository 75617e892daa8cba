//! An external mechanism driver that does as a test says.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};
use std::thread;

use baryon_lab::{Api, Resource, wait_for};
use serde_json::{Value, json};

/// It runs until its server ends.
#[derive(Clone)]
pub struct Driver {
    api: Api,
    /// By kind and id.
    plan: Arc<Mutex<BTreeMap<String, Value>>>,
}

impl Driver {
    /// `declared` is part of its hello. It says nothing to a question for which `answer` has nothing.
    pub fn start(admin: &Api, name: &str, mut declared: Value, answer: fn(&Value) -> Option<Value>) -> Self {
        let api = admin.with_header("authorization", &format!("Bearer {}", admin.token("driver", name)));
        declared["versions"] = json!([1]);
        let stream = api.request("POST", "/baryon/driver/watch").json(&declared).send().unwrap();
        assert_eq!(stream.status(), 200);
        let driver = Self { api, plan: Arc::default() };
        let own = driver.clone();
        thread::spawn(move || {
            for line in BufReader::new(stream).lines().map_while(Result::ok) {
                let message: Value = serde_json::from_str(&line).unwrap();
                let all = |part: &str| message[part].as_array().into_iter().flatten();
                let mut plan = own.plan.lock().unwrap();
                all("delete").for_each(|gone| drop(plan.remove(&key(gone))));
                plan.extend(all("put").map(|item| (key(item), item.clone())));
                for question in all("put").filter(|item| item["kind"] == "question") {
                    answer(question).into_iter().for_each(|verdict| own.answer(question, verdict));
                }
            }
        });
        driver
    }

    pub fn answer(&self, question: &Value, mut verdict: Value) {
        (verdict["id"], verdict["generation"]) = (question["id"].clone(), question["generation"].clone());
        self.report(json!({"answers": [verdict]}));
    }

    pub fn report(&self, mut report: Value) {
        report["revision"] = 0.into();
        self.api.post("/baryon/driver/report", report).expect(204);
    }

    pub fn item(&self, kind: &str, port: &Resource) -> Option<Value> {
        self.plan.lock().unwrap().get(&key(&json!({"kind": kind, "id": port.id()}))).cloned()
    }

    #[track_caller]
    pub fn await_item(&self, kind: &str, port: &Resource, test: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("the driver has the {kind}"), || self.item(kind, port).filter(&test))
    }
}

fn key(item: &Value) -> String {
    format!("{} {}", item["kind"], item["id"])
}

/// Takes any port, on the first segment on offer.
pub fn bind_all(question: &Value) -> Option<Value> {
    Some(
        json!({"answer": "bind", "segment": question["segments"][0], "vif_type": "ovs", "vif_details": {"own": 1}}),
    )
}
