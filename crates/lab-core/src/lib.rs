//! A whole cloud on one machine, as `baryon demo` needs it. Tests and benchmarks use it through `baryon-lab`.
//!
//! Each host and guest is a [`Machine`]: private network, mount and PID namespaces, with no link to the real
//! machine's network. They last only as long as this process, so the kernel removes them however it ends, and
//! any number of labs run side by side.
//!
//! ```ignore
//! let cloud = Cloud::builder(binary).hosts(2).start();
//! let network = cloud.api.network("web");
//! cloud.api.subnet(&network, "10.0.0.0/24");
//! let (a, b) = (cloud.boot(0, &network), cloud.boot(1, &network));
//! a.await_ping(b.ip());
//! ```
//!
//! Everything blocks. What goes wrong panics with its cause, because no caller could carry on.

mod api;
mod backend;
mod capabilities;
mod cloud;
mod conversion;
mod fabric;
mod fake_server;
mod guest;
mod host;
mod http;
mod machine;
mod metadata;
mod migration;
mod nova_events;
mod ovn;
mod probe;
mod process;
mod reply;
mod requirements;
mod routed;
mod server;
mod town;
mod traffic;
mod trial;
mod vlan;
mod vm;
mod wait;

pub use api::{Api, http_client};
pub use backend::{Backend, LinuxBridge};
pub use cloud::{CONTROLLER_IP, Cloud, CloudBuilder, OUTSIDE_IP, OUTSIDE_IPV6, PHYSNET};
pub use conversion::Convertible;
pub use fake_server::{Asked, FakeServer};
pub use guest::{Guest, Lease};
pub use host::Host;
pub use machine::Machine;
pub use metadata::NovaMetadata;
pub use migration::Migration;
pub use nova_events::NovaEvents;
pub use ovn::Ovn;
pub use probe::{Download, PROBE_PORT, Probes, Tally};
pub use process::{Process, output_of, read_log, show_on_failure};
pub use reply::{Reply, Resource};
pub use requirements::{PROGRAMS, SEARCH_PATH, find_program, gain_namespaces, in_user_namespace, rig_home};
pub use routed::Routed;
pub use server::{Server, ServerBuilder, loopback_address};
pub use town::{Town, Traffic};
pub use traffic::Service;
pub use trial::{Cost, Course, Plugging, Trial};
pub use vlan::VlanGuest;
pub use vm::Vm;
pub use wait::{EMULATED, WAIT_TIMEOUT, eventually, wait_for};
