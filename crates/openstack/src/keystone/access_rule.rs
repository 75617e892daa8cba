//! The requests that an application credential is limited to. Keystone leaves it to each service to enforce them.

use baryon_model::Text;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
pub(super) struct AccessRule {
    service: Text,
    method: Text,
    /// `*` and `{name}` stand for text within one segment, and `**` for any text.
    path: Text,
}

impl AccessRule {
    pub fn allows(&self, service: &str, method: &str, path: &str) -> bool {
        self.service == service && self.method == method && matches(self.path.as_bytes(), path.as_bytes())
    }
}

/// Never backtracks, since a user writes both the pattern and the path.
fn matches(mut pattern: &[u8], path: &[u8]) -> bool {
    // `reached[n]` says that the pattern so far can match the path's first n bytes.
    let mut reached = vec![false; path.len() + 1];
    reached[0] = true;
    while let Some((part, rest)) = Part::first_of(pattern) {
        pattern = rest;
        let mut before = reached[0];
        reached[0] &= part == Part::Anything;
        for (n, &byte) in path.iter().enumerate() {
            let at_next = match part {
                Part::Byte(wanted) => before && byte == wanted,
                Part::Segment => (before || reached[n]) && byte != b'/',
                Part::Anything => reached[n] || reached[n + 1],
            };
            before = std::mem::replace(&mut reached[n + 1], at_next);
        }
        if !reached.contains(&true) {
            return false;
        }
    }
    reached[path.len()]
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Byte(u8),
    Segment,
    Anything,
}

impl Part {
    fn first_of(pattern: &[u8]) -> Option<(Self, &[u8])> {
        Some(match pattern {
            [] => return None,
            [b'*', b'*', rest @ ..] => (Self::Anything, rest),
            [b'*', rest @ ..] => (Self::Segment, rest),
            [b'{', rest @ ..] if let Some(end) = rest.iter().position(|&byte| byte == b'}') => {
                (Self::Segment, &rest[end + 1..])
            }
            [byte, rest @ ..] => (Self::Byte(*byte), rest),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn one_star_stays_within_a_segment_and_two_do_not() {
        for (pattern, path, expected) in [
            ("/v2.0/ports", "/v2.0/ports", true),
            ("/v2.0/ports", "/v2x0/ports", false),
            ("/v2.0/ports", "/v2.0/ports/1", false),
            ("/v2.0/ports/*", "/v2.0/ports/12", true),
            ("/v2.0/ports/*", "/v2.0/ports/", false),
            ("/v2.0/ports/{id}", "/v2.0/ports/1/bindings", false),
            ("/v2.0/*/{id}/tags", "/v2.0/ports/1/tags", true),
            ("/v2.0/**", "/v2.0/ports/1/bindings", true),
            ("/v2.0/**", "/v2.0/", true),
            ("/**/tags", "/v2.0/ports/1/tag", false),
        ] {
            assert_eq!(matches(pattern.as_bytes(), path.as_bytes()), expected, "{pattern} {path}");
        }
    }

    #[test]
    fn a_pattern_of_many_stars_is_answered() {
        assert!(!matches(("**a".repeat(70) + "b").as_bytes(), "a".repeat(4000).as_bytes()));
    }
}
