//! `baryon demo --convert`: a cloud in use goes from Linux bridges to OVN, one host at a time.

use std::path::Path;

use baryon_lab_core::{Tally, Town};

use super::narrator::Narrator;

pub fn show(narrator: &Narrator, binary: &Path) {
    narrator.chapter("Three Linux bridge hosts, four guests and a router, in private namespaces");
    let mut town = narrator.step("The guests run", || (Town::build(binary, None), String::new()));
    let mut traffic =
        narrator.step("Probes and TCP streams flow on three paths", || (town.start_traffic(), String::new()));
    narrator.check("The server has both drivers", || {
        town.cloud.begin_conversion();
        String::new()
    });

    // Only the first host's guests have nowhere to go but another Linux bridge.
    for (host, refuge) in [(0, 1), (1, 0), (2, 1)] {
        let name = town.cloud.hosts[host].name().to_owned();
        narrator.chapter(&name);
        narrator.check(&format!("Its guests migrate to {}", town.cloud.hosts[refuge].name()), || {
            format!("{} moved", town.evacuate(host, refuge))
        });
        if host < 2 {
            narrator.check("Its router has other hosts", || {
                first_line(&town.cloud.baryon(&format!("drain {name}")))
            });
        } else {
            narrator.check("Its router moves to OVN", || {
                traffic.probes[2].mark();
                town.cloud.baryon(&format!("convert routers --to ovn --host {name}"));
                traffic.probes[2].await_answer();
                format!(
                    "the floating IP was silent for {} ms at most",
                    traffic.probes[2].longest_gap().as_millis()
                )
            });
        }
        narrator.check("It becomes a host of OVN", || {
            town.cloud.convert_host(host);
            String::new()
        });
        narrator.check("Streams live, and a closed port is closed", || {
            town.check(&traffic);
            "the first guest has its lease, names and metadata".into()
        });
    }

    narrator.chapter("baryon convert status");
    narrator.say(town.cloud.baryon("convert status").trim_end());
    narrator.chapter("Probes, from start to end");
    for (path, Tally { lost, sent, .. }) in
        ["Over VXLAN", "Over the flat network", "Through the floating IP"].iter().zip(traffic.finish())
    {
        narrator.say(&format!("  {path:<26}{lost} of {sent} lost"));
    }
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().into()
}
