//! The last plan, on disk, for an agent that starts while no server answers.
//!
//! The file is a line that says whose plan it is, and then the stream's own messages. A thread writes it, so that a
//! slow disk holds up no port. Its time of change is when a server was last heard.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use baryon_config::Agent;
use baryon_protocol::host::{Message, Plan};
use serde_json::json;
use tracing::{info, warn};

use crate::stream;

/// The file is written anew once changes make up more than this, and more than half of it.
const MIN_BYTES_TO_COMPACT: u64 = 1 << 20;
const RETRY_INTERVAL: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct SavedPlan {
    path: PathBuf,
    header: String,
    max_age: Duration,
}

/// What the stream has brought.
pub enum Entry {
    Welcome,
    /// As it came, with its newline.
    Batch(Vec<u8>),
    Synced,
    Keepalive,
}

/// A file that is being written.
struct Journal {
    file: File,
    /// Its length when it became whole.
    whole: Option<u64>,
}

impl SavedPlan {
    pub fn new(settings: &Agent) -> Self {
        let header = json!({"format": 1, "host": settings.host, "backend": settings.backend}).to_string();
        Self { path: settings.state_path.join("plan.jsonl"), header, max_age: settings.saved_plan_max_age }
    }

    /// Absent if there is none that may be used. The log says why.
    pub fn load(&self) -> Option<Plan> {
        let (path, loaded) = (self.path.display(), self.read());
        let is_news = |error: &&io::Error| error.kind() != ErrorKind::NotFound && !self.max_age.is_zero();
        loaded
            .as_ref()
            .err()
            .filter(is_news)
            .inspect(|error| warn!("cannot use the plan in {path}: {error}"));
        let (plan, age) = loaded.ok()?;
        info!(
            ports = plan.ports.len(),
            "no server answers, so following the plan of {} s ago",
            age.as_secs()
        );
        Some(plan)
    }

    pub fn remove(&self) -> io::Result<()> {
        fs::remove_file(&self.path)
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    /// Absent if no plan is to be kept. After a failure it hangs up in the end, and needs a whole plan again.
    pub fn start_writing(&self) -> Option<Sender<Entry>> {
        let ((sender, entries), saved) = (mpsc::channel(), self.clone());
        if self.max_age.is_zero() {
            self.remove().unwrap_or_else(|error| warn!("cannot remove {}: {error}", self.path.display()));
        } else {
            thread::spawn(move || saved.write(&entries));
        }
        (!self.max_age.is_zero()).then_some(sender)
    }

    fn read(&self) -> io::Result<(Plan, Duration)> {
        let file = File::open(&self.path)?;
        let metadata = file.metadata()?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
            return Err(io::Error::other("another user could have written it"));
        }
        let age = metadata.modified()?.elapsed().unwrap_or_default();
        if age >= self.max_age {
            return Err(io::Error::other(format!(
                "it is {} s old: see [baryon] saved_plan_max_age",
                age.as_secs()
            )));
        }
        let mut lines = BufReader::new(file).split(b'\n');
        if lines.next().transpose()?.as_deref() != Some(self.header.as_bytes()) {
            return Err(io::Error::other("it is for another host, back end or release"));
        }
        let (mut plan, mut is_whole) = (Plan::default(), false);
        for line in lines {
            match serde_json::from_slice(&line?) {
                Ok(Message::Batch { put, delete, .. }) => stream::apply(&mut plan, put, delete),
                Ok(_) => is_whole = true,
                // The power failed while this was written.
                Err(_) => break,
            }
        }
        is_whole.then_some((plan, age)).ok_or_else(|| io::Error::other("it is damaged"))
    }

    fn write(&self, entries: &Receiver<Entry>) {
        let (mut journal, mut failed_at) = (None, None::<Instant>);
        while let Ok(first) = entries.recv() {
            if journal.is_none() && failed_at.is_some_and(|it| it.elapsed() > RETRY_INTERVAL) {
                return;
            }
            let mut backlog = [first].into_iter().chain(entries.try_iter());
            let written = backlog.try_for_each(|entry| self.take(entry, &mut journal));
            if let Err(error) = written.and_then(|()| journal.as_mut().map_or(Ok(()), |it| self.settle(it))) {
                // One that lacks later changes would undo them.
                let _ = self.remove();
                (journal, failed_at) = (None, Some(Instant::now()));
                warn!(
                    "cannot keep the plan in {}, so a restart needs a server: {error}",
                    self.path.display()
                );
            }
        }
    }

