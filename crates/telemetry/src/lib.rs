//! What the server and the agent tell of themselves.
//!
//! Like the log, the metrics belong to the process. So the code that is measured needs one line, and no handle.

pub mod log;
pub mod metrics;
pub mod request;
