//! The chains with which Neutron's Linux bridge agent keeps each guest to its own MAC and ARP replies.

use baryon_host_kernel::Result;

use crate::iptables::value;
use crate::program;

fn is_neutrons(chain: &str) -> bool {
    chain.starts_with("neutronMAC-") || chain.starts_with("neutronARP-")
}

pub fn remove() -> Result<()> {
    for variant in ["ebtables", "ebtables-legacy", "ebtables-nft"] {
        let run =
            |words: &[&str]| program::run(variant, &[&["-t", "nat", "--concurrent"], words].concat(), "");
        // A variant that the kernel lacks has no rules.
        let listing = run(&["-L"]).unwrap_or_default();
        let (mut chain, mut doomed) = ("", Vec::new());
        for line in listing.lines() {
            if let Some(heading) = line.strip_prefix("Bridge chain: ") {
                chain = heading.split(',').next().unwrap_or_default();
                doomed.extend(Some(chain).filter(|chain| is_neutrons(chain)));
            } else if value(line, "-j").is_some_and(is_neutrons) {
                run(&Vec::from_iter(["-D", chain].into_iter().chain(line.split_whitespace())))?;
            }
        }
        for chain in doomed {
            run(&["-F", chain])?;
            run(&["-X", chain])?;
        }
    }
    Ok(())
}
