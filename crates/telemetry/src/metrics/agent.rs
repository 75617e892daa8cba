//! The metrics of `baryon agent`.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use super::{Count, Labelled, durations, metrics};

metrics!(AGENT: Agent named "baryon_agent" {
    /// Whether the agent follows a server's plan.
    connected: Count;
    /// Reports that no server took.
    reports_failed: Counter;
    /// The time of each pass that makes the host match its plan.
    pass_duration_seconds: Histogram = durations();
    /// The ports that this agent wires.
    ports: Labelled<Count, 1> = Labelled::new(["state"], Count::default);
    /// The routers on this host.
    routers: Labelled<Count, 1> = Labelled::new(["state"], Count::default);
});
