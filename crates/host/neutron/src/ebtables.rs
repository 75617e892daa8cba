//! The chains with which Neutron's Linux bridge agent keeps each guest to its own MAC and ARP replies.

use baryon_host_kernel::Result;

use crate::iptables::value;
use crate::program;

const VARIANTS: [&str; 3] = ["ebtables", "ebtables-legacy", "ebtables-nft"];

fn is_neutrons(chain: &str) -> bool {
    chain.starts_with("neutronMAC-") || chain.starts_with("neutronARP-")
}

fn run(variant: &'static str, words: &[&str]) -> Result<String> {
    program::run(variant, &[&["-t", "nat", "--concurrent"], words].concat(), "")
}

/// A variant that the kernel lacks has no rules.
fn rules(variant: &'static str) -> String {
    run(variant, &["-L"]).unwrap_or_default()
}

pub fn listing() -> String {
    VARIANTS.map(rules).concat()
}

pub fn remove() -> Result<()> {
    for variant in VARIANTS {
        let listing = rules(variant);
        let (mut chain, mut doomed) = ("", Vec::new());
        for line in listing.lines() {
            if let Some(heading) = line.strip_prefix("Bridge chain: ") {
                chain = heading.split(',').next().unwrap_or_default();
                doomed.extend(Some(chain).filter(|chain| is_neutrons(chain)));
            } else if value(line, "-j").is_some_and(is_neutrons) {
                run(variant, &Vec::from_iter(["-D", chain].into_iter().chain(line.split_whitespace())))?;
            }
        }
        for chain in doomed {
            run(variant, &["-F", chain])?;
            run(variant, &["-X", chain])?;
        }
    }
    Ok(())
}
