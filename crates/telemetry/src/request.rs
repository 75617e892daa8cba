//! The request that a task is answering, which each line that it logs then names.
//!
//! This is a task's local value and not a span, because a span formats its fields even if nothing is logged.

use std::sync::OnceLock;

use compact_str::CompactString;

tokio::task_local! {
    static CURRENT: Request;
}

pub struct Request {
    pub(crate) id: CompactString,
    /// The id of the request to another service, such as Nova, that led to this one.
    pub(crate) global_id: Option<CompactString>,
    /// The user and the project, once they are known.
    pub(crate) caller: OnceLock<(CompactString, CompactString)>,
}

impl Request {
    pub fn new(id: CompactString, global_id: Option<CompactString>) -> Self {
        Self { id, global_id, caller: OnceLock::new() }
    }

    pub fn during<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub fn is_from(user: &str, project: &str) {
        Self::current(|request| request.caller.set((user.into(), project.into())));
    }

    pub fn has_caller() -> bool {
        Self::current(|request| request.caller.get().is_some()) == Some(true)
    }

    pub(crate) fn current<T>(read: impl FnOnce(&Self) -> T) -> Option<T> {
        CURRENT.try_with(read).ok()
    }
}
