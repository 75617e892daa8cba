//! The values that a filter asks for, as sets. A record costs the same to test whether there is one or a thousand.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use baryon_model::{IpNet, Mac, Timestamp, Uuid};
use compact_str::ToCompactString;

use super::Datum;
use super::shape::{boolean, integer, time};

const MAX_ADDRESS_BYTES: usize = 45;

/// The texts are read as a type when a datum of that type first comes by.
#[derive(Default)]
pub struct Wanted<'q> {
    texts: BTreeSet<&'q str>,
    /// The texts in lower case, if the case of a text does not count.
    folded: Option<BTreeSet<String>>,
    bools: OnceLock<BTreeSet<bool>>,
    ints: OnceLock<BTreeSet<i64>>,
    ids: OnceLock<BTreeSet<Uuid>>,
    ips: OnceLock<BTreeSet<IpAddr>>,
    prefixes: OnceLock<BTreeSet<IpNet>>,
    macs: OnceLock<BTreeSet<Mac>>,
    times: OnceLock<BTreeSet<Timestamp>>,
    /// From the texts that are written as `member=value`.
    members: OnceLock<BTreeMap<&'q str, Wanted<'q>>>,
    address_parts: OnceLock<AhoCorasick>,
}

impl<'q> Wanted<'q> {
    pub fn add(&mut self, text: &'q str) {
        self.texts.insert(text);
    }

    /// After the last text has been added.
    pub fn ignore_case(&mut self) {
        self.folded = Some(self.texts.iter().map(|text| text.to_lowercase()).collect());
    }

    pub fn texts(&self) -> &BTreeSet<&'q str> {
        &self.texts
    }

    /// Whether the datum [matches](Datum::matches) any of the texts.
    pub fn includes(&self, datum: &Datum) -> bool {
        match datum {
            Datum::Null => self.texts.contains(""),
            Datum::Text(text) => match &self.folded {
                Some(folded) if text.chars().any(char::is_uppercase) => folded.contains(&text.to_lowercase()),
                Some(folded) => folded.contains(&**text),
                None => self.texts.contains(&**text),
            },
            Datum::Bool(value) => self.has(&self.bools, boolean, value),
            Datum::Int(value) => self.has(&self.ints, integer, value),
            Datum::Id(value) => self.has(&self.ids, |text| text.parse().ok(), value),
            Datum::Ip(value) => self.has(&self.ips, |text| text.parse().ok(), value),
            Datum::Prefix(value) => self.has(&self.prefixes, baryon_model::parse_prefix, value),
            Datum::Mac(value) => self.has(&self.macs, |text| text.parse().ok(), value),
            Datum::Time(value) => self.has(&self.times, time, value),
            Datum::List(items) => items.iter().any(|item| self.includes(item)),
            Datum::Object(members) => self.members().iter().any(|(key, wanted)| {
                members.iter().any(|(name, value)| match (key.strip_prefix(name), value) {
                    (Some(""), _) => wanted.includes(value),
                    (Some("_substr"), Datum::Ip(ip)) => {
                        wanted.address_parts().is_match(ip.to_compact_string().as_str())
                    }
                    _ => false,
                })
            }),
            Datum::Absent | Datum::Count(_) | Datum::Free(_) | Datum::Map(_) | Datum::Json(_) => false,
        }
    }

    fn has<T: Ord>(&self, set: &OnceLock<BTreeSet<T>>, parse: fn(&str) -> Option<T>, value: &T) -> bool {
        set.get_or_init(|| self.texts.iter().copied().filter_map(parse).collect()).contains(value)
    }

    fn members(&self) -> &BTreeMap<&'q str, Self> {
        self.members.get_or_init(|| {
            let mut members = BTreeMap::<_, Self>::new();
            for (member, value) in self.texts.iter().filter_map(|&text| text.split_once('=')) {
                members.entry(member).or_default().add(value);
            }
            members
        })
    }

    /// Leaves out what no address can hold, which keeps the automaton small.
    fn address_parts(&self) -> &AhoCorasick {
        let is_in_addresses = |byte: u8| byte.is_ascii_hexdigit() || b".:".contains(&byte);
        self.address_parts.get_or_init(|| {
            let parts = self
                .texts
                .iter()
                .filter(|it| it.len() <= MAX_ADDRESS_BYTES && it.bytes().all(is_in_addresses));
            AhoCorasick::new(parts).expect("a query has few and short values")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_includes_what_any_of_its_texts_matches() {
        let ip = IpAddr::from([10, 0, 0, 177]);
        let data = [
            Datum::Absent,
            Datum::Null,
            Datum::Bool(true),
            Datum::Int(1),
            "1".into(),
            Datum::Id(Uuid::max()),
            ip.into(),
            IpNet::from(ip).into(),
            Mac([2, 0, 0, 0, 0, 10]).into(),
            Timestamp(60).into(),
            Datum::list([[("id", Datum::Id(Uuid::max())), ("ip", ip.into()), ("hidden", Datum::Absent)]]),
        ];
        let id = Uuid::max().simple();
        let texts = format!(
            " 1 +1 1.0 No {id} 10.0.0.177 10.0.0.177/32 10.0.0.177/255.255.255.255 02-0-0-0-0-0A 1970-01-01T00:01:00 id={id} ip=10.0.0.177 ip=10.0.0.17 \
             ip_substr=.0.17 ip_substr=.1.0 ip_substr= ip_substr=é id_substr=f hidden= other=1"
        );
        let (texts, mut random) = (Vec::from_iter(texts.split(' ')), fastrand::Rng::with_seed(1));
        for _ in 0..500 {
            let mut wanted = Wanted::default();
            (0..random.usize(..4)).for_each(|_| wanted.add(texts[random.usize(..texts.len())]));
            for datum in &data {
                let expected = wanted.texts.iter().any(|text| datum.matches(text));
                assert_eq!(wanted.includes(datum), expected, "{datum:?} by {:?}", wanted.texts);
            }
        }
    }
}
