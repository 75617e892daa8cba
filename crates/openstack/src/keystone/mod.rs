//! Keystone: our own login, and the tokens of callers.

mod access_rule;
mod identity;
pub(crate) mod login;
mod person;
mod validator;

pub use identity::Identity;
pub use person::Person;
pub use validator::{Refusal, Validator};
