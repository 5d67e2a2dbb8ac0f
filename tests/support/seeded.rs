//! Helps the tests that search with a seeded random generator.

const PIECES: [&str; 24] = [
    "{",
    "}",
    "(",
    ")",
    "<",
    ">",
    "[",
    "]",
    "\"",
    "'",
    "\\",
    ",",
    "=",
    "\n",
    "\r\n",
    " ",
    "%",
    "%{",
    "#",
    "@",
    "模",
    "\u{0}",
    "// -----\n",
    "99999999999999999999",
];

/// How long a seeded test goes on. `PASSWALK_ROUNDS` is for a longer search.
pub fn rounds(usual: u64) -> u64 {
    std::env::var("PASSWALK_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

/// Checks texts that are made from the seeds by a few random edits.
pub fn mutants(seeds: &[&str], mut check: impl FnMut(&[u8])) {
    for round in 0..rounds(500) {
        let mut rng = fastrand::Rng::with_seed(round);
        let mut text = rng.choice(seeds).unwrap().as_bytes().to_vec();
        for _ in 0..rng.u8(1..6) {
            let [at, from] = [(); 2].map(|()| rng.usize(..=text.len()));
            let [end, until] = [at, from].map(|start| text.len().min(start + rng.usize(..40)));
            match rng.u8(..8) {
                0 => text.truncate(at),
                1 | 2 => _ = text.drain(at..end),
                3 | 4 => _ = text.splice(at..at, text[from..until].to_vec()),
                _ => _ = text.splice(at..at, rng.choice(PIECES).unwrap().bytes()),
            }
        }
        let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&text)));
        assert!(checked.is_ok(), "round {round}:\n{}", String::from_utf8_lossy(&text));
    }
}
