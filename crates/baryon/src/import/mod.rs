//! `baryon import`: fills the store from a running Neutron, or says what would come of that.

mod report;
mod verify;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use baryon_config::{AuthType, Database, Login, ServerSettings};
use baryon_explain::doctor::Finding;
use baryon_import::{Options, Source};
use baryon_model::Snapshot;
use baryon_openstack::Cloud;
use baryon_rules::binding::has_ovn;
use itertools::Itertools;

use crate::client::CloudArgs;
use crate::config::ConfigArgs;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("mode").args(["dry_run", "is_final", "verify", "preview"]))]
pub struct Args {
    /// Only say whether the cloud can move
    #[arg(long)]
    dry_run: bool,
    /// Neutron is frozen: fail if it changes, and let a server act on the result
    #[arg(long = "final")]
    is_final: bool,
    /// Compare Neutron's API with what Baryon would answer from the store
    #[arg(long)]
    verify: bool,
    /// Show what a server on the store would change in OVN
    #[arg(long)]
    preview: bool,
    /// With --verify, compare as this cloud of clouds.yaml too, which logs in as a member
    #[arg(long, value_name = "NAME", requires = "verify")]
    member_cloud: Option<String>,
    /// Lose an attribute or a collection that Baryon does not have. May be repeated
    #[arg(long, value_name = "NAME")]
    without: Vec<String>,
    /// Neutron's URL, for one that asks for no login
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    cloud: CloudArgs,
}

/// Returns whether all is well.
pub async fn run(args: Args) -> Result<bool> {
    let settings = args.config.load(ServerSettings::load)?;
    let stored = baryon_store::import::read(&settings.storage).await;
    let stored = stored.map_err(|error| anyhow!("{}: {error}", settings.storage.connection))?;
    if args.verify || args.preview {
        ensure!(stored.import().is_some(), "{} holds no import yet", settings.storage.connection);
    }
    if args.preview {
        ensure!(has_ovn(&settings), "--preview is for OVN, which is not in [ml2] mechanism_drivers");
        return report::preview(&baryon_ovn::preview(&settings, Arc::new(stored)).await?, args.json);
    }
    let source = Source::open(match &args.endpoint {
        Some(url) => {
            let endpoint_override = Some(url.parse().map_err(|error| anyhow!("--endpoint: {error}"))?);
            Cloud::new(&Login { auth_type: AuthType::None, endpoint_override, ..Login::default() })?
        }
        None => args.cloud.open()?,
    })
    .await?;
    if args.verify {
        verify::run(&args, settings, stored, &source).await
    } else {
        import(&args, &settings, stored, &source).await
    }
}

async fn import(args: &Args, settings: &ServerSettings, stored: Snapshot, source: &Source) -> Result<bool> {
    let options =
        Options { is_final: args.is_final, without: args.without.clone(), now: baryon_store::now() };
    let revision = stored.revision;
    let mut outcome = baryon_import::import(source, settings, stored, &options).await?;
    outcome.findings.extend(lost_extensions(settings, source));
    let is_stored = outcome.can_move() && !args.dry_run;
    if is_stored {
        if let Database::Sqlite(path) = &settings.storage.connection
            && let Some(directory) = path.parent()
        {
            std::fs::create_dir_all(directory)
                .with_context(|| format!("cannot make {}", directory.display()))?;
        }
        let written = baryon_store::import::write(&settings.storage, revision, outcome.changes.clone()).await;
        written.map_err(|error| anyhow!("{}: {error}", settings.storage.connection))?;
    }
    report::import(&outcome, is_stored, args.json)?;
    let can_move = outcome.can_move();
    // Freeing a large cloud record by record would only add to the freeze.
    std::mem::forget(outcome);
    Ok(can_move)
}

fn lost_extensions(settings: &ServerSettings, source: &Source) -> Option<Finding> {
    let offered = baryon_api::extension_aliases(settings);
    let lost = source.extensions.iter().filter(|alias| !offered.contains(alias)).join(", ");
    let advice = "Ask whether any tool needs one. What a plug-in of another vendor holds is not looked for.";
    (!lost.is_empty())
        .then(|| Finding::warning("extensions", format!("Baryon will not offer {lost}."), advice))
}
