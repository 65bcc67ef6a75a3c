//! Imports only go down the list of modules, so none runs in a circle.

use std::{fs, path::Path};

const LAYERS: [&str; 18] = [
    "model",
    "profile",
    "health",
    "plan",
    "rollout",
    "config",
    "tls",
    "web",
    "portal",
    "cluster",
    "store",
    "notify",
    "scan",
    "executor",
    "force_delete",
    "run",
    "report",
    "cli",
];

fn source_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => fs::read_to_string(path).unwrap(),
        Err(_) => String::new(),
    }
}

/// The first name of each path after `crate::`, also within braces.
fn imported(source: &str) -> Vec<String> {
    let mut names = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let first_word =
            |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
        names.push(first_word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name: &String| !name.is_empty());
    names
}

#[test]
fn each_module_imports_only_those_before_it() {
    assert_eq!(imported("use crate::{a::{x, y}, b}; crate::c::d(e, f)"), ["a", "b", "c"]);

    let mut seen = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let place = LAYERS.iter().position(|layer| *layer == module).unwrap_or_else(|| panic!("{module} has no place"));
        for name in imported(&source_of(&path)) {
            assert!(LAYERS[..=place].contains(&&*name), "{module} imports {name}");
            seen += 1;
        }
    }
    assert!(seen > 100);
}
