//! When each agent was last heard, by any server. This is outside the log: it changes all the time, and losing
//! it costs nothing.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use baryon_model::Timestamp;
use uuid::Uuid;

use crate::error::Result;
use crate::now;
use crate::sql::{Connection, Row, Statement};

/// Rows that are older are deleted.
const KEPT_SECONDS: i64 = 86_400;

#[derive(Default)]
pub struct Heartbeats(Mutex<Known>);

#[derive(Default)]
struct Known {
    last: HashMap<Uuid, Timestamp>,
    /// Heard here, and not yet in the database. In order, so that two servers lock rows in the same one.
    unshared: BTreeSet<Uuid>,
}

impl Heartbeats {
    pub fn record(&self, name: &str) {
        let (id, mut known) = (id_of(name), self.known());
        known.last.insert(id, now());
        known.unshared.insert(id);
    }

    pub fn last(&self, name: &str) -> Option<Timestamp> {
        self.known().last.get(&id_of(name)).copied()
    }

    /// Writes what this server has heard, and reads what all have.
    pub(crate) async fn share(&self, sql: &mut Connection) -> Result<()> {
        let (unshared, rows) = {
            let mut known = self.known();
            let unshared = std::mem::take(&mut known.unshared);
            let rows = unshared.iter().map(|id| [(*id).into(), known.last[id].0.into()]).collect();
            (unshared, rows)
        };
        for statement in sql.dialect().upsert("baryon_heartbeats", ["id", "seen_at"], rows) {
            sql.execute(&statement).await.inspect_err(|_| self.known().unshared.extend(&unshared))?;
        }

        let read = |row: &dyn Row| Ok((row.text(0)?.parse().unwrap_or_default(), Timestamp(row.number(1)?)));
        let rows = sql.all(&Statement::new("SELECT id, seen_at FROM baryon_heartbeats"), read).await?;
        let expiry = now().0 - KEPT_SECONDS;
        if rows.iter().any(|(_, time)| time.0 < expiry) {
            sql.execute(&Statement::new("DELETE FROM baryon_heartbeats WHERE seen_at < ?").bind(expiry))
                .await?;
        }
        let mut known = self.known();
        for (id, time) in rows {
            known.last.entry(id).and_modify(|last| *last = time.max(*last)).or_insert(time);
        }
        Ok(())
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Names are agents' own text, of any length.
fn id_of(name: &str) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_DNS, name.as_bytes())
}
