//! Times the release binary beside kubectl at its best and raw requests, on the same real servers.
//!
//! `cargo bench` runs `loopback` and `distant`. Name other parts after `--`, or `all`. `BENCH_BINARY` names
//! another build to time, and `SANDBOX_CRDS` a folder with the platforms' real CRDs.

mod features;
mod fleet;
mod history;
mod holds;
mod measure;
mod peers;
mod rollout;
mod shapes;

const PARTS: [(&str, fn()); 10] = [
    ("loopback", peers::loopback),
    ("distant", peers::distant),
    ("large", peers::large),
    ("status", peers::status),
    ("history", history::time),
    ("holds", holds::time),
    ("rollout", rollout::time),
    ("features", features::time),
    ("shapes", shapes::time),
    ("huge", peers::scale),
];

fn main() {
    let mut asked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if asked.is_empty() {
        asked = vec!["loopback".into(), "distant".into()];
    } else if asked == ["all"] {
        asked = PARTS.map(|(name, _)| name.into()).into();
    }
    for name in asked {
        let part = PARTS.iter().find(|(known, _)| *known == name);
        part.unwrap_or_else(|| panic!("choose from {:?}", PARTS.map(|(name, _)| name))).1();
    }
}
