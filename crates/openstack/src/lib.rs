//! Clients of the other OpenStack services.
//!
//! A [`Session`] logs in and keeps its token fresh. The server uses one to [validate callers' tokens](keystone),
//! one to [notify Nova](nova), one to [report to Placement](placement), and one to [publish names](designate).
//! Commands use one, as a [`Cloud`], to call the network API.

pub mod checkup;
mod cloud;
pub mod designate;
mod error;
pub mod https;
pub mod keystone;
pub mod nova;
pub mod placement;
mod session;

pub use cloud::Cloud;
pub use error::{Error, Result};
pub use session::Session;
