//! Answers a list. Records are filtered and paged before any is rendered.

use std::sync::Arc;
use std::time::Duration;

use baryon_rules::Editable;
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::filter::Filter;
use super::page::Page;
use super::render::Columns;
use crate::describe::Resource;
use crate::http::{Call, Reply, Result, View};

/// A longer list is sent in chunks of this many records.
const CHUNK_RECORDS: usize = 128;

/// For a client to read a long list. Until then it keeps an old snapshot alive.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub async fn list<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    if let Some(parent) = resource.enclosing() {
        parent.ensure_visible(&call, call.param("id"))?;
    }
    if let Some(command) = (resource.before_list)(&call) {
        call.submit(command).await?;
    }
    resource
        .ensure_format_has(&call, call.query.pairs().map(|(key, _)| key).chain(call.query.all("sort_key")))?;
    let page = Page::parse(resource, &call)?;
    let records = select(resource, &call, &page)?;
    let (links, columns) = (page.links(&call, &records), Columns::new(resource, &call, &call.query.fields()));
    let mut body = Chunks { name: resource.plural, view: call.view, columns, records, links, next: Some(0) };
    if body.records.len() <= CHUNK_RECORDS {
        return Ok(Reply::json(body.next().unwrap_or_default()));
    }
    let (sender, chunks) = mpsc::channel(2);
    tokio::spawn(timeout(READ_TIMEOUT, async move {
        while let (Ok(room), Some(chunk)) = (sender.reserve().await, body.next()) {
            room.send(Bytes::from(chunk));
        }
    }));
    Ok(Reply::streamed(chunks))
}

fn select<R: Editable>(resource: &'static Resource<R>, call: &Call, page: &Page<R>) -> Result<Vec<Arc<R>>> {
    let (filter, is_readable) = (Filter::parse(resource, call)?, resource.readability(call));
    let matches = |record: &&Arc<R>| filter.passes(call, record) && is_readable(record);
    let table = R::table(call);
    let reachable = || {
        let own = table.by_project(call.project().into()).map(|record| record.id().into());
        own.chain(R::open_to(call, call.project())).collect()
    };
    Ok(match filter.candidates(call).or_else(|| (!call.caller.privileged).then(reachable)) {
        Some(mut ids) => {
            ids.sort_unstable();
            ids.dedup();
            page.cut(call, ids.into_iter().filter_map(|id| table.get(id.into())).filter(matches))
        }
        None => page.cut(call, table.iter().filter(matches)),
    })
}

/// The body of a list, rendered as it is needed.
struct Chunks<R: 'static> {
    name: &'static str,
    view: View,
    columns: Columns<R>,
    records: Vec<Arc<R>>,
    links: Vec<Value>,
    next: Option<usize>,
}

impl<R: Editable> Iterator for Chunks<R> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let (first, name) = (self.next.take()?, self.name);
        let end = self.records.len().min(first + CHUNK_RECORDS);
        let mut out = Vec::with_capacity(1280 * (end - first) + 64);
        if first == 0 {
            out.extend_from_slice(format!("{{\"{name}\":[").as_bytes());
        }
        for place in first..end {
            out.extend((place > 0).then_some(b','));
            self.columns.write(&mut out, &self.view, &self.records[place]);
        }
        if end < self.records.len() {
            self.next = Some(end);
        } else if self.links.is_empty() {
            out.extend_from_slice(b"]}");
        } else {
            let links = Value::from(std::mem::take(&mut self.links));
            out.extend_from_slice(format!("],\"{name}_links\":{links}}}").as_bytes());
        }
        Some(out)
    }
}
