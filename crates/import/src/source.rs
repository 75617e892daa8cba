//! A network API, read with paging and retries.

use std::collections::BTreeSet;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use baryon_openstack::{Cloud, Error as CallError};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::collection::{Collection, EXTENSIONS};
use crate::raw::Raw;
use crate::{Error, Result};

const PAGE: usize = 1000;
/// Enough to hide the network's delay, and too few to crowd out the cloud's users.
const REQUESTS_AT_ONCE: usize = 8;
const MAX_RETRIES: usize = 6;

pub struct Source {
    cloud: Cloud,
    pub url: String,
    pub extensions: BTreeSet<String>,
}

/// A list that is being read.
pub struct Pages<'a> {
    source: &'a Source,
    collection: &'a Collection,
    query: String,
    /// Absent after the last page, and empty before the first.
    marker: Option<String>,
    restarts: usize,
}

impl Source {
    pub async fn open(cloud: Cloud) -> Result<Self> {
        let mut source = Self { url: cloud.url().await?, cloud, extensions: BTreeSet::new() };
        let all = source.list(&EXTENSIONS, "").all().await?;
        source.extensions = all.iter().map(|extension| extension.text("alias").into()).collect();
        Ok(source)
    }

    pub fn cloud(&self) -> &Cloud {
        &self.cloud
    }

    pub(crate) fn has(&self, collection: &Collection) -> bool {
        collection.extension.is_none_or(|alias| self.extensions.contains(alias))
    }

    /// `path` follows `/v2.0/`.
    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        let path = format!("/v2.0/{path}");
        let may_pass = |error: &CallError| match error {
            CallError::Settings(_) => false,
            CallError::Unreachable { .. } | CallError::Garbled { .. } => true,
            CallError::Refused { status, .. } => status.is_server_error() || status.as_u16() == 429,
        };
        let delays =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(MAX_RETRIES);
        let call = (|| self.cloud.get(&path)).retry(delays).when(may_pass);
        Ok(call.notify(|error, delay| tracing::warn!("trying again in {delay:.1?}: {error}")).await?)
    }

    /// Empty if the source has no such collection.
    pub(crate) fn list<'a>(&'a self, collection: &'a Collection, query: &str) -> Pages<'a> {
        // Neutron pages some of the others wrongly, and they are small.
        let limit = if collection.is_paged { format!("limit={PAGE}&") } else { String::new() };
        let marker = self.has(collection).then(String::new);
        Pages { source: self, collection, query: limit + query, marker, restarts: 0 }
    }

    /// Adds to each record what only a request of its own tells.
    pub(crate) async fn complete(&self, collection: &Collection, records: &mut [Raw]) -> Result<()> {
        let wanted = records.iter_mut().filter_map(|raw| Some(((collection.child)(raw)?, raw)));
        let fetch = async |(child, raw): (&str, &mut Raw)| {
            match self.get(&format!("{}/{}/{child}", collection.path, raw.id())).await {
                Ok(mut answer) => raw.set(child, answer[child].take()),
                // It has no such list, as a subport has no bindings. Or it has gone, which the next look shows.
                Err(Error::Source(error)) if matches!(error.status(), Some(400 | 404)) => {}
                Err(error) => return Err(error),
            }
            Ok(())
        };
        stream::iter(wanted).map(fetch).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await
    }
}

impl Pages<'_> {
    /// If the record that a page starts after has gone, the list starts over. So records may come twice.
    pub async fn next(&mut self) -> Result<Option<Vec<Raw>>> {
        let Collection { path, key, .. } = self.collection;
        while let Some(marker) = self.marker.take() {
            let after = Some(("marker", &marker)).filter(|_| !marker.is_empty());
            let query =
                form_urlencoded::Serializer::for_suffix(self.query.clone(), 0).extend_pairs(after).finish();
            let mut answer = match self.source.get(&format!("{path}?{query}")).await {
                Err(Error::Source(error))
                    if error.status() == Some(404) && after.is_some() && self.restarts < MAX_RETRIES =>
                {
                    (self.marker, self.restarts) = (Some(String::new()), self.restarts + 1);
                    continue;
                }
                answer => answer?,
            };
            let records: Vec<Raw> = serde_json::from_value(answer[key].take())
                .map_err(|_| Error::NoList(format!("{}/v2.0/{path}", self.source.url)))?;
            // The link itself may name a host that only the server's proxy reaches.
            let links = answer[format!("{key}_links")].as_array().into_iter().flatten();
            let next = links
                .filter(|link| link["rel"] == "next")
                .find_map(|link| link["href"].as_str()?.split_once('?'));
            let pairs = next.into_iter().flat_map(|(_, query)| form_urlencoded::parse(query.as_bytes()));
            self.marker =
                pairs.filter(|(name, it)| name == "marker" && *it != marker).map(|(_, it)| it.into()).last();
            return Ok(Some(records));
        }
        Ok(None)
    }

    pub fn is_done(&self) -> bool {
        self.marker.is_none()
    }

    pub async fn all(mut self) -> Result<Vec<Raw>> {
        let mut all = Vec::new();
        while let Some(page) = self.next().await? {
            all.extend(page);
        }
        Ok(all)
    }
}
