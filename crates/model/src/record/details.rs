//! A driver's details of a binding. Most ports have the same, and each copy of a map takes over 600 bytes.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::FreeForm;

/// How many of the last values are compared with a new one.
const RECENT: usize = 8;

/// Shares its memory with an equal value that was made shortly before.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct VifDetails(Arc<FreeForm>);

impl From<FreeForm> for VifDetails {
    fn from(members: FreeForm) -> Self {
        thread_local!(static MADE: RefCell<VecDeque<VifDetails>> = RefCell::default());
        MADE.with_borrow_mut(|made| {
            made.iter().find(|known| *known.0 == members).cloned().unwrap_or_else(|| {
                made.truncate(RECENT - 1);
                made.push_front(Self(Arc::new(members)));
                made[0].clone()
            })
        })
    }
}

impl<'de> Deserialize<'de> for VifDetails {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        FreeForm::deserialize(input).map(Self::from)
    }
}

impl Deref for VifDetails {
    type Target = FreeForm;

    fn deref(&self) -> &FreeForm {
        &self.0
    }
}
