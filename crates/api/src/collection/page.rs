//! A list's order, and the page of it that a query asks for.

use std::cmp::Ordering;
use std::sync::Arc;

use baryon_model::Uuid;
use baryon_rules::Editable;
use serde_json::{Value, json};

use super::render::Column;
use crate::describe::{Datum, Resource, Shape, conformed};
use crate::http::{Call, Fault, Result, View};

pub struct Page<R: 'static> {
    /// Each with whether it descends. The id breaks ties.
    keys: Vec<(Column<R>, bool)>,
    limit: Option<usize>,
    /// The page starts after this record, or if it is reversed, ends before it.
    marker: Option<Arc<R>>,
    is_reversed: bool,
}

impl<R: Editable> Page<R> {
    pub fn parse(resource: &'static Resource<R>, call: &Call) -> Result<Self> {
        let query = &call.query;
        let limit = query
            .last("limit")
            .map(|it| conformed::<usize>("limit", &Shape::COUNT, it.into()))
            .transpose()
            .map_err(|fault| fault.named("BadRequest"))?;
        let max = call.settings().http.pagination_max_limit.0.map(usize::from);
        let limit = limit.filter(|limit| *limit > 0).into_iter().chain(max).min();
        let marker = query.last("marker").filter(|id| limit.is_some() && !id.is_empty());
        let marker = marker.map(|id| resource.find(call, id));
        let marker = marker.filter(|it| it.is_ok() || !resource.ignores_unknown_marker).transpose()?;
        let backwards = query.last("page_reverse").is_some_and(|it| Datum::Bool(true).matches(it));
        let mut keys = sort_keys(resource, call)?;
        // As in Neutron, a page is turned the right way round again, and a whole list is not.
        keys.iter_mut().for_each(|(_, descends)| *descends ^= backwards && limit.is_none());
        Ok(Self { keys, limit, marker, is_reversed: backwards && limit.is_some() })
    }

    /// The id that the page's records come after, if they are in the order of their ids.
    pub fn starts_after(&self) -> Option<Uuid> {
        self.marker.as_ref().filter(|_| self.is_by_id()).map(|marker| marker.id().into())
    }

    /// Whether no further record can be on the page, after this many that match in the order of their ids.
    pub fn is_settled_by(&self, matching: usize) -> bool {
        self.is_by_id() && self.limit == Some(matching)
    }

    fn is_by_id(&self) -> bool {
        self.keys.is_empty() && !self.is_reversed
    }

    pub fn is_past_marker(&self, view: &View, record: &R) -> bool {
        let towards = if self.is_reversed { Ordering::Less } else { Ordering::Greater };
        self.marker.as_ref().is_none_or(|marker| self.compare(view, record, marker) == towards)
    }

    /// The page's records, given those past the marker that match, in the order of their ids.
    pub fn cut(&self, view: &View, mut records: Vec<&Arc<R>>) -> Vec<Arc<R>> {
        let limit = self.limit.unwrap_or(usize::MAX);
        sort(view, &self.keys, &mut records);
        let skipped = if self.is_reversed { records.len().saturating_sub(limit) } else { 0 };
        records.into_iter().skip(skipped).take(limit).cloned().collect()
    }

    fn compare(&self, view: &View, a: &R, b: &R) -> Ordering {
        let mut orders = self.keys.iter().map(|(column, descends)| {
            let order = column.read(view, a).compare(&column.read(view, b));
            if *descends { order.reverse() } else { order }
        });
        orders.find(|order| order.is_ne()).unwrap_or_else(|| a.id().cmp(&b.id()))
    }

    /// The way to the neighbouring pages, wherever there may be one.
    pub fn links(&self, call: &Call, records: &[Arc<R>]) -> Vec<Value> {
        let Some(limit) = self.limit else { return Vec::new() };
        let link = |rel: &str, marker: Option<&Arc<R>>, backwards: bool| {
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.extend_pairs(
                call.query.pairs().filter(|(key, _)| !matches!(*key, "marker" | "page_reverse")),
            );
            query.extend_pairs(marker.map(|record| ("marker", record.id().to_string())));
            query.extend_pairs(backwards.then_some(("page_reverse", "True")));
            json!({"rel": rel, "href": format!("{}?{}", call.url(), query.finish())})
        };
        let is_full = records.len() == limit;
        let next = (is_full || self.is_reversed).then(|| link("next", records.last(), false));
        let previous = (is_full || !self.is_reversed).then(|| link("previous", records.first(), true));
        next.into_iter().chain(previous).collect()
    }
}

/// Sorts by the first key and then each run of ties by the others, so that no attribute of a record is read twice.
fn sort<R: Editable>(view: &View, keys: &[(Column<R>, bool)], records: &mut [&Arc<R>]) {
    let ([(column, descends), others @ ..], [_, _, ..]) = (keys, &*records) else { return };
    let mut keyed = Vec::from_iter(records.iter().map(|&it| (column.read(view, it).into_sort_key(), it)));
    keyed.sort_by(|(a, _), (b, _)| if *descends { b.compare(a) } else { a.compare(b) });
    let runs = Vec::from_iter(keyed.chunk_by(|(a, _), (b, _)| a.compare(b).is_eq()).map(<[_]>::len));
    records.iter_mut().zip(keyed).for_each(|(place, (_, record))| *place = record);
    let mut start = 0;
    for length in runs {
        sort(view, others, &mut records[start..start + length]);
        start += length;
    }
}

fn sort_keys<R: Editable>(resource: &'static Resource<R>, call: &Call) -> Result<Vec<(Column<R>, bool)>> {
    let query = &call.query;
    if query.all("sort_key").count() != query.all("sort_dir").count() {
        return Err(Fault::bad_request("The number of sort_keys and sort_dirs must be same"));
    }
    if query.all("sort_key").count() > resource.attributes.len() {
        return Err(Fault::bad_request("There are more sort_keys than attributes."));
    }
    let key = |(name, direction)| {
        let column = Column::named(resource, call, name).filter(|column| column.attribute.shape.is_scalar());
        let column = column
            .ok_or_else(|| Fault::bad_request(format!("['{name}'] is invalid attribute for sort_keys")))?;
        match direction {
            "asc" | "desc" => Ok((column, direction == "desc")),
            _ => Err(Fault::bad_request(format!("'{direction}' is not a sort_dir: use asc or desc"))),
        }
    };
    query.all("sort_key").zip(query.all("sort_dir")).map(key).collect()
}
