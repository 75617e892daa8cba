//! What a cloud's network is made of.

pub mod value;

pub use value::*;
