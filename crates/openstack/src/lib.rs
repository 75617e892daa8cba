//! Clients of the other OpenStack services.
//!
//! A [`Session`] logs in and keeps its token fresh. The server uses one to [validate callers' tokens](keystone)
//! and one to [notify Nova](nova). Commands use one, as a [`Cloud`], to call the network API.

mod cloud;
mod error;
pub mod keystone;
pub mod nova;
mod session;

pub use cloud::Cloud;
pub use error::{Error, Result};
pub use session::Session;
