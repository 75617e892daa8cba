//! The policy as its users see it, and beside the real oslo.policy.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use baryon_policy::{Credentials, Files, Policy, Target};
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
    Policy::new(&Files { file: Some(file), dirs: Vec::new(), default_rule: "default".into() })
        .map_err(|error| error.to_string())
}

fn verdict(policy: &Policy, rule: &str, caller: &Credentials) -> Option<bool> {
    policy.verdict(policy.rule(rule).unwrap(), caller)
}

#[test]
fn a_verdict_is_given_only_when_the_target_cannot_matter() {
    let policy = Policy::default();
    assert_eq!(verdict(&policy, "get_port", &caller("a", &["admin"])), Some(true));
    assert_eq!(verdict(&policy, "get_port", &caller("a", &["reader"])), None);
    assert_eq!(verdict(&policy, "update_port", &caller("a", &["reader"])), Some(false));
}

#[test]
fn a_caller_without_a_project_owns_nothing() {
    let policy = Policy::default();
    let unowned = Fields([("project_id", "")].into());
    assert!(!policy.allows(policy.rule("get_port").unwrap(), &caller("", &["reader"]), &unowned));
}

#[test]
fn the_admin_of_a_domain_or_of_the_system_is_refused() {
    let policy = Policy::default();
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
    assert_eq!(
        Vec::from_iter(policy.warnings().iter().map(|it| (&*it.rule, it.is_unused))),
        [("get_trunk", true)]
    );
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
        ("get_port: rule:x\nx: rule:get_port", ":2: x: it refers to itself: get_port -> x -> get_port"),
        ("get_port: field:port:name=~[", "get_port: '[' is not a supported pattern"),
        ("get_port:", "get_port: write its check as a string"),
        ("get_port: !", "put the ! in quotes"),
        ("- get_port", "write each rule as"),
        (&deep, "get_port: it nests"),
    ] {
        let error = with_overrides(text).unwrap_err();
        assert!(error.contains("policy.yaml:") && error.contains(expected), "{error}");
    }
}

#[test]
fn a_check_that_cannot_mean_what_it_says_is_named_by_its_line_and_opens_nothing() {
    for (check, warning) in [
        ("context_is_admin:True", "a token has no context_is_admin"),
        ("http://policy.example/", "no URL is called"),
        ("not https://policy.example/", "no URL is called"),
        ("rule:missing", "rule:default stands in"),
    ] {
        let policy = with_overrides(&format!("# ours\n'get_port': {check}")).unwrap();
        let said = policy.warnings()[0].to_string();
        assert!(said.contains("policy.yaml:2: get_port: ") && said.contains(warning), "{said}");
        let (stranger, target) = (caller("a", &["member"]), Fields([("project_id", "b")].into()));
        assert!(!policy.allows(policy.rule("get_port").unwrap(), &stranger, &target), "{check}");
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
        "networks:shared address_scopes:shared subnetpools:shared security_groups:shared address_groups:shared policies:shared",
        "shared",
        &["True", "False"],
    ),
    ("networks:router:external subnets:router:external", "router:external", &["True", "False"]),
];

fn random_rule(random: &mut fastrand::Rng, depth: u32) -> String {
    let simple = "role:admin role:Member @ ! rule:owner rule:shared 'a':%(project_id)s rule:missing \
        rule:shared_address_scopes project_name:netops user_name:ada user_domain_id:default project_domain:default \
        is_admin_project:True service_user_id:nova service_roles:service context_is_admin:True colour:red";
    let simple = Vec::from_iter(simple.split(' '));
    match if depth == 0 { 0 } else { random.u8(0..5) } {
        0 => random.choice(simple).unwrap().to_owned(),
        1 => format!("not {}", random_rule(random, depth - 1)),
        2 => format!("({})", random_rule(random, depth - 1)),
        3 => format!("{} and {}", random_rule(random, depth - 1), random_rule(random, depth - 1)),
        _ => format!("{} OR {}", random_rule(random, depth - 1), random_rule(random, depth - 1)),
    }
}

#[test]
fn defaults_and_random_files_decide_as_neutron_does() {
    let Some(python) = baryon_lab::rig::python("neutron") else { return };
    let mut random = fastrand::Rng::with_seed(1);
    let dir = tempfile::tempdir().unwrap();
    let mut names = Vec::from_iter((0..200).map(|n| format!("get_port:{n}")));
    let defaults = Policy::default();
    for name in BTreeSet::from_iter(defaults.names().filter_map(|name| name.strip_suffix(":tags"))) {
        names.extend([format!("{name}:tags"), format!("{name}s_tags").replace("cys_", "cies_")]);
    }
    fs::create_dir(dir.path().join("policy.d")).unwrap();
    for file in
        ["policy.yaml", "policy.d/10-a.yaml", "policy.d/9-b.json", "policy.d/README", "policy.d/.hidden"]
    {
        let some = random.choose_multiple(&names, names.len() / 4);
        let rules = some.into_iter().map(|name| (name, random_rule(&mut random, 4)));
        fs::write(dir.path().join(file), json!(BTreeMap::from_iter(rules)).to_string()).unwrap();
    }
    let (file, dirs) = (Some(dir.path().join("policy.yaml")), vec![dir.path().join("policy.d")]);
    let policy = Policy::new(&Files { file, dirs, default_rule: "default".into() }).unwrap();

    let (mut cases, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..150 {
        let mut roles = vec!["manager", "member", "reader", "member", "admin", "service", "advsvc"];
        roles.retain(|role| random.u8(0..if role.len() == 6 { 2 } else { 4 }) == 0);
        let mut caller = caller("a", &roles);
        let mut either = |names: [&str; 2]| names[random.usize(..2)].into();
        (caller.user_name, caller.project_name) = (either(["ada", "bob"]), either(["netops", "web"]));
        (caller.user_domain_id, caller.project_domain_id) =
            (either(["default", "d"]), either(["default", "d"]));
        caller.is_outside_admin_project = random.bool();
        let nova =
            Credentials { user_id: "nova".into(), roles: vec!["service".into()], ..Credentials::default() };
        caller.service = random.bool().then(|| nova.into());
        let (mut ours, mut target) = (BTreeMap::new(), json!({}));
        for (our_names, their_name, values) in FIELDS {
            let value = *random.choice(*values).unwrap();
            ours.extend(our_names.split(' ').map(|name| (name, value)));
            target[their_name] = value.to_lowercase().parse().map_or(value.into(), Value::Bool);
        }
        let service = caller.service.clone().unwrap_or_default();
        let creds = json!({
            "project_id": "a", "roles": roles, "user_name": caller.user_name, "project_name": caller.project_name,
            "user_domain_id": caller.user_domain_id, "project_domain_id": caller.project_domain_id,
            "is_admin_project": !caller.is_outside_admin_project,
            "service_user_id": service.user_id, "service_roles": service.roles,
        });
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
        json!({"directory": dir.path(), "rules": policy.names().collect::<Vec<_>>(), "cases": theirs})
    )
    .unwrap();
    let answers: BTreeMap<String, Vec<bool>> =
        serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();

    let mut compared = 0;
    for (name, rule, answers) in
        answers.iter().filter_map(|(name, all)| Some((name, policy.rule(name)?, all)))
    {
        for ((caller, target), answer) in cases.iter().zip(answers) {
            let context = format!("{name} {caller:?} {:?}", target.0);
            assert_eq!(policy.allows(rule, caller, target), *answer, "{context}");
            assert_ne!(policy.verdict(rule, caller), Some(!answer), "{context}");
        }
        compared += 1;
    }
    assert!(compared > 350, "only {compared} rules were compared");
}
