//! Generated policy files, which Baryon and the real Neutron both decide by. `SEED` picks others.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use baryon_lab::{output_of, rig};
use baryon_policy::{Credentials, Files, Policy, Remark, Target};
use fastrand::Rng;
use serde_json::{Value, json};

use super::caller;

const CHECKS: &str = "role:admin role:Member roles:reader @ ! rule:owner rule:shared rule:admin_only rule:missing \
    rule:shared_address_scopes project_id:%(network:project_id)s project_id:%(network_project_id)s \
    project_name:netops user_name:ada user_domain_id:default project_domain:default is_admin_project:True \
    service_user_id:nova service_user_id:None service_roles:service service_roles:None system_scope:None \
    is_admin:True is_admin:False has_global_access:True context_is_admin:True colour:red \
    'a':%(project_id)s True:%(shared)s True:%(router:external)s field:networks:shared=yes field:networks:shared=0 \
    field:networks:project_id=a field:port:device_owner=true field:port:device_owner=~.*:nova";

/// Mistakes, and checks that only Neutron can answer. Baryon may refuse these, or deny more with a warning.
const ODD_CHECKS: &str = "'role:admin' \"role:reader\" 'a':'a' admin role: :admin && ( ) and None:%(qos_policy_id)s \
    1.0:1.0 role:100% project_id:a rule:create_log can_set_project_id:True is_admin:true";

/// Whole rules of that kind, as YAML.
const ODD_RULES: &[&str] = &[
    "",
    "  !",
    "! # nobody",
    "@",
    "false",
    "' '",
    "['']",
    "[['']]",
    "[[], '']",
    "[role:admin or role:member]",
    "[[not role:admin]]",
    "[['(role:member)']]",
    "{role: admin}",
    "\"role:admin",
];

/// A request's target as Neutron has it, and the values that matter.
const FIELDS: &[(&str, &[&str])] = &[
    ("project_id", &["a", "b"]),
    ("network:project_id", &["a", "b"]),
    ("security_group:project_id", &["a", "b"]),
    ("ext_parent:project_id", &["a", "b"]),
    ("device_owner", &["", "network:dhcp", "compute:nova", "x-network:", "true"]),
    ("target_tenant", &["*", "b"]),
    ("target_project", &["*", "b"]),
    ("shared", &["True", "False"]),
    ("router:external", &["True", "False"]),
];

#[derive(Debug)]
struct Case {
    caller: Credentials,
    target: BTreeMap<&'static str, &'static str>,
}

impl Target for Case {
    fn matches(&self, field: &str, value: &str) -> bool {
        self.text(field).is_some_and(|text| match &*text {
            "True" => matches!(value, "True" | "yes"),
            "False" => matches!(value, "False" | "0"),
            text => text == value,
        })
    }

    fn text(&self, field: &str) -> Option<Cow<'_, str>> {
        let name = match field.split_once(':') {
            Some(("parent", "project_id")) => "ext_parent:project_id",
            None | Some((_, "project_id")) => field,
            Some((_resource, attribute)) => attribute,
        };
        self.target.get(name).map(|text| Cow::from(*text))
    }
}

impl Case {
    fn random(random: &mut Rng) -> Self {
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
        Self { caller, target: FIELDS.iter().map(|(name, values)| (*name, pick(random, values))).collect() }
    }

    fn for_neutron(&self) -> Value {
        let typed =
            |text: &str| if matches!(text, "True" | "False") { json!(text == "True") } else { json!(text) };
        let mut target = Value::from_iter(self.target.iter().map(|(name, text)| (*name, typed(text))));
        // Neutron would look this up in its database.
        target["network_project_id"] = target["network:project_id"].clone();
        target["qos_policy_id"] = Value::Null;
        let (caller, service) = (&self.caller, self.caller.service.as_ref());
        let creds = json!({
            "project_id": caller.project_id, "roles": caller.roles,
            "user_name": caller.user_name, "project_name": caller.project_name,
            "user_domain_id": caller.user_domain_id, "project_domain_id": caller.project_domain_id,
            "is_admin_project": !caller.is_outside_admin_project,
            "service_user_id": service.map(|it| &it.user_id), "service_roles": service.map(|it| &it.roles),
        });
        json!({"creds": creds, "target": target})
    }
}

