//! `baryon demo --migrate`: one guest moves in each way, while another probes it every millisecond.

use std::path::Path;
use std::time::Duration;

use baryon_lab_core::{Backend, Cloud, Cost, Course, Plugging, Trial};

use super::narrator::Narrator;

const PAUSE: Duration = Duration::from_millis(50);

pub fn show(narrator: &Narrator, binary: &Path, backend: impl Backend + 'static) {
    let name = backend.name();
    narrator.chapter(&format!("Live migration with the {name} back end: three hosts, in private namespaces"));
    let mut trial = narrator.step("A guest runs on host1, and its peer on host3", || {
        (Trial::start(Cloud::builder(binary).backend(backend)), String::new())
    });

    narrator
        .chapter(&format!("The guest stops for {PAUSE:?} as it moves. Its peer probes it every millisecond"));
    let ways = [
        (Plugging::Plain, "Plain: the port is plugged at resume"),
        (Plugging::Early, "Baryon: the destination is ready before"),
        (Plugging::PortBridge, "The same, through a port bridge"),
    ];
    for (plugging, claim) in ways.into_iter().filter(|(it, _)| *it != Plugging::PortBridge || name == "ovn") {
        let course = Course { plugging, copy: Duration::from_millis(300), pause: PAUSE, at_pause: &|_| {} };
        narrator.check(claim, || describe(trial.run(&course)));
    }
}

fn describe(Cost { probes, stream_survived, .. }: Cost) -> String {
    format!(
        "{:>3} of {} packets lost, longest gap {} ms, {} twice, TCP download {}",
        probes.lost,
        probes.sent,
        probes.longest_gap.as_millis(),
        probes.duplicates,
        if stream_survived { "alive" } else { "stuck" },
    )
}
