//! Times the release binary beside kubectl at its best and raw requests, on the same real servers.
//!
//! `cargo bench` runs `kubectl` and `rollout`. Name others after `--`: `features`, `shapes`, `huge`.

mod features;
mod fleet;
mod measure;
mod peers;
mod rollout;
mod shapes;

const PARTS: [(&str, fn()); 5] = [
    ("kubectl", peers::compare),
    ("rollout", rollout::time),
    ("features", features::time),
    ("shapes", shapes::time),
    ("huge", peers::scale),
];

fn main() {
    let mut asked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if asked.is_empty() {
        asked = vec!["kubectl".into(), "rollout".into()];
    }
    for name in asked {
        let part = PARTS.iter().find(|(known, _)| *known == name);
        part.unwrap_or_else(|| panic!("choose from {:?}", PARTS.map(|(name, _)| name))).1();
    }
}
