//! Every agent in a lab has only the capabilities of the packaged unit, so every test shows that those suffice.

const UNIT: &str = include_str!("../../../packaging/baryon-agent.service");

/// The words to put before a program, so that it starts with no other capabilities.
pub(crate) fn as_packaged() -> [String; 4] {
    let names = UNIT.lines().filter_map(|line| line.strip_prefix("CapabilityBoundingSet=CAP_"));
    let kept: String = names.map(|name| format!(",+{}", name.to_lowercase())).collect();
    ["setpriv", "--no-new-privs", "--inh-caps=-all", &format!("--bounding-set=-all{kept}")].map(String::from)
}
