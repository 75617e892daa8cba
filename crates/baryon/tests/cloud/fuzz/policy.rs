//! Rules in oslo.policy's language.

use std::borrow::Cow;
use std::fs;

use baryon_policy::{Credentials, Policy, Target};
use serde_json::json;

use super::fuzz;

struct Anything;

impl Target for Anything {
    fn matches(&self, field: &str, value: &str) -> bool {
        field.len() > value.len()
    }

    fn text(&self, field: &str) -> Option<Cow<'_, str>> {
        Some(field.to_owned().into())
    }
}

#[test]
fn policy_rules() {
    let samples = [
        "(role:member and project_id:%(project_id)s) or not (rule:admin_only or @) and !",
        "field:port:device_owner=~^network:(dhcp|a+)$ or field:networks:shared=True",
        "'admin':%(network:project_id)s or True:%(shared)s or user_id:ada or rule:other",
    ];
    let words = [
        "(",
        ")",
        " not ",
        " and ",
        " or ",
        ":",
        "%(",
        ")s",
        "rule:",
        "rule:get_port ",
        "field:",
        "=~",
        "{9}",
        "[",
    ];
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    let caller =
        Credentials { project_id: "p".into(), roles: vec!["member".into()], ..Credentials::default() };
    fuzz(150, &samples, &words, |rule| {
        fs::write(&file, json!({"get_port": rule, "other": "role:reader"}).to_string()).unwrap();
        let Ok(policy) =
            Policy::new(&baryon_policy::Files { file: Some(file.path().into()), ..Default::default() })
        else {
            return false;
        };
        let rule = policy.rule("get_port").unwrap();
        let allows = policy.allows(rule, &caller, &Anything);
        assert!(policy.verdict(rule, &caller).is_none_or(|verdict| verdict == allows));
        true
    });
}
