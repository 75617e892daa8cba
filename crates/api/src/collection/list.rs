//! Answers a list. Records are filtered and paged before any is rendered.

use std::sync::Arc;

use baryon_rules::Editable;
use baryon_telemetry::metrics::SERVER;

use super::filter::Filter;
use super::page::Page;
use crate::describe::{Resource, SHORT_WORK};
use crate::http::{Call, Reply, Result};

/// More records than this are never short work.
const SHORT_LIST: usize = 16;

/// The weight of the records that are examined in one turn.
const WORK_PER_TURN: usize = 16_384;

type Records<'a, R> = Box<dyn Iterator<Item = &'a Arc<R>> + Send + 'a>;

pub async fn list<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    resource
        .ensure_format_has(&call, call.query.pairs().map(|(key, _)| key).chain(call.query.all("sort_key")))?;
    if let Some(parent) = resource.enclosing() {
        parent.ensure_visible(&call, call.param("id"))?;
    }
    if let Some(command) = (resource.before_list)(&call) {
        call.submit(command).await?;
    }
    let (page, records) = match select_few(resource, &call)? {
        Some(few) => few,
        None => {
            call.begin_long_read().await;
            select(resource, &call).await?
        }
    };
    let links = page.links(&call, &records);
    Ok(resource.reply_with_all(call, records, links))
}

type Selected<R> = (Page<R>, Vec<Arc<R>>);

/// The page, if an index leads to a few small records. Nearly all of Nova's lists are of this kind.
fn select_few<R: Editable>(resource: &'static Resource<R>, call: &Call) -> Result<Option<Selected<R>>> {
    let (page, filter) = (Page::parse(resource, call)?, Filter::parse(resource, call)?);
    let Some(ids) = filter.candidates(call, SHORT_LIST) else { return Ok(None) };
    let mut records = Vec::from_iter(R::table(call).all_of(ids));
    if records.iter().map(|record| resource.weight(call, record)).sum::<usize>() > SHORT_WORK {
        return Ok(None);
    }
    SERVER.http_records_examined.inc_by(records.len() as u64);
    records.retain(matcher(resource, call, &page, &filter));
    let records = page.cut(call, records);
    Ok(Some((page, records)))
}

async fn select<R: Editable>(resource: &'static Resource<R>, call: &Call) -> Result<Selected<R>> {
    let (page, filter) = (Page::parse(resource, call)?, Filter::parse(resource, call)?);
    let (mut matching, mut examined, mut work) = (Vec::new(), 0, 0);
    let matches = matcher(resource, call, &page, &filter);
    for record in candidates(resource, call, &page, &filter) {
        matching.extend(Some(record).filter(&matches));
        examined += 1;
        if page.is_settled_by(matching.len()) {
            break;
        }
        work += resource.weight(call, record);
        if work > WORK_PER_TURN {
            work = 0;
            call.next_turn().await;
        }
    }
    drop(matches);
    SERVER.http_records_examined.inc_by(examined);
    let records = page.cut(call, matching);
    Ok((page, records))
}

/// In the order of their ids. For a member they are never more than it may read, however large the cloud is.
fn candidates<'a, R: Editable>(
    resource: &Resource<R>,
    call: &'a Call,
    page: &Page<R>,
    filter: &Filter<R>,
) -> Records<'a, R> {
    let (table, reach) = (R::table(call), resource.within_reach(call));
    let indexed = filter.candidates(call, reach.as_ref().map_or(table.len(), Vec::len));
    match (indexed.or(reach), page.starts_after()) {
        (Some(ids), first) => Box::new(table.all_of(ids.into_iter().filter(move |id| Some(*id) > first))),
        (None, Some(id)) => Box::new(table.after(id)),
        (None, None) => Box::new(table.iter()),
    }
}

fn matcher<'a, R: Editable>(
    resource: &'a Resource<R>,
    call: &'a Call,
    page: &'a Page<R>,
    filter: &'a Filter<R>,
) -> impl Fn(&&Arc<R>) -> bool + Send + Sync {
    let is_readable = resource.readability(call);
    move |record| is_readable(record) && filter.passes(call, record) && page.is_past_marker(call, record)
}
