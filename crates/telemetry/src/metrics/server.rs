//! The metrics of `baryon serve`.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use super::{Count, Labelled, durations, metrics};

metrics!(SERVER: Server named "baryon" {
    /// Requests that were answered.
    http_requests: Labelled<Counter, 3> = Labelled::new(["method", "route", "status"], Counter::default);
    /// The time from a request's headers to its answer's.
    http_request_duration_seconds: Labelled<Histogram, 2> = Labelled::new(["method", "route"], durations);
    /// Turns that long requests have had on a core, away from the threads that answer short ones.
    http_turns: Counter;
    /// Records that lists have looked at.
    http_records_examined: Counter;
    /// Connections that were closed to make room for others.
    http_connections_evicted: Counter;

    /// The time that the database took for each of this server's commits.
    commit_duration_seconds: Histogram = durations();
    /// Commands that this server has run and answered.
    commands: Counter;
    /// Commands that failed because the database did.
    commands_failed: Counter;
    /// The newest commit that this server knows of.
    revision: Count;
    /// Whether the database has answered lately.
    database_up: Count;
    /// Whether this server leads.
    leading: Count;

    /// Events that Nova has yet to be told.
    outbox_events: Count;
    /// How long the oldest of those has waited.
    outbox_oldest_age_seconds: Count;
    /// Events that were dropped because Nova had not taken them in time.
    outbox_events_expired: Counter;
    /// Names that Designate has yet to be told, or told to forget.
    dns_names_unsent: Count;
    /// Names that it has refused, and that their ports or floating IPs still have.
    dns_names_refused: Count;

    /// The records of the main resources.
    resources: Labelled<Count, 1> = Labelled::new(["kind"], Count::default);
    /// Ports, by their status.
    ports: Labelled<Count, 1> = Labelled::new(["status"], Count::default);
    /// Ports that have a host, by how far their binding has come.
    port_bindings: Labelled<Count, 1> = Labelled::new(["state"], Count::default);
    /// Routers that their provider could not build.
    routers_failed: Count;

    /// Agents and chassis that are administratively up.
    agents: Labelled<Count, 2> = Labelled::new(["kind", "state"], Count::default);
    /// Agents and drivers that have a stream open to this server.
    watch_streams: Labelled<Count, 1> = Labelled::new(["role"], Count::default);
    /// Streams that were ended because their reader fell behind.
    watch_streams_dropped: Counter;

    /// Whether this server is connected to an OVN database.
    ovn_connected: Labelled<Count, 1> = Labelled::new(["database"], Count::default);
    /// The newest commit that this server has brought to the northbound database.
    ovn_revision: Count;
    /// Commits that this server has yet to bring to the northbound database.
    ovn_backlog_commits: Count;
    /// Resources that the northbound database would not take, and that are tried again.
    ovn_failing_resources: Count;
});
