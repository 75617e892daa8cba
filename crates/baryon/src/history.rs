//! `baryon history`.

use anyhow::Result;
use baryon_model::Uuid;
use serde::Deserialize;
use serde_json::Value;

use crate::client::{CloudArgs, read, say, say_json};

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if there is a history, 1 if there is none, and 2 on an error.")]
pub struct Args {
    /// The id of any resource, also of one that is gone
    id: Uuid,
    /// Show the last so many changes, at most 1000
    #[arg(long, default_value_t = 100, value_name = "COUNT")]
    limit: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cloud: CloudArgs,
}

#[derive(Deserialize)]
struct Entry {
    changed_at: String,
    resource: String,
    action: String,
    user_id: String,
    project_id: String,
    request_id: String,
    changes: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    field: String,
    before: Value,
    after: Value,
}

/// Returns whether there is any.
pub async fn run(Args { id, limit, json, cloud }: Args) -> Result<bool> {
    let answer = cloud.open()?.get(&format!("/v2.0/baryon/history/{id}?limit={limit}")).await?;
    let entries: Vec<Entry> = read(&answer["history"])?;
    if json {
        say_json(&answer["history"])?;
    } else if entries.is_empty() {
        eprintln!("No change of {id} is on record. Changes are kept for [baryon] history_days.");
    } else {
        entries.iter().try_for_each(show)?;
    }
    Ok(!entries.is_empty())
}

fn show(entry: &Entry) -> Result<()> {
    let Entry { changed_at, resource, action, user_id, project_id, request_id, changes } = entry;
    let author = match request_id.as_str() {
        "" => "Baryon itself".into(),
        _ => format!("user {user_id} of project {project_id}, in {request_id}"),
    };
    say(format!("{changed_at}  {action} {resource}, by {author}"))?;
    for Change { field, before, after } in changes {
        match action.as_str() {
            "create" => say(format!("    {field}: {after}"))?,
            "delete" => say(format!("    {field} was {before}"))?,
            _ => say(format!("    {field}: {before} -> {after}"))?,
        }
    }
    Ok(())
}
