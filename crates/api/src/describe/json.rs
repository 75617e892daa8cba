//! Writes a datum as JSON. This is most of the work of a read, so the usual values skip the serializer.

use std::net::IpAddr;

use baryon_model::{Mac, Timestamp};
use jiff::tz::Offset;

use super::Datum;

impl Datum<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Absent | Self::Null => out.extend_from_slice(b"null"),
            Self::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
            Self::Int(value) => out.extend_from_slice(itoa::Buffer::new().format(*value).as_bytes()),
            Self::Text(text) => write_text(out, text),
            Self::Id(id) => quote(out, id.hyphenated().encode_lower(&mut [0; 36]).as_bytes()),
            Self::Ip(IpAddr::V4(ip)) => {
                for (before, octet) in b"\"...".iter().zip(ip.octets()) {
                    out.push(*before);
                    out.extend_from_slice(itoa::Buffer::new().format(octet).as_bytes());
                }
                out.push(b'"');
            }
            Self::Mac(mac) => quote(out, &mac_text(*mac)),
            Self::Time(time) if let Some(text) = time_text(*time) => quote(out, &text),
            Self::List(items) => write_all(out, *b"[]", items, |out, item| item.write(out)),
            Self::Object(members) => Self::write_object(out, members.iter().map(|(name, it)| (*name, it))),
            Self::Map(members) => write_all(out, *b"{}", members, |out, (name, value)| {
                write_text(out, name);
                out.push(b':');
                value.write(out);
            }),
            _ => serde_json::to_writer(out, self).expect("a datum is JSON"),
        }
    }

    /// As an [`Object`](Self::Object) with these members is written, without making one.
    pub fn write_object<D: std::borrow::Borrow<Self>>(
        out: &mut Vec<u8>,
        members: impl Iterator<Item = (&'static str, D)>,
    ) {
        let present = members.filter(|(_, value)| !matches!(value.borrow(), Self::Absent));
        write_all(out, *b"{}", present, |out, (name, value)| {
            quote(out, name.as_bytes());
            out.push(b':');
            value.borrow().write(out);
        });
    }
}

fn write_all<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    out.push(open);
    for (place, item) in items.into_iter().enumerate() {
        if place > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(close);
}

fn write_text(out: &mut Vec<u8>, text: &str) {
    // With no early exit, many bytes are checked at once.
    let needs_escapes = text.bytes().fold(false, |found, byte| found | matches!(byte, ..b' ' | b'"' | b'\\'));
    if needs_escapes {
        serde_json::to_writer(out, text).expect("text is JSON");
    } else {
        quote(out, text.as_bytes());
    }
}

#[inline]
fn quote(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
}

fn mac_text(Mac(octets): Mac) -> [u8; 17] {
    let mut text = [b':'; 17];
    for (digits, octet) in text.chunks_mut(3).zip(octets) {
        digits[..2].copy_from_slice(&[octet >> 4, octet & 15].map(|it| b"0123456789abcdef"[usize::from(it)]));
    }
    text
}

/// Nothing unless the year has four digits.
fn time_text(Timestamp(seconds): Timestamp) -> Option<[u8; 20]> {
    let time = Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds).ok()?);
    let year = u16::try_from(time.year()).ok()?;
    let rest = [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i8::cast_unsigned);
    let numbers = [(year / 100) as u8, (year % 100) as u8].into_iter().chain(rest);
    let mut text = *b"0000-00-00T00:00:00Z";
    for (place, number) in [0, 2, 5, 8, 11, 14, 17].into_iter().zip(numbers) {
        text[place] += number / 10;
        text[place + 1] += number % 10;
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use baryon_model::Uuid;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_fast_writer_gives_the_same_json_as_the_serializer() {
        let (mut random, free) = (fastrand::Rng::with_seed(1), json!({"a": [1.5]}));
        for _ in 0..2000 {
            let text = String::from_iter((0..random.usize(..4)).map(|_| random.char('\0'..'é')));
            let datum = Datum::from([
                ("first", Datum::Absent),
                ("none", Datum::Null),
                ("text", text.as_str().into()),
                ("time", Timestamp(random.i64(-1 << 37..1 << 38)).into()),
                ("mac", Mac(std::array::from_fn(|_| random.u8(..))).into()),
                ("id", Datum::Id(Uuid::from_u128(random.u128(..)))),
                (
                    "numbers",
                    Datum::list([Datum::Int(random.i64(..)), random.bool().into(), Datum::List(Vec::new())]),
                ),
                ("ips", Datum::list([IpAddr::V4(random.u32(..).into()), IpAddr::V6(random.u128(..).into())])),
                ("map", Datum::Map(vec![(text.as_str().into(), Datum::Json(&free))])),
            ]);
            let mut written = Vec::new();
            datum.write(&mut written);
            assert_eq!(String::from_utf8(written).unwrap(), serde_json::to_string(&datum).unwrap());
        }
    }
}
