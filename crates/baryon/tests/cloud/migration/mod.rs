//! Live migration, and the plugging that it rests on.

mod bindings;
mod handover;
mod moving;
mod nova;
mod plugging;
mod qemu;
mod trunks;
