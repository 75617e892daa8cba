//! Neutron's chains among a namespace's iptables rules.

use baryon_host_kernel::Result;

use crate::program;

/// Each lists and changes one set of rules. Neutron's container may have used another variant than the host does.
const VARIANTS: [[&str; 2]; 6] = [
    ["iptables-save", "iptables-restore"],
    ["ip6tables-save", "ip6tables-restore"],
    ["iptables-legacy-save", "iptables-legacy-restore"],
    ["ip6tables-legacy-save", "ip6tables-legacy-restore"],
    ["iptables-nft-save", "iptables-nft-restore"],
    ["ip6tables-nft-save", "ip6tables-nft-restore"],
];

/// `filter` is emptied first, because it drops what `mangle` has not marked.
const TABLES: [&str; 4] = ["filter", "mangle", "nat", "raw"];

/// The chains that all of Neutron's agents on a host jump from.
const SHARED: [&str; 2] = ["neutron-filter-top", "neutron-postrouting-bottom"];

/// All variants' rules, as `iptables-save` prints them.
pub fn listing() -> Result<String> {
    VARIANTS.iter().map(|[save, _]| program::run(save, &[], "")).collect()
}

/// Removes the chains whose names start with `prefix`, and the rules that jump to them.
pub fn remove(prefix: &str) -> Result<()> {
    for [save, restore] in VARIANTS {
        let script = removal(&program::run(save, &[], "")?, prefix);
        if !script.is_empty() {
            program::run(restore, &["--wait", "--noflush"], &script)?;
        }
    }
    Ok(())
}

/// The word after an option, such as the chain after `-j`.
pub fn value<'a>(rule: &'a str, option: &str) -> Option<&'a str> {
    rule.split(' ').skip_while(|word| *word != option).nth(1)
}

fn removal(listing: &str, prefix: &str) -> String {
    let mut script = String::new();
    for table in TABLES {
        let lines = listing.lines().skip_while(|line| line.strip_prefix('*') != Some(table));
        let lines = Vec::from_iter(lines.take_while(|line| *line != "COMMIT"));
        let is_named = |chain: Option<&str>| chain.is_some_and(|chain| chain.starts_with(prefix));
        let serves_another =
            |chain| lines.iter().any(|rule| value(rule, "-A") == Some(chain) && !is_named(value(rule, "-j")));
        let chains = lines.iter().filter_map(|line| line.strip_prefix(':')?.split(' ').next());
        let doomed =
            chains.filter(|&it| it.starts_with(prefix) || SHARED.contains(&it) && !serves_another(it));
        let doomed = std::collections::BTreeSet::from_iter(doomed);
        if !doomed.iter().any(|chain| chain.starts_with(prefix)) {
            continue;
        }
        script += &format!("*{table}\n");
        for rule in &lines {
            let [is_inside, leads_there] =
                ["-A", "-j"].map(|it| value(rule, it).is_some_and(|it| doomed.contains(it)));
            if leads_there && !is_inside {
                script += &format!("{}\n", rule.replacen("-A", "-D", 1));
            }
        }
        script.extend(
            ["-F", "-X"].iter().flat_map(|verb| doomed.iter().map(move |it| format!("{verb} {it}\n"))),
        );
        script += "COMMIT\n";
    }
    script
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_agents_chains_go_and_the_shared_one_with_its_last_user() {
        let listing = "*raw\n:PREROUTING ACCEPT [0:0]\n:neutron-a-PREROUTING - [0:0]\n\
            -A PREROUTING -j neutron-a-PREROUTING\nCOMMIT\n\
            *filter\n:FORWARD ACCEPT [0:0]\n:DOCKER - [0:0]\n:neutron-filter-top - [0:0]\n:neutron-a-local - [0:0]\n\
            -A FORWARD -j neutron-filter-top\n-A FORWARD -o docker0 -j DOCKER\n\
            -A neutron-filter-top -j neutron-a-local\nCOMMIT\n";
        let raw = "*raw\n-D PREROUTING -j neutron-a-PREROUTING\n-F neutron-a-PREROUTING\n-X neutron-a-PREROUTING\nCOMMIT\n";
        let alone = "*filter\n-D FORWARD -j neutron-filter-top\n-F neutron-a-local\n-F neutron-filter-top\n\
            -X neutron-a-local\n-X neutron-filter-top\nCOMMIT\n";
        assert_eq!(removal(listing, "neutron-a-"), [alone, raw].concat());

        let shared = listing.replace(
            "-A neutron-filter-top",
            "-A neutron-filter-top -j neutron-b-local\n-A neutron-filter-top",
        );
        let beside = "*filter\n-D neutron-filter-top -j neutron-a-local\n-F neutron-a-local\n-X neutron-a-local\nCOMMIT\n";
        assert_eq!(removal(&shared, "neutron-a-"), [beside, raw].concat());
        assert_eq!(removal(listing, "neutron-c-"), "");
    }
}
