//! Fetches what the draft lacks, and tells afterwards whether the source has held still.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use baryon_model::{Job, Kind};
use itertools::Itertools;

use crate::collection::{CARRIED, Carried, Collection, UNSUPPORTED};
use crate::draft::Draft;
use crate::raw::{Obstacle, Raw, sorted};
use crate::{Result, Source};

const VERSIONS: &str = "fields=id&fields=revision_number";
/// Proxies limit a URL to 8 KiB, and some less.
const IDS_AT_ONCE: usize = 80;
const RECORDS_PER_REPORT: usize = 10_000;

/// A hash of each record of a collection, or of its id and revision number.
pub type Versions = BTreeSet<u64>;

/// Returns the versions that it has seen, for each of [`CARRIED`].
pub async fn all(source: &Source, draft: &mut Draft<'_>) -> Result<Vec<Versions>> {
    if source.extensions.contains("quotas") {
        let mut answer = source.get("quotas/default/default").await?;
        draft.round.default_quota = serde_json::from_value(answer["quota"].take()).unwrap_or_default();
    }
    let mut versions = Vec::new();
    for carried in CARRIED {
        let before = draft.fetched;
        let seen = if carried.collection.is_revised && draft.has_any(carried.kind) {
            news(source, carried, draft).await?
        } else {
            fetch(source, carried, "", draft).await?
        };
        if !seen.is_empty() {
            tracing::info!(
                "{}: {}, of which {} were fetched",
                carried.collection.key,
                seen.len(),
                draft.fetched - before
            );
        }
        // Segments that only their networks show are made later.
        draft.remove_absent(|kind| {
            kind == carried.kind && kind != Kind::NetworkSegment && kind != Kind::Agent
        });
        versions.push(seen);
    }
    crate::convert::security::keep_built_in_rules_away(source, draft);
    router_hosts(source, draft).await?;
    unsupported(source, draft).await?;
    Ok(versions)
}

/// The collections that are no longer as `versions` says.
pub async fn changed_since(source: &Source, versions: &[Versions]) -> Result<Vec<&'static str>> {
    let mut changed = Vec::new();
    // Agents change with every heartbeat.
    for (Carried { collection, .. }, before) in
        CARRIED.iter().zip(versions).filter(|(it, _)| it.kind != Kind::Agent)
    {
        let (mut pages, mut now) =
            (source.list(collection, if collection.is_revised { VERSIONS } else { "" }), Versions::new());
        while let Some(page) = pages.next().await? {
            now.extend(page.iter().map(|raw| version(collection, raw)));
        }
        changed.extend((now != *before).then_some(collection.key));
    }
    Ok(changed)
}

fn version(collection: &Collection, raw: &Raw) -> u64 {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    if collection.is_revised {
        hasher.hash_one((raw.id(), raw.revision()))
    } else {
        hasher.hash_one(sorted(raw.0.clone().into()))
    }
}

async fn news(source: &Source, carried: &Carried, draft: &mut Draft<'_>) -> Result<Versions> {
    let (mut pages, mut seen, mut stale) =
        (source.list(&carried.collection, VERSIONS), Versions::new(), Vec::new());
    while let Some(page) = pages.next().await? {
        for raw in page {
            if raw.id().parse().is_ok_and(|id| draft.keep(carried.kind, id, raw.revision())) {
                seen.insert(version(&carried.collection, &raw));
            } else {
                stale.push(raw.id().to_owned());
            }
        }
    }
    for ids in stale.chunks(IDS_AT_ONCE) {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(ids.iter().map(|id| ("id", id)))
            .finish();
        seen.extend(fetch(source, carried, &query, draft).await?);
    }
    Ok(seen)
}

async fn fetch(source: &Source, carried: &Carried, query: &str, draft: &mut Draft<'_>) -> Result<Versions> {
    let (mut pages, mut seen) = (source.list(&carried.collection, query), Versions::new());
    while let Some(mut page) = pages.next().await? {
        source.complete(&carried.collection, &mut page).await?;
        for raw in page {
            seen.insert(version(&carried.collection, &raw));
            convert(carried, raw, draft);
            if seen.len().is_multiple_of(RECORDS_PER_REPORT) {
                tracing::info!("{}: {} so far", carried.collection.key, seen.len());
            }
        }
    }
    Ok(seen)
}

fn convert(carried: &Carried, mut raw: Raw, draft: &mut Draft) {
    let (kind, id) = (carried.kind.as_str(), raw.id().to_owned());
    draft.fetched += 1;
    draft.options.without.iter().for_each(|name| raw.skip(&[name]));
    if let Err(Obstacle { text, advice, may_pass }) = (carried.convert)(draft, &mut raw) {
        return match id.parse() {
            Ok(id) if may_pass && draft.is_lenient => draft.leave_out(carried.kind, id, text),
            _ => draft.refuse(kind, &id, text, advice),
        };
    }
    for (name, value) in raw.rest() {
        let advice = format!("Unset it in Neutron, or lose it with --without {name}.");
        draft.refuse(
            kind,
            &id,
            format!("Baryon has no {name}, and here it is {:.200}.", value.to_string()),
            advice,
        );
    }
}

async fn router_hosts(source: &Source, draft: &mut Draft<'_>) -> Result<()> {
    let agents =
        draft.cloud.agents.iter().filter(|it| matches!(it.job, Job::Routing(_)) && draft.is_present(it.id));
    for agent in Vec::from_iter(agents.cloned().sorted_by_key(|agent| agent.host.clone())) {
        let answer = source.get(&format!("agents/{}/l3-routers?fields=id", agent.id)).await?;
        let routers = answer["routers"].as_array().into_iter().flatten();
        for router in routers.filter_map(|router| router["id"].as_str()?.parse().ok()) {
            draft.round.router_hosts.entry(router).or_default().push(agent.host.clone());
        }
    }
    Ok(())
}

async fn unsupported(source: &Source, draft: &mut Draft<'_>) -> Result<()> {
    for (collection @ Collection { key, .. }, what) in UNSUPPORTED {
        if !draft.options.without.iter().any(|name| name == key) {
            for raw in source.list(collection, "").all().await? {
                let advice = format!("Delete it in Neutron, or lose all of its kind with --without {key}.");
                draft.refuse(key.trim_end_matches('s'), raw.id(), format!("Baryon has no {what}."), advice);
            }
        }
    }
    Ok(())
}
