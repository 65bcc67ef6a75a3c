//! Probes, as real processes and against a server of the test's own.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use reconcile::{config::Config, health::ProbeResult, plan::LiveInstance, scan::Reading};
use sandbox::{Kind, World, ZONE_A, eventually};
use serde_json::{Value, json};

use super::{ONCE, PACED, Reader, instance};
use crate::common::{assert_says, world};

/// Starts a child and a grandchild that would run for ten minutes, and records their IDs.
const SPAWN: &str = "sleep 600 & echo $! >> pids; (sleep 600 & echo $! >> pids); echo $$ >> pids; touch started";

fn reader(world: &World, probe: Value) -> Reader {
    let path = world.write("etc/config.yaml", json!({"kinds": {"Widget": {"probe": probe}}}).to_string());
    Reader::new(world.cluster(ZONE_A).credentials(), Kind::WIDGET, Config::load(Some(path.into())).unwrap())
}

fn widget(name: &str, text: &str) -> LiveInstance {
    let object = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name, "uid": name}});
    instance(&object, &[("text", text)])
}

/// Why it failed, or nothing if it passed.
fn failure(reader: &Reader, text: &str) -> String {
    match reader.read(&[widget("w", text)], ONCE).remove(0).probe.unwrap() {
        ProbeResult::Passed => String::new(),
        ProbeResult::Failed(why) => why,
    }
}

fn shell(script: &str) -> Value {
    json!({"command": ["sh", "-c", script], "timeout": "1m"})
}

fn recorded(world: &World, name: &str) -> String {
    fs::read_to_string(world.home().join("etc").join(name)).unwrap_or_default()
}

fn assert_none_left(world: &World) {
    let pids = recorded(world, "pids");
    assert_eq!(pids.lines().count(), 3);
    for pid in pids.lines() {
        // A zombie has ended, and only waits for its parent.
        let is_gone = || fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "));
        eventually("the probe's processes have ended", is_gone);
    }
}

#[test]
fn a_command_starts_in_the_config_folder_and_gets_foreign_text_as_one_argument() {
    let world = world();
    let script = world.write("etc/smoke-test", "#!/bin/sh\nprintf '%s|' \"$#\" \"$@\" > arguments\n");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    let reader = reader(&world, json!({"command": ["./smoke-test", "{{ row.text }}", 5]}));
    let awkward = "a b; $(touch x) \"'*\n{{ 7 * 7 }}";

    // Another test's child can hold the new file open for a moment.
    eventually("the script can be run", || failure(&reader, awkward).is_empty());

    assert_eq!(recorded(&world, "arguments"), format!("2|{awkward}|5|"));
    assert_eq!(reader.read(&[widget("w", "")], Reading { probe: false, paced: false })[0].probe, None);
}

#[test]
fn a_command_that_fails_says_how() {
    let long = format!("echo {} hunter{}; exit 1", "x".repeat(280), "2".repeat(50));
    let cases = [
        (shell("echo one; echo no such table >&2; echo; exit 3"), "sh ended with exit code 3: no such table"),
        (shell("kill -9 $$"), "SIGKILL"),
        (shell(&long), "xxx …"),
        (shell("read line"), "exit code 1"),
        (json!({"command": ["./absent"]}), "cannot start"),
        (json!({"command": ["./config.yaml"]}), "Permission denied"),
        (json!({"command": ["true", "{{ live.spec.host }}"]}), "its template fails"),
        (json!({"command": ["sleep", "600"], "timeout": "100ms"}), "did not finish within 100ms"),
    ];
    let world = world();
    for (probe, expected) in cases {
        assert_says(&failure(&reader(&world, probe), ""), &[expected]);
    }
}

