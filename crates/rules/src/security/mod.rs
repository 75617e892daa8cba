//! Security groups, their rules, and the address groups that rules can name.

pub mod address_group;
pub mod default_rule;
pub mod group;
pub mod protocol;
pub mod rule;
pub mod statefulness;
