//! Valid input, damaged at random. Each parser must give a value or an error, and never panic or hang.
//!
//! `FUZZ_ROUNDS=100` runs a hundred times as many cases. The guests' packets have such a test in `baryon-host-services`.

mod config;
mod ovsdb;
mod policy;
mod requests;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// What any parser may trip over.
const TROUBLE: &[&str] = &[
    "",
    " ",
    "\n",
    "\0",
    "\"",
    "'",
    "\\",
    "%",
    "é",
    "🦀",
    "\u{feff}",
    "-1",
    "0",
    "65536",
    "18446744073709551616",
];

/// Gives `accepts` damaged copies of the samples, with `words` and pieces of each other put in.
#[track_caller]
fn fuzz(cases: u64, samples: &[&str], words: &[&str], mut accepts: impl FnMut(&str) -> bool) {
    samples.iter().for_each(|sample| assert!(accepts(sample), "an unharmed sample is refused: {sample}"));
    let cases = cases * std::env::var("FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().expect("FUZZ_ROUNDS"));
    let mut accepted = 0;
    for seed in 0..cases {
        let input = damaged(&mut Rng::with_seed(seed), samples, words);
        match catch_unwind(AssertUnwindSafe(|| accepts(&input))) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => panic!("seed {seed} fails, with {input:?}"),
        }
    }
    assert!(
        0 < accepted && accepted < cases,
        "{accepted} of {cases} were accepted, so the damage proves little"
    );
}

fn damaged(random: &mut Rng, samples: &[&str], words: &[&str]) -> String {
    let mut text = random.choice(samples).unwrap().to_string();
    for _ in 0..random.usize(1..4) {
        let other = *random.choice(samples).unwrap();
        let piece = match random.u8(..8) {
            0..2 => random.choice(TROUBLE).unwrap().to_string(),
            2..6 => random.choice(words).unwrap().to_string(),
            6 => other[span(random, other)].into(),
            _ => random.choice(words).unwrap().repeat(random.usize(..2000)),
        };
        text.replace_range(span(random, &text), &piece);
    }
    text
}

/// A place, a few characters, or a word.
fn span(random: &mut Rng, text: &str) -> std::ops::Range<usize> {
    let start = text.floor_char_boundary(random.usize(..=text.len()));
    let is_edge = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"._-".contains(c);
    match random.u8(..4) {
        0 => start..start,
        1 => start..text.floor_char_boundary(start + random.usize(..8)),
        _ => {
            let end = text[start..].find(is_edge).map_or(text.len(), |length| start + length);
            text[..start].rfind(is_edge).map_or(0, |edge| edge + 1)..end
        }
    }
}
