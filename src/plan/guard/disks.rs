//! Tells a disk's size from other sizes. No profile names disks, so they are known by their keys.

use crate::{
    model::FieldPath,
    profile::{Profile, quantity::Quantity},
};

const DISK: &[&str] = &["disk", "disks", "storage", "volume", "volumes", "persistence", "persistent", "pvc", "pv"];
const SIZE: &[&str] = &["size", "capacity", "space", "gb", "gi", "gib", "mb", "mib", "tb", "bytes"];
/// What holds no lasting data, even if it is on a disk.
const TRANSIENT: &[&str] =
    &["memory", "mem", "ram", "cpu", "heap", "jvm", "shm", "cache", "buffer", "buffers", "ephemeral"];
/// What else has a size, as in `storage.blockSize`. It does not count in `blockStorage`.
const SETTING: &[&str] = &["max", "min", "limit", "block", "page", "chunk", "batch", "segment", "upload", "file"];

pub fn is_disk(profile: &Profile, path: &FieldPath, size: Quantity) -> bool {
    let ["spec", .., key] = path.keys()[..] else { return false };
    let (own, parent) = (words(key), words(path.keys().iter().rev().nth(1).unwrap_or(&"")));
    let has = |words: &[String], list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let is_plan = profile.plan.iter().flat_map(|plan| plan.paths()).any(|(_, planned)| planned.may_name(path));
    if is_plan || has(&own, TRANSIENT) || (has(&own, SETTING) && !has(&own, DISK)) {
        return false;
    }
    // `size: 3` is a number of nodes, and `size: 10Gi` is bytes.
    let is_bytes = size >= Quantity::MEBIBYTE;
    if has(&own, DISK) || has(&parent, DISK) {
        let last_word = &own[own.len().saturating_sub(1)..];
        return is_bytes || has(last_word, SIZE) || has(last_word, DISK);
    }
    is_bytes && !has(&parent, TRANSIENT) && (profile.is_quantity(path) || ["size", "capacity"].contains(&key))
}

/// `diskSizeGB` and `disk_size_gb` as disk, size and gb.
fn words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in key.chars() {
        if c.is_uppercase() && previous.is_lowercase() && !(c == 'B' && previous == 'i') {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
