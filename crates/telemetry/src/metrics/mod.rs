//! Prometheus metrics. A label's value is always one of Baryon's own words: never a name, an id or a user's text.

mod agent;
mod endpoint;
mod process;
mod route;
mod server;

pub use agent::AGENT;
pub use endpoint::Endpoint;
use prometheus_client::metrics::TypedMetric;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
pub use route::RouteMeter;
pub use server::SERVER;

/// Declares a struct of metrics and its one instance: `name: Type = value;`. A field's comment is its help.
macro_rules! metrics {
    ($instance:ident: $group:ident named $prefix:literal {
        $(#[doc = $help:literal] $field:ident: $type:ty $(= $value:expr)?;)+
    }) => {
        pub struct $group {
            $(#[doc = $help] pub $field: $type),+
        }

        pub static $instance: std::sync::LazyLock<$group> =
            std::sync::LazyLock::new(|| $group { $($field: $crate::metrics::metrics!(@value $($value)?)),+ });

        impl $crate::metrics::Group for $group {
            fn register(&self, registry: &mut prometheus_client::registry::Registry) {
                $($crate::metrics::Listed::list(
                    &self.$field,
                    registry,
                    concat!($prefix, "_", stringify!($field)),
                    $help.trim().trim_end_matches('.'),
                );)+
            }
        }
    };
    (@value) => { Default::default() };
    (@value $value:expr) => { $value };
}
use metrics;

/// The metrics of one command.
pub trait Group {
    fn register(&self, registry: &mut Registry);
}

trait Listed {
    fn list(&self, registry: &mut Registry, name: &str, help: &str);
}

impl<M: Metric + Clone> Listed for M {
    fn list(&self, registry: &mut Registry, name: &str, help: &str) {
        registry.register(name, help, self.clone());
    }
}

/// A metric with `N` labels. Each series appears when it is first asked for.
pub struct Labelled<M, const N: usize> {
    labels: [&'static str; N],
    family: Family<[(&'static str, String); N], M>,
}

impl<M: Clone, const N: usize> Labelled<M, N> {
    fn new(labels: [&'static str; N], series: fn() -> M) -> Self {
        Self { labels, family: Family::new_with_constructor(series) }
    }

    pub fn with(&self, values: [&str; N]) -> M {
        self.family.get_or_create_owned(&std::array::from_fn(|at| (self.labels[at], values[at].into())))
    }
}

impl<M: Metric + TypedMetric, const N: usize> Listed for Labelled<M, N> {
    fn list(&self, registry: &mut Registry, name: &str, help: &str) {
        self.family.list(registry, name, help);
    }
}

/// A gauge for a number of things.
pub type Count = Gauge<u64, std::sync::atomic::AtomicU64>;

impl Labelled<Count, 1> {
    /// Counts how often each of `values` is among `found`.
    pub fn tally<'a>(&self, values: &[&str], found: impl IntoIterator<Item = &'a str>) {
        let mut counts = vec![0; values.len()];
        for place in found.into_iter().filter_map(|found| values.iter().position(|value| *value == found)) {
            counts[place] += 1;
        }
        for (value, count) in values.iter().zip(counts) {
            self.with([value]).set(count);
        }
    }
}

/// Holds a gauge at 1 until it is dropped, however the work that holds it ends.
pub struct Raised(Count);

impl Raised {
    pub fn new(gauge: Count) -> Self {
        gauge.set(1);
        Self(gauge)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.set(0);
    }
}

fn durations() -> Histogram {
    Histogram::new([0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 30.0])
}
