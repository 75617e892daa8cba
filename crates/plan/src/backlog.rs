//! Work that waits, of which each project gets one piece done in its turn.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use baryon_model::ProjectId;

pub struct Backlog<T> {
    all: BTreeSet<T>,
    /// Each project's, the oldest first.
    queues: BTreeMap<ProjectId, VecDeque<T>>,
    turns: VecDeque<ProjectId>,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { all: BTreeSet::new(), queues: BTreeMap::new(), turns: VecDeque::new() }
    }
}

impl<T: Ord + Clone> Backlog<T> {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// What waits already keeps its place.
    pub fn push(&mut self, project: ProjectId, work: T) {
        if self.all.insert(work.clone()) {
            let queue = self.queues.entry(project.clone()).or_default();
            self.turns.extend(queue.is_empty().then_some(project));
            queue.push_back(work);
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        let (project, mut queue) = self.queues.remove_entry(&self.turns.pop_front()?)?;
        let work = queue.pop_front()?;
        if !queue.is_empty() {
            self.turns.push_back(project.clone());
            self.queues.insert(project, queue);
        }
        self.all.take(&work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_projects_work_passes_the_pile_of_another_and_is_done_once() {
        let mut backlog = Backlog::default();
        [1, 2, 3, 2, 1].into_iter().for_each(|work| backlog.push("noisy".into(), work));
        backlog.push("quiet".into(), 9);
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| backlog.pop())), [1, 9, 2, 3]);
    }
}
