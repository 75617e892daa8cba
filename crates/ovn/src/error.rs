//! Why a connection to one of OVN's databases ends.

use baryon_store::Failure;
use uuid::Uuid;

/// After any of these, connect anew.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("[ovn] {prefix}_connection: {problem}")]
    Config { prefix: &'static str, problem: String },
    #[error(transparent)]
    Database(#[from] baryon_ovsdb::Error),
    #[error(transparent)]
    Store(#[from] Failure<baryon_rules::Error>),
    #[error("another server has taken the database over (epoch {epoch}), so this one stands back")]
    Superseded { epoch: u64 },
    #[error(
        "the database holds {all} networks, ports, routers and groups, and Baryon's own database lacks {strangers} of \
         them, so it is left as it is; check [database] connection and [ovn] ovn_nb_connection, or have those \
         deleted with: ovn-nbctl set NB_Global . external_ids:baryon-store={store}"
    )]
    AnotherCloud { strangers: usize, all: usize, store: Uuid },
}
