//! The policy as its users see it, and beside the real oslo.policy.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use baryon_policy::{Credentials, Policy, Target};
use serde_json::{Value, json};

struct Fields(BTreeMap<&'static str, &'static str>);

impl Target for Fields {
    fn matches(&self, field: &str, value: &str) -> bool {
        self.0.get(field) == Some(&value)
    }

    fn text(&self, field: &str) -> Option<Cow<'_, str>> {
        self.0.get(field).map(|text| Cow::from(*text))
    }
}

fn caller(project: &str, roles: &[&str]) -> Credentials {
    let roles = roles.iter().map(|role| (*role).into()).collect();
    Credentials { project_id: project.into(), roles, ..Credentials::default() }
}

fn with_overrides(text: &str) -> Result<Policy, String> {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("policy.yaml");
    fs::write(&file, text).unwrap();
    Policy::new(Some(&file)).map_err(|error| error.to_string())
}

fn verdict(policy: &Policy, rule: &str, caller: &Credentials) -> Option<bool> {
    policy.verdict(policy.rule(rule).unwrap(), caller)
}

#[test]
fn a_verdict_is_given_only_when_the_target_cannot_matter() {
    let policy = Policy::new(None).unwrap();
    assert_eq!(verdict(&policy, "get_port", &caller("a", &["admin"])), Some(true));
    assert_eq!(verdict(&policy, "get_port", &caller("a", &["reader"])), None);
    assert_eq!(verdict(&policy, "update_port", &caller("a", &["reader"])), Some(false));
}

#[test]
fn a_caller_without_a_project_owns_nothing() {
    let policy = Policy::new(None).unwrap();
    let unowned = Fields([("project_id", "")].into());
    assert!(!policy.allows(policy.rule("get_port").unwrap(), &caller("", &["reader"]), &unowned));
}

#[test]
fn the_admin_of_a_domain_or_of_the_system_is_refused() {
    let policy = Policy::new(None).unwrap();
    let of_domain = Credentials { domain_id: "default".into(), ..caller("", &["admin"]) };
    let of_system = Credentials { system_scope: "all".into(), ..caller("", &["admin"]) };
    assert_eq!(verdict(&policy, "get_port", &of_domain), Some(false));
    assert_eq!(verdict(&policy, "get_port", &of_system), Some(false));
}

#[test]
fn every_form_of_file_overrides_the_defaults() {
    for text in [
        "context_is_admin: role:NetOps\n",
        "\u{feff}# ours\r\n\"context_is_admin\": \"role:netops\"\r\n",
        "{\n\t\"context_is_admin\": \"role:netops\"\n}",
        r#"{"context_is_admin": [["role:netops", "@"], [], "role:other"]}"#,
    ] {
        let policy = with_overrides(text).unwrap();
        assert_eq!(verdict(&policy, "update_quota", &caller("a", &["netops"])), Some(true), "{text}");
        assert_eq!(verdict(&policy, "update_quota", &caller("a", &["admin"])), Some(false), "{text}");
    }
}

#[test]
fn an_empty_file_changes_nothing() {
    for text in ["", "#\"get_port\": \"!\"\n", "{}"] {
        assert_eq!(verdict(&with_overrides(text).unwrap(), "get_port", &caller("a", &["admin"])), Some(true));
    }
}

#[test]
fn rules_of_absent_features_are_listed_and_do_no_harm() {
    let policy =
        with_overrides("get_trunk: rule:shared_trunk\n'get_port:name': rule:ours\nours: '!'").unwrap();
    assert_eq!(policy.unused_overrides(), ["get_trunk"]);
    assert_eq!(verdict(&policy, "get_port:name", &caller("a", &["admin"])), Some(false));
}

#[test]
fn old_spellings_of_an_owner_still_work() {
    let policy = with_overrides("get_port: tenant_id:%(ext_parent_floatingip:tenant_id)s").unwrap();
    let target = Fields([("parent:project_id", "a")].into());
    assert!(policy.allows(policy.rule("get_port").unwrap(), &caller("a", &[]), &target));
}

