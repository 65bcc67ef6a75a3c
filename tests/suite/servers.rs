//! The sandbox leaves nothing behind.

use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;

use sandbox::{Database, World, ZONE_A, eventually};

/// With `HOLD_SERVERS` set, this test is the parent that gets killed.
#[test]
fn servers_and_their_data_go_when_the_parent_is_killed() {
    if std::env::var_os("HOLD_SERVERS").is_some() {
        let world = World::on("/bin/sh", Database::Postgres);
        println!("\nlistening {} {} end", world.cluster(ZONE_A).address(), world.portal.postgres_address());
        return std::thread::sleep(std::time::Duration::from_secs(120));
    }
    let temporary = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&temporary, PermissionsExt::from_mode(0o755)).unwrap();
    // Its home is the command's working folder, and goes when the world is dropped.
    let world = crate::common::world();
    let mut command = world.program(std::env::current_exe().unwrap(), &["--nocapture", "when_the_parent_is_killed"]);
    for (key, value) in std::env::vars_os() {
        command = command.env(key.to_str().unwrap(), value);
    }
    let parent = command.env("HOLD_SERVERS", "1").env("TMPDIR", temporary.path()).spawn();
    parent.expect(" end");
    let addresses: Vec<SocketAddr> = parent.text().split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let listening = || addresses.iter().filter(|address| TcpStream::connect(address).is_ok()).count();
    let folders = || std::fs::read_dir(&temporary).unwrap().count();
    assert_eq!(listening(), 2);
    assert!(folders() > 0);

    assert_eq!(parent.kill().code, 137);

    eventually("the servers are gone", || listening() == 0);
    eventually("their data is gone", || folders() == 0);
}
