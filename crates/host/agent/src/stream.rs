//! The rules of the watch stream: which of its messages may be acted on, and when.

use baryon_model::Uuid;
use baryon_protocol::VERSION;
use baryon_protocol::host::{Item, Key, Message, Plan};

#[derive(Debug, PartialEq)]
pub enum Update {
    Whole(Plan),
    /// What an earlier agent had last heard.
    Saved(Plan),
    /// No server answers, so the plan may no longer be true.
    Stale,
    Changes {
        put: Vec<Item>,
        delete: Vec<Key>,
    },
}

/// Outlives connections, to remember how new its plan is.
#[derive(Default)]
pub struct StreamReader {
    /// The epoch and revision of the plan that it has handed on.
    position: Option<(Uuid, u64)>,
    phase: Phase,
}

#[derive(Default)]
#[allow(clippy::large_enum_variant, reason = "an agent has one")]
enum Phase {
    #[default]
    Connecting,
    Loading(Uuid, Plan),
    Following(Uuid),
}

impl StreamReader {
    /// Drops whatever part of a plan the last connection left unfinished.
    pub fn start_over(&mut self) {
        self.phase = Phase::Connecting;
    }

    pub fn has_had_a_plan(&self) -> bool {
        self.position.is_some()
    }

    pub fn is_synced(&self) -> bool {
        matches!(self.phase, Phase::Following(_))
    }

    /// After an error, the connection is of no more use.
    pub fn take(&mut self, message: Message) -> Result<Option<Update>, String> {
        match (message, &mut self.phase) {
            (Message::Keepalive, _) => {}
            (Message::Welcome { version, epoch, revision }, Phase::Connecting) => {
                if version != VERSION {
                    return Err(format!(
                        "it speaks version {version} of the protocol, and this agent {VERSION}"
                    ));
                }
                if let Some((_, own)) = self.position.filter(|&(known, own)| known == epoch && revision < own)
                {
                    return Err(format!("its plan is at revision {revision}, older than this host's {own}"));
                }
                self.phase = Phase::Loading(epoch, Plan::default());
            }
            (Message::Batch { put, delete, .. }, Phase::Loading(_, plan)) => apply(plan, put, delete),
            (Message::Synced { revision }, Phase::Loading(epoch, plan)) => {
                let whole = Update::Whole(std::mem::take(plan));
                self.position = Some((*epoch, revision));
                self.phase = Phase::Following(*epoch);
                return Ok(Some(whole));
            }
            (Message::Batch { revision, put, delete }, Phase::Following(epoch)) => {
                self.position = Some((*epoch, revision));
                return Ok(Some(Update::Changes { put, delete }));
            }
            _ => return Err("it sent a message out of turn".into()),
        }
        Ok(None)
    }
}

pub fn apply(plan: &mut Plan, put: Vec<Item>, delete: Vec<Key>) {
    delete.into_iter().for_each(|key| plan.delete(key));
    put.into_iter().for_each(|item| plan.put(item));
}

#[cfg(test)]
mod tests {
    use baryon_protocol::host::Addresses;

    use super::*;

    fn welcome(epoch: u128, revision: u64) -> Message {
        Message::Welcome { version: VERSION, epoch: Uuid::from_u128(epoch), revision }
    }

    fn batch(revision: u64) -> Message {
        let item = Item::Addresses(Addresses { id: Uuid::nil(), prefixes: [].into() });
        Message::Batch { revision, put: vec![item], delete: Vec::new() }
    }

    #[test]
    fn nothing_of_a_stream_counts_before_synced() {
        let mut reader = StreamReader::default();
        assert_eq!(reader.take(welcome(1, 5)), Ok(None));
        assert_eq!(reader.take(batch(5)), Ok(None));
        reader.start_over();
        assert!(reader.take(Message::Synced { revision: 5 }).is_err());
        assert_eq!(reader.take(welcome(1, 5)), Ok(None));
        assert_eq!(reader.take(Message::Synced { revision: 5 }), Ok(Some(Update::Whole(Plan::default()))));
    }

    #[test]
    fn an_older_plan_is_refused_unless_the_epoch_has_changed() {
        let mut reader = StreamReader::default();
        for message in [welcome(1, 5), Message::Synced { revision: 5 }, batch(7)] {
            reader.take(message).unwrap();
        }
        reader.start_over();
        assert!(reader.take(welcome(1, 6)).unwrap_err().contains("older"));
        assert_eq!(reader.take(welcome(1, 7)), Ok(None));
        reader.start_over();
        assert_eq!(reader.take(welcome(2, 1)), Ok(None));
    }

    #[test]
    fn an_unknown_version_is_refused() {
        let welcome = Message::Welcome { version: VERSION + 1, epoch: Uuid::nil(), revision: 1 };
        assert!(StreamReader::default().take(welcome).unwrap_err().contains("version"));
    }
}
