//! Generated files, which Baryon and oslo.config, with Neutron's own options, both read. `SEED` picks others.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use baryon_config::{Error, Secret, ServerSettings, Sources};
use baryon_lab::{output_of, rig};
use fastrand::Rng;
use serde_json::{Value, json};

struct Key {
    section: &'static str,
    /// Today's name, and then any earlier one.
    names: &'static str,
    values: &'static [&'static str],
    ours: Getter,
}

type Getter = fn(&ServerSettings) -> Value;

const fn key(
    section: &'static str,
    names: &'static str,
    values: &'static [&'static str],
    ours: Getter,
) -> Key {
    Key { section, names, values, ours }
}

impl Key {
    fn names(&self) -> Vec<&'static str> {
        self.names.split(' ').collect()
    }
}

const NUMBERS: &[&str] = &["1400", "+9000", "01500", " 1300 ", ""];
const BOOLEANS: &[&str] = &["true", "False", "YES", "no", "On", "OFF", "1", "0"];
const TEXTS: &[&str] = &[
    "example.org",
    "a=b:c",
    " padded ",
    "a # b",
    "a ; b",
    "it's",
    "\"a'",
    "''a''",
    "[a]",
    "Zoë",
    "a\\b",
    "%(a)s",
    "$$a",
    "\\$a",
    "a$",
    "$1 ${ $-",
    "$base_mac-",
    "${base_mac}x",
    "${nova.region_name}",
    "$nova.region_name/a",
];

const KEYS: &[Key] = &[
    key("DEFAULT", "dns_domain", TEXTS, |it| json!(it.networking.dns_domain)),
    key("DEFAULT", "global_physnet_mtu", NUMBERS, |it| json!(it.networking.global_physnet_mtu)),
    key("DEFAULT", "enable_snat_by_default", BOOLEANS, |it| json!(it.networking.enable_snat_by_default)),
    key("QUOTAS", "quota_port", &["-1", "0", "7", "$quota_network", "${max_dns_nameservers}0"], |it| {
        json!(it.quotas.quota_port)
    }),
    key("QUOTAS", "quota_network", &["-1", "3"], |it| json!(it.quotas.quota_network)),
    key("ml2", "path_mtu", &["0", "1450", "$max_subnet_host_routes"], |it| json!(it.ml2.path_mtu)),
    key("ml2", "mechanism_drivers", &["", "ovn", "a, b ,c", "a,\n\tb,\n  c,", "\n  a\n  ,b", "a,,b"], |it| {
        json!(it.ml2.mechanism_drivers)
    }),
    key("ml2", "project_network_types tenant_network_types", &["", "vlan", "geneve, vlan,"], |it| {
        json!(it.ml2.project_network_types)
    }),
    key("nova", "username user_name", &["nova", "ada"], |it| json!(it.nova_login.username)),
    key("nova", "project_name tenant_name", &["services", "admin"], |it| json!(it.nova_login.project_name)),
    key("nova", "password", TEXTS, |it| json!(it.nova_login.password.as_ref().map(Secret::expose))),
    key("nova", "auth_section", &["", "keystone_authtoken"], |it| {
        json!(it.nova_login.auth_section.as_deref().unwrap_or_default())
    }),
    key("nova", "insecure", BOOLEANS, |it| json!(it.nova_login.insecure)),
    key("nova", "timeout", &["30.0", "5", ".5", "1e2", ""], |it| json!(it.nova_login.timeout.as_secs_f64())),
    key("oslo_policy", "policy_file", &["policy.yaml", "own.yaml", "absent"], |it| {
        json!(Vec::from_iter(&it.auth.policy_file))
    }),
    key("oslo_policy", "policy_dirs", &["policy.d", "own.d", "own.d,policy.d", "absent"], |it| {
        it.auth.policy_dirs.iter().map(|dir| json!(dir.0)).collect()
    }),
    key("service_providers", "service_provider", &["N:a:b", "N:c:d"], providers),
];

fn providers(settings: &ServerSettings) -> Value {
    let providers = settings.networking.service_providers.iter();
    providers.map(|it| format!("{}:{}:{}", it.service_type, it.name, it.driver)).collect()
}

/// The first file. It sets the keys whose defaults are not Neutron's.
const BASE: &str = "[ml2]\nmechanism_drivers = ovn\ntenant_network_types = vxlan\n\
    [nova]\nauth_type = password\nauth_url = http://keystone.test\nusername = a\npassword = b\n\
    project_name = c\nregion_name = here\n\
    [keystone_authtoken]\nauth_plugin = password\nauth_url = http://keystone.test\nuser_name = d\n\
    password = e\ntenant_name = f";

/// Lines that change nothing, wherever they are.
const IDLE_LINES: &[&str] = &[
    "",
    " \t",
    "# dns_domain = old",
    ";[ml2]",
    "DNS_DOMAIN = upper",
    "dns-domain = dash",
    "[default]\ndns_domain = lower",
    "[ ml2 ]\npath_mtu = 1",
    "[nova]\nbase_mac = misplaced",
    "[ml2]\nmax_subnet_host_routes = 1",
    "[other]\na = $b",
];