fn seeded() -> Rng {
    Rng::with_seed(env::var("SEED").map_or(1, |seed| seed.parse().expect("a number")))
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

fn random_rule(random: &mut Rng, depth: u32) -> String {
    let kind = if depth == 0 { 0 } else { random.u8(0..5) };
    let mut part = || random_rule(random, depth - 1);
    match kind {
        0 => pick(random, &words(CHECKS)).to_owned(),
        1 => format!("not {}", part()),
        2 => format!("({})", part()),
        3 => format!("{} and {}", part(), part()),
        _ => format!("{} OR {}", part(), part()),
    }
}

/// A rule in one of the ways that YAML has to write it.
fn random_value(random: &mut Rng) -> String {
    let rule = random_rule(random, 2);
    match random.u8(0..8) {
        0 => format!("'{}'", rule.replace('\'', "''")),
        1 => format!("role:reader and {rule}"),
        2 => format!("{}\n  {}", pick(random, &[">", ">-", "|"]), rule.replace(' ', "\n  ")),
        3 => format!("\"{}\"", rule.replace(' ', "\n    ")),
        4 => {
            let mut checks = || Vec::from_iter((0..random.u8(0..3)).map(|_| random_rule(random, 0)));
            json!([checks(), checks()]).to_string()
        }
        5 => pick(random, &["\"\"", "[]", "\n  - role:admin\n  - [role:member, 'rule:owner']"]).into(),
        _ => format!("\"{rule}\"{}", pick(random, &["", "  # ours: !"])),
    }
}

/// A file with some of these rules, a few of them twice.
fn random_file(random: &mut Rng, names: &[&str]) -> String {
    let mut text = pick(random, &["", "", "---\n", "# Zoë's\n\n", "\u{feff}"]).to_owned();
    for _ in 0..random.u8(0..5) {
        let (name, quote) = (pick(random, names), pick(random, &["\"", "'", ""]));
        let (start, colon) =
            (pick(random, &["", "\n", "#\"get_port\": \"@\"\n"]), pick(random, &[": ", " :   "]));
        text += &format!("{start}{quote}{name}{quote}{colon}{}\n", random_value(random));
    }
    text.replace('\n', pick(random, &["\n", "\n", "\r\n"]))
}

fn write(dir: &Path, file: &str, text: &str) {
    let path = dir.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn load(dir: &Path) -> Result<Policy, Remark> {
    Policy::new(&Files {
        file: Some(dir.join("policy.yaml")).filter(|file| file.exists()),
        dirs: Vec::from_iter(Some(dir.join("policy.d")).filter(|dir| dir.exists())),
        ..Files::default()
    })
}

type Answers = BTreeMap<String, Vec<bool>>;

/// For each directory, nothing if Neutron would not start with it.
fn ask_neutron(python: &Path, dirs: &[&Path], rules: &[&str], cases: &[Case]) -> Vec<Option<Answers>> {
    let cases = Vec::from_iter(cases.iter().map(Case::for_neutron));
    let request = tempfile::NamedTempFile::new().unwrap();
    fs::write(&request, json!({"directories": dirs, "rules": rules, "cases": cases}).to_string()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/policy/neutron_decides.py");
    serde_json::from_str(&output_of(Command::new(python).args(["-Wignore", script]).arg(request.path())))
        .unwrap()
}

/// The first answer that is not Neutron's.
fn difference(policy: &Policy, cases: &[Case], theirs: &Answers, may_deny_more: bool) -> Option<String> {
    theirs.iter().find_map(|(name, answers)| {
        let rule = policy.rule(name).unwrap();
        cases.iter().zip(answers).find_map(|(case, &answer)| {
            let allows = policy.allows(rule, &case.caller, case);
            assert_ne!(policy.verdict(rule, &case.caller), Some(!allows), "{name} {case:?}");
            (allows != answer && (allows || !may_deny_more))
                .then(|| format!("{name}: Neutron says {answer} to {case:?}"))
        })
    })
}

#[test]
fn defaults_and_random_rules_decide_as_in_neutron() {
    let Some(python) = rig::python("neutron") else { return };
    let (random, dir) = (&mut seeded(), tempfile::tempdir().unwrap());
    let mut names = Vec::from_iter((0..200).map(|n| format!("get_port:{n}")));
    let defaults = Policy::default();
    for name in BTreeSet::from_iter(defaults.names().filter_map(|name| name.strip_suffix(":tags"))) {
        names.extend([format!("{name}:tags"), format!("{name}s_tags").replace("cys_", "cies_")]);
    }
    for file in ["policy.yaml", "policy.d/10-a.yaml", "policy.d/9-b.json"] {
        let some = random.choose_multiple(&names, names.len() / 3);
        let rules = some.into_iter().map(|name| (name, random_rule(random, 4)));
        write(dir.path(), file, &json!(BTreeMap::from_iter(rules)).to_string());
    }
    let policy = load(dir.path()).unwrap();
    let rules = Vec::from_iter(policy.names().filter(|name| !name.ends_with(":service_types")));
    let cases = Vec::from_iter((0..150).map(|_| Case::random(random)));
    let theirs = ask_neutron(&python, &[dir.path()], &rules, &cases).remove(0).unwrap();
    assert!(theirs.len() > 350, "only {} rules were compared", theirs.len());
    assert_eq!(difference(&policy, &cases, &theirs, false), None);
}

#[test]
fn files_as_people_write_them_decide_as_in_neutron_or_name_their_line_and_never_allow_more() {
    const FILES: &str = "policy.yaml policy.d/10-a.yaml policy.d/9-b.yml policy.d/Z.yaml \
        policy.d/a.orig policy.d/.swp policy.d/old/a.yaml";
    const WRITTEN: &str =
        "get_port create_network create_network:shared update_network:tags update_networks_tags";
    const ASKED: &str = "get_port create_network create_network:shared update_network:tags \
        delete_router update_quota update_network:mtu";
    const BLOCKS: &[&str] = &[
        "context_is_admin: role:manager or user_name:ada",
        "context_is_admin: role:admin and project_id:%(project_id)s",
        "context_with_global_access: role:reader",
        "admin_only: role:admin and is_admin_project:True",
        "default: '!'",
        "default: rule:admin_only",
        "missing: role:advsvc",
    ];
    let Some(python) = rig::python("neutron") else { return };
    let random = &mut seeded();
    let odd_checks = words(ODD_CHECKS).into_iter().flat_map(|check| {
        [format!("not {check}"), format!("{check} or role:member")].map(|rule| json!(rule).to_string())
    });
    let odd_rules = odd_checks.chain(ODD_RULES.iter().map(|rule| (*rule).to_owned()));
    let clouds = Vec::from_iter(odd_rules.map(Some).chain(vec![None; 100]).map(|odd| {
        let mut files = BTreeMap::new();
        for file in random.choose_multiple(words(FILES), 3) {
            files.insert(file, random_file(random, &words(WRITTEN)));
        }
        files.insert("policy.d/blocks", if random.bool() { pick(random, BLOCKS) } else { "" }.into());
        files.extend(odd.map(|rule| ("policy.d/odd", format!("# odd\ndelete_router: {rule}"))));
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(file, text)| write(dir.path(), file, text));
        (dir, files)
    }));
    let dirs = Vec::from_iter(clouds.iter().map(|(dir, _)| dir.path()));
    let cases = Vec::from_iter((0..12).map(|_| Case::random(random)));
    let (mut differences, mut compared) = (Vec::new(), 0);
    for ((dir, files), theirs) in clouds.iter().zip(ask_neutron(&python, &dirs, &words(ASKED), &cases)) {
        let is_at_odd_rule = |it: &Remark| it.file.ends_with("odd") && it.line == 2;
        let found = match (load(dir.path()), theirs) {
            (Err(error), _) => (!is_at_odd_rule(&error)).then(|| error.to_string()),
            (Ok(_), None) => None,
            (Ok(policy), Some(theirs)) => {
                compared += 1;
                difference(&policy, &cases, &theirs, policy.warnings().iter().any(is_at_odd_rule))
            }
        };
        differences.extend(found.map(|found| format!("{found}\n    with {files:?}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared >= 100, "only {compared} clouds were compared");
}
