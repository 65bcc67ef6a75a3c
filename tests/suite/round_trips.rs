//! What one instance's diff costs in round trips, which is nearly all of its time on a real network.

use std::time::Duration;

use sandbox::{Database, TcpProxy, World, ZONE_A};

use crate::common::*;

#[test]
fn the_portal_is_read_in_one_round_trip_over_one_connection_to_each_server() {
    let world = World::on(BINARY, Database::Postgres);
    fleet(&world, 2);
    let cluster = world.cluster(ZONE_A);
    let [database, server] = [world.portal.postgres_address(), cluster.address()]
        .map(|address| TcpProxy::with_round_trip(address, Duration::from_millis(20)));
    world.portal.set_credentials(ZONE_A, cluster.credentials().via(server.address()).plain());

    let url = world.portal.url_via(database.address());
    let shown = world.run_json(&["--diff", "--instance", "git-0", "--database-url", &url]).assert_code(0);

    assert_eq!(shown.count("in_sync"), 1);
    // Connecting, asking for TLS, three to log in by SCRAM, and the queries.
    assert_eq!((database.connections(), database.round_trips()), (1, 6));
    // Connecting, TLS, discovery and the object. The server's session ticket may count as an answer of its own.
    assert_eq!(server.connections(), 1);
    assert!((4..=5).contains(&server.round_trips()), "{} round trips", server.round_trips());
}
