//! The policy as its users see it.

mod beside_neutron;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;

use baryon_policy::{Credentials, Files, Policy, Target};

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
        with_overrides("get_vpnservice: rule:shared_vpn\n'get_port:name': rule:ours\nours: '!'").unwrap();
    assert_eq!(
        Vec::from_iter(policy.warnings().iter().map(|it| (&*it.rule, it.is_unused))),
        [("get_vpnservice", true)]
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
        ("get_port:    !  # nobody", "put the ! in quotes"),
        ("get_port: not 'role:reader'", "get_port: remove the quotes around 'role:reader'"),
        ("get_port: [role:a or role:b]", "get_port: write its check as a string"),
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
        ("rule:create_log", "what depends on it is denied"),
        ("rule:missing", "rule:default stands in"),
    ] {
        let policy = with_overrides(&format!("# ours\n'get_port': {check}")).unwrap();
        let said = policy.warnings()[0].to_string();
        assert!(said.contains("policy.yaml:2: get_port: ") && said.contains(warning), "{said}");
        let (stranger, target) = (caller("a", &["member"]), Fields([("project_id", "b")].into()));
        assert!(!policy.allows(policy.rule("get_port").unwrap(), &stranger, &target), "{check}");
    }
}
