//! Baryon as its users meet it: the real binary, real clients and real packets. One module for each topic.

#[macro_use]
mod backends;

mod agents;
mod api;
mod bridges;
mod config_check;
mod conversion;
mod demo;
mod designate;
mod drivers;
mod explain;
mod flavors;
mod frames;
mod full_kernel;
mod fuzz;
mod groups;
mod idle;
mod import;
mod lab;
mod migration;
mod monitoring;
mod notifier;
mod ovn;
mod packaging;
mod releases;
mod routers;
mod servers;
mod services;
mod trunks;
mod wire;

/// The binary under test.
const BARYON: &str = env!("CARGO_BIN_EXE_baryon");