#[test]
fn no_process_is_left_behind_however_a_command_ends() {
    for (end, expected) in [("true", ""), ("exit 1", "exit code 1"), ("yes", "limit of 1 MiB")] {
        let world = world();
        let why = failure(&reader(&world, shell(&format!("{SPAWN}; {end}"))), "");
        assert!(why.contains(expected) && why.is_empty() == expected.is_empty(), "{end}: {why}");
        assert_none_left(&world);
    }

    // A time limit ends a probe in the same way, by dropping it.
    let world = world();
    let reader = reader(&world, shell(&format!("trap '' TERM; {SPAWN}; wait")));
    let started = async {
        while !world.home().join("etc/started").exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let widgets = [widget("w", "")];
    reader.runtime.block_on(async {
        tokio::select! {
            _ = reader.reading(&widgets, ONCE) => panic!("the probe has ended by itself"),
            () = started => {}
        }
    });
    assert_none_left(&world);
}

#[test]
fn a_command_gets_none_of_reconciles_secrets() {
    const URL: &str = "postgres://portal:hunter22@db/portal";
    if std::env::var_os("SMOKE_TEST_TOKEN").is_some() {
        let world = world();
        assert_eq!(failure(&reader(&world, shell("env > environment")), ""), "");
        let environment = recorded(&world, "environment");
        assert_says(&environment, &["SMOKE_TEST_TOKEN=its-own", "PATH="]);
        return assert!(!environment.contains("hunter"), "{environment}");
    }
    // A test cannot safely change its own environment, so it runs again in a process that has these.
    let variables = [
        ("RECONCILE_DATABASE_URL", URL),
        ("DATABASE_URL", URL),
        ("DB_PASSWORD", "hunter22"),
        ("RECONCILE_SECRET_KEY", "hunter23"),
        ("SECRET_KEY", "hunter23"),
        ("PGPASSWORD", "hunter24"),
        ("KUBECONFIG", "/hunter25"),
        ("SMOKE_TEST_TOKEN", "its-own"),
    ];
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output = again.arg("a_command_gets_none_of_reconciles_secrets").envs(variables).output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stdout), &["1 passed; 0 failed"]);
}

#[test]
fn at_most_sixteen_run_at_once_and_a_paced_one_at_most_each_second() {
    let world = world();
    let reader = reader(&world, shell("echo + >> log; sleep 0.2; echo - >> log"));
    let widgets: Vec<_> = (0..40).map(|number| widget(&format!("w-{number}"), "")).collect();
    assert!(reader.read(&widgets, ONCE).iter().all(|signals| signals.probe == Some(ProbeResult::Passed)));
    let log = recorded(&world, "log");
    let running = log.lines().scan(0, |running, line| {
        *running += if line == "+" { 1 } else { -1 };
        Some(*running)
    });
    assert!(running.max().unwrap() <= 16 && log.lines().count() == 80);

    let started = Instant::now();
    for _ in 0..2 {
        reader.read(&[widget("another", "")], PACED);
    }
    assert!(started.elapsed() >= Duration::from_secs(1));
}

/// Answers by path, and returns its address with the heads of the requests so far.
fn serve() -> (String, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, heads) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<String>>::default());
    let log = heads.clone();
    std::thread::spawn(move || {
        let mut silenced = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            *log.lock().unwrap() += &head;
            let _ = match head.split([' ', '?']).nth(1).unwrap_or_default() {
                "/up" => write!(stream, "HTTP/1.1 204 No Content\r\n\r\n"),
                "/moved" => write!(stream, "HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n"),
                "/down" => write!(stream, "HTTP/1.1 503 Service Unavailable\r\n\r\nmigrating\n"),
                "/flood" => write!(stream, "HTTP/1.1 200 OK\r\n\r\n{}", "x".repeat(2 << 20)),
                "/silent" => {
                    silenced.push(stream);
                    Ok(())
                }
                _ => Ok(()),
            };
        }
    });
    (address, heads)
}

#[test]
fn a_url_is_good_with_a_2xx_answer_and_gets_no_credentials() {
    let (world, (address, heads)) = (world(), serve());
    let url = |scheme| format!("{scheme}://{address}/{{{{ row.text }}}}?token=hunter22");
    let patient = reader(&world, json!({"url": url("http"), "timeout": "1m"}));
    assert_eq!(failure(&patient, "up"), "");
    for (path, expected) in [
        ("moved", "302 Found, and no redirect is followed"),
        ("down", "503 Service Unavailable: migrating"),
        ("flood", "limit of 1 MiB"),
        ("reset", "no answer from 127.0.0.1"),
    ] {
        let why = failure(&patient, path);
        assert!(why.contains(expected) && !why.contains("hunter22"), "{why}");
    }
    let impatient = reader(&world, json!({"url": url("http"), "timeout": "200ms"}));
    assert_says(&failure(&impatient, "silent"), &["did not finish within 200ms"]);
    let heads = heads.lock().unwrap().to_lowercase();
    assert!(!heads.contains("elsewhere") && !heads.contains("authorization"), "{heads}");

    // The sandbox's authority is not one that this machine trusts.
    let untrusted = reader(&world, json!({"url": format!("https://{}/readyz", world.cluster(ZONE_A).address())}));
    assert_says(&failure(&untrusted, ""), &["certificate"]);
}