    fn take(&self, entry: Entry, journal: &mut Option<Journal>) -> io::Result<()> {
        match (entry, journal) {
            (Entry::Welcome, journal) => self.begin().map(|begun| *journal = Some(begun)),
            (_, None) => Ok(()),
            (Entry::Batch(line), Some(journal)) => journal.file.write_all(&line),
            (Entry::Synced, Some(journal)) => self.publish(journal),
            (Entry::Keepalive, Some(journal)) => journal.file.set_modified(SystemTime::now()),
        }
    }

    fn draft(&self) -> PathBuf {
        self.path.with_extension("new")
    }

    fn begin(&self) -> io::Result<Journal> {
        self.path.parent().map_or(Ok(()), |it| DirBuilder::new().recursive(true).mode(0o700).create(it))?;
        let _ = fs::remove_file(self.draft());
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(self.draft())?;
        writeln!(file, "{}", self.header).map(|()| Journal { file, whole: None })
    }

    fn publish(&self, journal: &mut Journal) -> io::Result<()> {
        write_line(&mut journal.file, &Message::Synced { revision: 0 })?;
        journal.file.sync_all()?;
        journal.whole = Some(journal.file.metadata()?.len());
        fs::rename(self.draft(), &self.path)?;
        self.path.parent().map_or(Ok(()), |directory| File::open(directory)?.sync_all())
    }

    fn settle(&self, journal: &mut Journal) -> io::Result<()> {
        let Some(whole) = journal.whole else { return Ok(()) };
        if journal.file.metadata()?.len() < whole + whole.max(MIN_BYTES_TO_COMPACT) {
            return journal.file.sync_data();
        }
        let put = self.read()?.0.into_items().collect();
        *journal = self.begin()?;
        write_line(&mut journal.file, &Message::Batch { revision: 0, put, delete: Vec::new() })?;
        self.publish(journal)
    }
}

fn write_line(file: &mut File, message: &Message) -> io::Result<()> {
    file.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use baryon_model::Uuid;
    use baryon_protocol::host::{Addresses, Item};

    use super::*;

    fn saved_in(directory: &tempfile::TempDir) -> SavedPlan {
        SavedPlan {
            path: directory.path().join("plan.jsonl"),
            header: "mine".into(),
            max_age: Duration::from_secs(60),
        }
    }

    fn put(id: u128) -> Entry {
        let put = vec![Item::Addresses(Addresses { id: Uuid::from_u128(id), prefixes: [].into() })];
        Entry::Batch(
            (json!(Message::Batch { revision: 1, put, delete: Vec::new() }).to_string() + "\n").into(),
        )
    }

    fn write(saved: &SavedPlan, entries: impl IntoIterator<Item = Entry>) {
        let (sender, receiver) = mpsc::channel();
        entries.into_iter().for_each(move |entry| sender.send(entry).unwrap());
        saved.write(&receiver);
    }

    fn ids(saved: &SavedPlan) -> Option<Vec<u128>> {
        saved.load().map(|plan| plan.addresses.keys().map(Uuid::as_u128).collect())
    }

    #[test]
    fn only_a_whole_plan_replaces_the_last_and_a_torn_change_is_left_out() {
        let directory = tempfile::tempdir().unwrap();
        let saved = saved_in(&directory);
        write(&saved, [Entry::Welcome, put(1), Entry::Synced, put(2), Entry::Welcome, put(3)]);
        assert_eq!(ids(&saved), Some(vec![1, 2]));
        let whole = fs::read(&saved.path).unwrap();
        fs::write(&saved.path, &whole[..whole.len() - 5]).unwrap();
        assert_eq!(ids(&saved), Some(vec![1]));
        fs::write(&saved.path, &whole[..20]).unwrap();
        assert_eq!(ids(&saved), None);
    }

    #[test]
    fn many_changes_make_no_large_file() {
        let directory = tempfile::tempdir().unwrap();
        let saved = saved_in(&directory);
        write(
            &saved,
            [Entry::Welcome, Entry::Synced].into_iter().chain((0..20_000).map(|turn| put(turn % 2))),
        );
        assert_eq!(ids(&saved), Some(vec![0, 1]));
        assert!(fs::metadata(&saved.path).unwrap().len() < 1000);
    }

    #[test]
    fn one_that_is_old_or_not_its_own_is_not_used() {
        let directory = tempfile::tempdir().unwrap();
        let saved = saved_in(&directory);
        write(&saved, [Entry::Welcome, put(1), Entry::Synced]);
        assert_eq!(ids(&SavedPlan { header: "another's".into(), ..saved.clone() }), None);
        File::open(&saved.path).unwrap().set_modified(SystemTime::now() - saved.max_age).unwrap();
        assert_eq!(ids(&saved), None);
    }
}
