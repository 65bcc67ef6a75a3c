//! What a finished command left behind.

use std::fmt;

use serde_json::Value;

/// A command's result. Each assertion shows all of it on failure, and returns it for chaining.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit code, or 128 plus the signal that killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn assert_code(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code}\n{self}");
        self
    }

    /// Looks in both streams.
    #[track_caller]
    pub fn assert_contains(self, text: &str) -> Self {
        assert!(self.text().contains(text), "expected {text:?}\n{self}");
        self
    }

    /// Looks in both streams.
    #[track_caller]
    pub fn assert_lacks(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "did not expect {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn assert_state(self, name: &str, state: &str) -> Self {
        assert!(self.state_of(name) == state, "expected {name} to be {state}\n{self}");
        self
    }

    /// Stdout, then stderr.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }

    /// The one entry of the JSON output's `instances` with this name or [ID](crate::Instance::id).
    #[track_caller]
    pub fn instance(&self, name: &str) -> Value {
        let document = self.json();
        let instances = document["instances"].as_array().into_iter().flatten();
        let found: Vec<_> = instances.filter(|entry| entry["name"] == name || id(entry) == name).collect();
        assert!(found.len() == 1, "{} instances are named {name}\n{self}", found.len());
        found[0].clone()
    }

    #[track_caller]
    pub fn state_of(&self, name: &str) -> String {
        self.instance(name)["state"].as_str().unwrap_or_default().to_owned()
    }

    /// How many instances of the JSON output are in this state.
    #[track_caller]
    pub fn count(&self, state: &str) -> usize {
        self.json()["instances"].as_array().into_iter().flatten().filter(|entry| entry["state"] == state).count()
    }
}

fn id(entry: &Value) -> String {
    ["control_plane", "namespace", "name"]
        .map(|key| entry[key].as_str().filter(|part| !part.is_empty()).unwrap_or("-"))
        .join("/")
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "--- exit code {}\n--- stdout\n{}\n--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}
