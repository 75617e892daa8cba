//! HTTP itself: connections, routing, and what a handler takes and gives.

mod access_log;
mod admission;
mod call;
mod connections;
mod dispatch;
mod fault;
mod json;
mod listen;
mod permit;
mod query;
mod reply;
mod routes;
mod tls;
mod view;

pub use admission::Admission;
pub use call::Call;
pub use fault::{Fault, Result};
pub use http::Method;
pub use json::{Object, typed};
pub use query::Query;
pub use reply::Reply;
pub use routes::{Login, Route, Routes, VERSION};
pub use tls::Tls;
pub use view::{View, look_up_privileges};
