//! For tests of what is planned from a snapshot: a cloud without a server, and users who act at random.

pub mod cloud;
pub mod users;
