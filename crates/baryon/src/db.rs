//! `baryon db`: looks after the store, with the server's own config.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use baryon_config::{Database, ServerSettings, Storage};
use baryon_store::backup::{self, Contents};
use baryon_store::{Checked, Error, Release, Status, Upgrade};

use crate::config::ConfigArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the store's revision and its servers
    Status(ConfigArgs),
    /// List the records that are damaged or contradict each other, while the servers run
    Check(ConfigArgs),
    /// Save the records and their history to a file, while the servers run
    Backup {
        file: PathBuf,
        #[command(flatten)]
        config: ConfigArgs,
    },
    /// Load a backup, also one of another kind of database
    Restore {
        file: PathBuf,
        /// Delete what the database holds
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        config: ConfigArgs,
    },
    /// Raise the store to this version's format, once every server can read it
    Upgrade(ConfigArgs),
}

pub async fn run(command: Command) -> Result<()> {
    let (Command::Status(config)
    | Command::Check(config)
    | Command::Upgrade(config)
    | Command::Backup { config, .. }
    | Command::Restore { config, .. }) = &command;
    let storage = config.load(ServerSettings::load)?.storage;
    let outcome = match &command {
        Command::Status(_) => baryon_store::status(&storage).await.map(show).map_err(Into::into),
        Command::Check(_) => check(&storage).await,
        Command::Backup { file, .. } => {
            backup::save(&storage, file).await.map(|contents| report("Saved", contents)).map_err(Into::into)
        }
        Command::Restore { file, replace, .. } => restore(&storage, file, *replace).await,
        Command::Upgrade(_) => upgrade(&storage).await,
    };
    outcome.map_err(|error| anyhow!("{}: {error}", storage.connection))
}

async fn restore(storage: &Storage, file: &std::path::Path, replace: bool) -> Result<()> {
    if let Database::Sqlite(path) = &storage.connection
        && let Some(directory) = path.parent()
    {
        std::fs::create_dir_all(directory).with_context(|| format!("cannot make {}", directory.display()))?;
    }
    let (contents, damage) = backup::restore(storage, file, replace).await.map_err(with_advice)?;
    report("Restored", contents);
    damage.iter().for_each(|damage| eprintln!("warning: {damage}"));
    Ok(())
}

async fn check(storage: &Storage) -> Result<()> {
    let Checked { revision, unreadable, damage, is_history_incomplete } =
        baryon_store::check(storage).await?;
    unreadable.iter().for_each(|cause| println!("fatal: {cause}"));
    damage.iter().for_each(|it| println!("{}: {it}", if it.is_fatal { "fatal" } else { "conflict" }));
    let problems = unreadable.len() + damage.len();
    ensure!(problems == 0, "revision {revision} is damaged, in {problems} places");
    ensure!(
        !is_history_incomplete,
        "a restore was interrupted: run it again without --replace, to add the rest of the history"
    );
    println!("Revision {revision} is sound");
    Ok(())
}

async fn upgrade(storage: &Storage) -> Result<()> {
    let Upgrade { from, converted } =
        baryon_store::upgrade(storage, Release::THIS).await.map_err(with_advice)?;
    match Release::THIS.format {
        to if to == from => println!("The store has format {to}, the newest that this version knows"),
        to => println!("Raised the store from format {from} to {to}"),
    }
    if converted > 0 {
        println!("Converted {converted} records");
    }
    Ok(())
}

fn with_advice(error: Error) -> anyhow::Error {
    match error {
        Error::InUse(_) => anyhow!("{error}, so stop it first"),
        Error::NotEmpty(_) => anyhow!("{error}: add --replace to delete them"),
        error => error.into(),
    }
}

fn report(verb: &str, Contents { revision, records, events, .. }: Contents) {
    println!("{verb} revision {revision}: {records} records, and {events} changes of history");
}

fn show(Status { format, epoch, revision, servers }: Status) {
    println!("Format {format}, epoch {epoch}, revision {revision}");
    for server in servers {
        let role = if server.leads { "leads" } else { "follows" };
        let (version, format, seconds) = (server.version, server.format, server.silent_for.as_secs());
        println!("{} {role}: version {version}, reads format {format}, seen {seconds} s ago", server.address);
    }
}