#[test]
fn a_mistake_names_its_file_its_rule_and_its_cause() {
    let deep = format!("get_port: '{}@'", "(".repeat(100_000));
    for (text, expected) in [
        ("get_port: role:a role:b", "get_port: write 'and' or 'or' before role:b"),
        ("get_port: (role:a", "get_port: a ( is not closed"),
        ("get_port: role:a)", "get_port: a ) has no ("),
        ("get_port: role:a or", "get_port: it ends where"),
        ("get_port: admin", "get_port: 'admin' is not a check"),
        ("get_port: rule:x\nx: rule:missing", "x: rule:missing is not defined"),
        ("get_port: rule:x\nx: rule:get_port", "x: it refers to itself: get_port -> x -> get_port"),
        ("get_port: http://policy.example/", "get_port: checks that call a URL"),
        ("get_port: field:port:name=~[", "get_port: '[' is not a supported pattern"),
        ("get_port: colour:red", "get_port: 'colour' is not known"),
        ("get_port:", "get_port: write its check as a string"),
        ("get_port: !", "put the ! in quotes"),
        ("- get_port", "write each rule as"),
        (&deep, "get_port: it nests"),
    ] {
        let error = with_overrides(text).unwrap_err();
        assert!(error.contains("policy.yaml: ") && error.contains(expected), "{error}");
    }
}

/// Each field as Baryon's targets name it, as Neutron's do, and the values that matter.
const FIELDS: &[(&str, &str, &[&str])] = &[
    ("project_id", "project_id", &["a", "b"]),
    ("network:project_id", "network:project_id", &["a", "b"]),
    ("security_group:project_id", "security_group:project_id", &["a", "b"]),
    ("parent:project_id", "ext_parent:project_id", &["a", "b"]),
    ("port:device_owner", "device_owner", &["", "network:dhcp", "compute:nova", "x-network:"]),
    ("rbac_policy:target_tenant", "target_tenant", &["*", "b"]),
    ("rbac_policy:target_project", "target_project", &["*", "b"]),
    (
        "networks:shared subnetpools:shared security_groups:shared address_groups:shared policies:shared",
        "shared",
        &["True", "False"],
    ),
    ("networks:router:external subnets:router:external", "router:external", &["True", "False"]),
];

fn random_rule(random: &mut fastrand::Rng, depth: u32) -> String {
    let simple = ["role:admin", "role:Member", "@", "!", "rule:owner", "rule:shared", "'a':%(project_id)s"];
    match if depth == 0 { 0 } else { random.u8(0..5) } {
        0 => random.choice(simple).unwrap().to_owned(),
        1 => format!("not {}", random_rule(random, depth - 1)),
        2 => format!("({})", random_rule(random, depth - 1)),
        3 => format!("{} and {}", random_rule(random, depth - 1), random_rule(random, depth - 1)),
        _ => format!("{} OR {}", random_rule(random, depth - 1), random_rule(random, depth - 1)),
    }
}

#[test]
fn defaults_and_random_rules_decide_as_neutron_does() {
    let Some(python) = baryon_lab::rig::python("neutron") else { return };
    let mut random = fastrand::Rng::with_seed(1);
    let overrides: BTreeMap<_, _> =
        (0..200).map(|n| (format!("get_port:{n}"), random_rule(&mut random, 4))).collect();
    let policy = with_overrides(&json!(overrides).to_string()).unwrap();

    let (mut cases, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..150 {
        let mut roles = vec!["manager", "member", "reader", "member", "admin", "service", "advsvc"];
        roles.retain(|role| random.u8(0..if role.len() == 6 { 2 } else { 4 }) == 0);
        let mut caller = caller("a", &roles);
        caller.service_roles.extend(random.bool().then(|| "service".into()));
        let (mut ours, mut target) = (BTreeMap::new(), json!({}));
        for (our_names, their_name, values) in FIELDS {
            let value = *random.choice(*values).unwrap();
            ours.extend(our_names.split(' ').map(|name| (name, value)));
            target[their_name] = value.to_lowercase().parse().map_or(value.into(), Value::Bool);
        }
        let creds = json!({"project_id": "a", "roles": roles, "service_roles": caller.service_roles});
        theirs.push(json!({"creds": creds, "target": target}));
        cases.push((caller, Fields(ours)));
    }

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/neutron_decides.py");
    let mut child = Command::new(python)
        .args(["-Wignore", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    write!(
        child.stdin.take().unwrap(),
        "{}",
        json!({"overrides": overrides, "rules": policy.names().collect::<Vec<_>>(), "cases": theirs})
    )
    .unwrap();
    let answers: BTreeMap<String, Vec<bool>> =
        serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();

    let mut compared = 0;
    for (name, rule, answers) in
        answers.iter().filter_map(|(name, all)| Some((name, policy.rule(name)?, all)))
    {
        for ((caller, target), answer) in cases.iter().zip(answers) {
            let context = format!("{name} {:?} {caller:?} {:?}", overrides.get(name), target.0);
            assert_eq!(policy.allows(rule, caller, target), *answer, "{context}");
            assert_ne!(policy.verdict(rule, caller), Some(!answer), "{context}");
        }
        compared += 1;
    }
    assert!(compared > 400, "only {compared} rules were compared");
}
