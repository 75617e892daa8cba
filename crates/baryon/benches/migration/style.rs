//! The ways to migrate that are compared.

use std::thread;
use std::time::Duration;

use baryon_lab::{Cloud, Cost, Course, Plugging, Stalled, Trial, eventually};
use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Style {
    /// The tap is plugged and the port is bound when the guest resumes
    Plain,
    /// An early tap alone. On OVN it is activated by RARP, which is Neutron's default
    NoHandover,
    /// An early tap, and the agents hand the pause's frames over
    Default,
    /// The same, through a bridge for each port
    PortBridge,
}

impl Style {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub fn configure(self, cloud: &Cloud) {
        let hands_over = self != Self::NoHandover;
        for host in &cloud.hosts {
            host.add_agent_config(&format!(
                "[baryon]\nhandover_port = {}",
                if hands_over { 9698 } else { 0 }
            ));
            host.restart_agent();
            let query = format!("agents?host={}&agent_type=Migration agent", host.name());
            eventually("the server knows of it", || cloud.api.list(&query).len() == usize::from(hands_over));
        }
    }

    pub fn migrate(self, trial: &mut Trial, copy: Duration, pause: Duration, stall: Duration) -> Cost {
        let plugging = match self {
            Self::Plain => Plugging::Plain,
            Self::NoHandover | Self::Default => Plugging::Early,
            Self::PortBridge => Plugging::PortBridge,
        };
        thread::scope(|scope| {
            let at_pause = |cloud: &Cloud| {
                if !stall.is_zero() {
                    let stalled = Stalled::controllers(cloud);
                    scope.spawn(move || {
                        thread::sleep(stall);
                        drop(stalled);
                    });
                }
            };
            trial.run(&Course { plugging, copy, pause, at_pause: &at_pause })
        })
    }
}