/// Mistakes, and forms that nobody means. Baryon may refuse these though Neutron does not.
const ODD_LINES: &[&str] = &[
    "[DEFAULT] # ours",
    "[]",
    "[DEFAULT",
    " [ml2]",
    "= a",
    "word",
    "# a\n  dns_domain = a",
    "dns_domain = \"",
    "dns_domain = a\n  debug = true",
    "dns_domain = $unknown",
    "dns_domain = $dns_domain",
    "dns_domain = $ml2",
    "dns_domain = $base_mac.org",
    "global_physnet_mtu = 1_500",
    "global_physnet_mtu = 1500.0",
    "global_physnet_mtu = 1500 # ours",
    "enable_snat_by_default = n",
    "enable_snat_by_default =",
    "enable_snat_by_default = ' true'",
    "[ml2]\nmechanism_drivers = a\n  b",
    "[ml2]\nmechanism_drivers = 'a', 'b'",
    "[ml2]\nmechanism_drivers = a,\n  # b,\n  c",
    "[ml2]\nmechanism_drivers = a,\n# b,\n  c",
    "[ml2]\nproject_network_types = VLAN",
    "[nova]\ntimeout = -5",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn random_file(random: &mut Rng) -> String {
    let (mut text, mut section) = (String::new(), "");
    for _ in 0..random.u8(0..12) {
        let key = &KEYS[random.usize(..KEYS.len())];
        if key.section != section {
            let spellings = [key.section.to_uppercase(), key.section.into()];
            text += &format!("[{}]{}\n", spellings[random.usize(..2)], pick(random, &["", " "]));
            section = key.section;
        }
        // Providers of one type must differ.
        let value = pick(random, key.values).replace("N:", &format!("T{}:", random.u64(..)));
        let quote = if value.contains('\n') { "" } else { pick(random, &["", "", "'", "\""]) };
        let (name, sign) = (pick(random, &key.names()), pick(random, &[" = ", "=", ": ", "\t=\t"]));
        text += &format!("{name}{sign}{quote}{value}{quote}{}\n", pick(random, &["", "", "  "]));
        if random.u8(0..4) == 0 {
            text += &format!("{}\n", pick(random, IDLE_LINES));
            section = "";
        }
    }
    text.replace('\n', pick(random, &["\n", "\n", "\r\n", "\r"]))
}

/// Two files and two directories, with policy files beside some of them.
fn random_cloud(random: &mut Rng, root: &Path, odd_lines: Option<&str>) -> Sources {
    let write = |name: &str, text: &str| {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    };
    let files = vec![write("etc/neutron.conf", BASE), write("ml2/ml2_conf.ini", &random_file(random))];
    let names = [
        "z.d/10-a.conf",
        "z.d/9-b.conf",
        "z.d/Z.conf",
        "z.d/.a.conf",
        "z.d/a.ini",
        "z.d/sub/a.conf",
        "a.d/a.conf",
    ];
    for name in random.choose_multiple(names, 3) {
        write(name, &random_file(random));
    }
    for name in ["policy.yaml", "own.yaml", "policy.d/a", "own.d/a"].repeat(2) {
        write(&format!("{}/{name}", pick(random, &["etc", "ml2", "z.d", "a.d", "elsewhere"])), "");
    }
    write("z.d/empty.conf", "");
    write("a.d/odd.conf", &format!("[DEFAULT]\n{}", odd_lines.unwrap_or_default()));
    Sources { files, dirs: vec![root.join("z.d"), root.join("a.d")] }
}

/// For each cloud the values of [`KEYS`], or nothing if Neutron would not start.
fn ask_neutron(python: &Path, root: &Path, clouds: &[Sources]) -> Vec<Option<Vec<Value>>> {
    let flags = |flag: &str, paths: &[PathBuf]| {
        Vec::from_iter(paths.iter().map(|it| format!("{flag}={}", it.display())))
    };
    let commands =
        clouds.iter().map(|it| [flags("--config-file", &it.files), flags("--config-dir", &it.dirs)].concat());
    let keys = Vec::from_iter(KEYS.iter().map(|key| [key.section, key.names()[0]]));
    let request = root.join("request.json");
    fs::write(
        &request,
        json!({"root": root, "keys": keys, "commands": Vec::from_iter(commands)}).to_string(),
    )
    .unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/config/oslo_reads.py");
    serde_json::from_str(&output_of(Command::new(python).args(["-Wignore", script]).arg(request))).unwrap()
}

#[test]
fn files_as_people_write_them_mean_what_they_mean_to_neutron_or_name_their_line() {
    let Some(python) = rig::python("neutron") else { return };
    let random = &mut Rng::with_seed(env::var("SEED").map_or(1, |seed| seed.parse().expect("a number")));
    let root = tempfile::tempdir().unwrap();
    let odd_lines = Vec::from_iter(ODD_LINES.iter().copied().map(Some).chain([None; 200]));
    let clouds = odd_lines
        .iter()
        .enumerate()
        .map(|(n, odd)| random_cloud(random, &root.path().join(n.to_string()), *odd));
    let clouds = Vec::from_iter(clouds);
    let (defaults, mut differences) = (ServerSettings::default(), Vec::new());
    for ((cloud, odd), theirs) in clouds.iter().zip(odd_lines).zip(ask_neutron(&python, root.path(), &clouds))
    {
        let mut differ = |how| differences.push(format!("{} {odd:?}: {how}", cloud.files[0].display()));
        match (ServerSettings::load(cloud), theirs) {
            (Err(Error::Syntax { place, .. } | Error::Value { place, .. }), _)
                if place.file.ends_with("odd.conf") => {}
            (Err(error), _) => differ(error.to_string()),
            (Ok(_), None) => differ("only Neutron refuses it".into()),
            (Ok((settings, _)), Some(theirs)) => {
                for (key, theirs) in KEYS.iter().zip(theirs) {
                    // An empty number is None to Python.
                    let theirs = if theirs.is_null() { (key.ours)(&defaults) } else { theirs };
                    let ours = (key.ours)(&settings);
                    if ours != theirs {
                        differ(format!("{} is {ours}, and {theirs} in Neutron", key.names()[0]));
                    }
                }
            }
        }
    }
    assert!(differences.is_empty(), "{}\nThe files stay in {:?}", differences.join("\n"), root.keep());
}
