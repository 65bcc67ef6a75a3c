//! A database URL means what it means to psql, which runs beside each case.

use std::os::unix::fs::PermissionsExt;

use reconcile::portal::postgres::{Server, SslMode};
use sandbox::{Database, Invocation, Output, PrivatePostgres, TcpProxy, World};

use crate::common::*;

/// Such as `portal.postgres.tls.primary`: the user, the database, the transport and the server's role.
const SESSION: &str = "SELECT concat_ws('.', current_user, current_database(),
    CASE WHEN inet_client_addr() IS NULL THEN 'socket' WHEN ssl THEN 'tls' ELSE 'plain' END,
    CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'primary' END) AS name
    FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// Runs reconcile and psql with the same URL, variables and home folder.
pub struct BesidePsql {
    pub world: World,
    password: String,
    skips_psql: bool,
}

pub type Variables<'a> = &'a [(&'a str, &'a str)];

impl BesidePsql {
    /// The portal's one instance is named after the session that reads it.
    pub fn new(server: &PrivatePostgres) -> Self {
        let world = World::with_clusters(BINARY, Database::Sqlite, &[]);
        let identity = "'zone' AS control_plane, '' AS namespace, 'v1' AS api_version, 'Session' AS kind";
        let instances = format!("SELECT {identity}, name FROM ({SESSION}) AS session");
        let queries = serde_json::json!({"control_planes": "SELECT 'zone' AS name", "instances": instances});
        world.write_config(format!("queries: {queries}"));
        Self { world, password: server.password.clone(), skips_psql: false }
    }

    /// For cases that only a later psql understands. With an earlier one, reconcile runs them alone.
    pub fn since_version(&self, server: &PrivatePostgres, major: u32) -> Self {
        Self { world: self.world.clone(), password: self.password.clone(), skips_psql: server.major_version() < major }
    }

    pub fn write_private(&self, name: &str, contents: &str) -> String {
        let path = self.world.write(name, contents);
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
        path
    }

    fn run(&self, command: Invocation, variables: Variables) -> Output {
        variables.iter().fold(command, |command, (name, value)| command.env(name, value)).run()
    }

    #[track_caller]
    pub fn reconcile(&self, url: &str, variables: Variables) -> Result<String, String> {
        let command = self.world.command(&["--diff", "-v", "-o", "json", "--database-url", url]);
        let output = self.run(command, variables).assert_lacks(&self.password).assert_lacks("hunter22");
        match output.code {
            2 => Err(output.assert_contains("hint:").stderr),
            _ => Ok(output.json()["instances"][0]["name"].as_str().unwrap().to_owned()),
        }
    }

    pub fn psql(&self, url: &str, variables: Variables) -> Result<String, String> {
        let output = self.run(self.world.program(sandbox::psql(), &["-XAtw", "-c", SESSION, url]), variables);
        if output.code == 0 { Ok(output.stdout.trim().to_owned()) } else { Err(output.stderr) }
    }

    #[track_caller]
    pub fn both_connect(&self, url: &str, variables: Variables, session: &str) {
        if !self.skips_psql {
            assert_eq!(self.psql(url, variables).as_deref(), Ok(session), "psql with {url} {variables:?}");
        }
        assert_eq!(self.reconcile(url, variables).as_deref(), Ok(session), "{url} {variables:?}");
    }

    #[track_caller]
    pub fn both_refuse(&self, url: &str, variables: Variables, why: &str) {
        assert!(self.skips_psql || self.psql(url, variables).is_err(), "psql takes {url} {variables:?}");
        self.refuses(url, variables, &[why]);
    }

    #[track_caller]
    pub fn refuses(&self, url: &str, variables: Variables, parts: &[&str]) {
        assert_says(&self.reconcile(url, variables).expect_err(url), parts);
    }
}

#[test]
fn every_way_to_name_a_database_leads_where_it_leads_psql() {
    let server = PrivatePostgres::start();
    let beside = BesidePsql::new(&server);
    let (address, port, password) = (server.address, server.address.port().to_string(), server.password.as_str());
    let socket = server.socket_folder().display().to_string();
    let odd = "p@s:s/w?o#r%d & 'é\\+";
    server.sql(&format!("ALTER USER only_tls PASSWORD {}", sandbox::quote(odd)));
    server.sql("ALTER USER by_text PASSWORD 'a?b#c+d:e'");
    // Its port is taken, so that no other test gets it, and nothing listens there.
    let unheard = tokio::net::TcpSocket::new_v4().unwrap();
    unheard.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let silent = TcpProxy::start(address);
    silent.silence();
    let (closed, silent) = (unheard.local_addr().unwrap(), silent.address());

    let (tls, by_socket) = ("portal.postgres.tls.primary", "portal.postgres.socket.primary");
    let read_only = "default_transaction_read_only%3Don";
    let urls = [
        (format!("postgresql://portal:{password}@{address}/postgres"), tls),
        (format!("postgres://portal:{password}@localhost:{port}/template1?"), "portal.template1.tls.primary"),
        (format!("postgresql://portal:{password}@/postgres?host={socket}&port={port}"), by_socket),
        (
            format!("postgres://portal:{password}@{}:{port}/postgres?sslmode=require", socket.replace('/', "%2F")),
            by_socket,
        ),
        (format!("postgres://portal:{password}@{closed},{address}/postgres"), tls),
        (format!("postgres://portal:{password}@{silent},{address}/postgres?connect_timeout=2"), tls),
        (format!("postgres://portal:{password}@[::ffff:127.0.0.1]:{port}/postgres"), tls),
        (format!("postgres://nobody@{closed}/none?port={port}&user=portal&password={password}&dbname=postgres"), tls),
        (
            format!("postgres://portal:{password}@{address}/postgres?keepalives_idle=30&client_encoding=UTF8&ssl=true"),
            tls,
        ),
        (
            format!(
                "postgres://portal:{password}@{address}/postgres?options=-c%20{read_only}&target_session_attrs=read-only"
            ),
            tls,
        ),
        (format!("postgres://by_text:a?b#c+d:e@{address}/postgres"), "by_text.postgres.tls.primary"),
        (format!("postgres://by_md5:{password}@{address}/postgres"), "by_md5.postgres.tls.primary"),
        (format!("postgres://trusted@{address}/postgres"), "trusted.postgres.tls.primary"),
        (
            format!("postgres://only_tls:p%40s%3As%2Fw%3Fo%23r%25d%20%26%20'%C3%A9%5C+@{address}/postgres"),
            "only_tls.postgres.tls.primary",
        ),
        (format!("hostaddr=127.0.0.1  port = {port} user=portal dbname='postgres' password={password}"), tls),
        (
            format!(r"host=localhost port={port} user=only_tls dbname=postgres password='p@s:s/w?o#r%d & \'é\\+'"),
            "only_tls.postgres.tls.primary",
        ),
    ];
    for (url, session) in urls {
        beside.both_connect(&url, &[], session);
    }

    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "portal"),
        ("PGDATABASE", "postgres"),
        ("PGPASSWORD", password),
    ];
    beside.both_connect("postgresql://", &variables, tls);
    beside.both_connect("postgresql://by_md5@/template1", &variables, "by_md5.template1.tls.primary");

    beside.world.write(
        ".pg_service.conf",
        format!("[other]\nport=1\n# ours\n[portal]\nhost={socket}\nport={port}\n[last]\nuser=x\n"),
    );
    beside.both_connect("service=portal", &variables, by_socket);
    beside.both_connect("postgres://127.0.0.1", &[&variables[..], &[("PGSERVICE", "portal")]].concat(), tls);
    beside.both_refuse("service=protal", &variables, "there is no PostgreSQL service protal");

    let without_password = format!("postgres://only_tls@{address}/postgres");
    beside.both_refuse(&without_password, &[], "PGPASSWORD");
    let escaped = odd.replace('\\', r"\\").replace(':', r"\:");
    let lines = format!(
        "# comment\n*:1:*:*:hunter22\n*:*:*:portal:hunter22\n127.0.0.1:{port}:*:only_tls:{escaped}\n*:*:*:*:hunter22\n"
    );
    beside.world.write(".pgpass", &lines);
    beside.both_refuse(&without_password, &[], "chmod 600");
    beside.write_private(".pgpass", &lines);
    beside.both_connect(&without_password, &[], "only_tls.postgres.tls.primary");
    beside.both_refuse(&without_password, &[("PGPASSFILE", "absent")], "asks for a password");

    let url = server.url();
    let refused = [
        (format!("{url}?sslmod=verify-full"), "did you mean sslmode"),
        (format!("{url}?sslmode=verify_full"), "verify-ca, verify-full"),
        (format!("{url}?sslmode="), "sslmode cannot be"),
        (format!("{url}?pgbouncer=true"), "pgbouncer is unknown"),
        (format!("{url}?connect_timeout=soon"), "not a number"),
        (format!("{url}?gssencmode=require"), "not supported"),
        (format!("{url}?port=1,2"), "one port"),
        (format!("{url}?target_session_attrs=standby"), "not a standby"),
        (format!("{url}_absent"), "does not exist"),
        (format!("postgres://portal:hunter22@{address},{address}/postgres"), "password authentication failed"),
    ];
    for (url, why) in &refused {
        beside.both_refuse(url, &[], why);
    }
    beside.both_refuse(&url, &[("PGSSLMODE", "requre")], "sslmode cannot be");
    beside.refuses(&format!("{url}?requirepeer=postgres"), &[], &["requirepeer=postgres is not supported"]);
    beside.refuses(&url.replacen("postgres", "postgresql+psycopg2", 1), &[], &["postgres://USER:PASSWORD@HOST"]);
}

#[test]
fn a_standby_is_named_in_a_diff_and_nothing_is_applied_from_it() {
    let world = World::on(BINARY, Database::Postgres);
    let instances = fleet(&world, 1);
    let _controller = world.controller();
    ask_for(&world, "15.0.0");
    let primary = PrivatePostgres::start();
    primary.load(&world.portal);
    let standby = primary.standby();
    standby.pause_replay();
    primary.sql("UPDATE core_controlplanecrd SET hardcoded_parameters = replace(hardcoded_parameters::text, '15.0.0', '14.0.1')::jsonb");
    let both = standby.url().replace(&standby.address.to_string(), &format!("{},{}", standby.address, primary.address));

    let shown = world.run(&["--diff", "--database-url", &standby.url()]).assert_code(1).assert_contains("15.0.0");
    assert_says(&shown.stderr, &["is a standby"]);
    for url in [&standby.url(), &both] {
        let refused = world.run(&[&["--yes", "--database-url", url], &PATIENT[..]].concat()).assert_code(2);
        refused.assert_contains("nothing is applied").assert_contains("target_session_attrs=primary");
    }
    assert_eq!(count_at(&instances, "14.0.0"), 1);
    apply(&world, &["--database-url", &format!("{both}?target_session_attrs=primary")])
        .assert_code(0)
        .assert_lacks("standby");
    assert_eq!(count_at(&instances, "14.0.1"), 1);

    let beside = BesidePsql::new(&primary);
    let roles =
        [("any", "standby"), ("read-write", "primary"), ("read-only", "standby"), ("prefer-standby", "standby")];
    for (wanted, role) in roles {
        beside.both_connect(&both, &[("PGTARGETSESSIONATTRS", wanted)], &format!("portal.postgres.tls.{role}"));
    }
    beside.both_connect(
        &format!("{}?target_session_attrs=prefer-standby", primary.url()),
        &[],
        "portal.postgres.tls.primary",
    );
}

fn parse(url: &str, variables: Variables) -> Result<Server, reconcile::model::Diagnostic> {
    let environment = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    Server::parse_in(&url.into(), &environment)
}

#[test]
fn without_an_sslmode_only_this_machine_goes_unverified() {
    use SslMode::*;
    let cases: [(&str, Variables, &[SslMode]); 13] = [
        ("postgres://u@db.example.com/d", &[], &[VerifyFull]),
        ("postgres://u@192.0.2.1,[2001:db8::1]/d", &[], &[VerifyFull, VerifyFull]),
        ("postgres://u@localhost,127.0.0.2,[::1],%2Frun/d", &[], &[Prefer, Prefer, Prefer, Disable]),
        ("postgres://u@localhost.example.com,127.0.0.1.example.com/d", &[], &[VerifyFull, VerifyFull]),
        ("postgres://u@localhost/d?host=db.example.com", &[], &[VerifyFull]),
        ("postgres://u@localhost/d", &[("PGHOSTADDR", "192.0.2.1")], &[VerifyFull]),
        ("user=u host=/run hostaddr=192.0.2.1", &[], &[VerifyFull]),
        ("postgres://u@/d", &[("PGHOST", "db.example.com")], &[VerifyFull]),
        ("postgres://u@db.example.com/d", &[("PGSSLMODE", "require")], &[Require]),
        ("postgres://u@db.example.com/d?sslmode=disable", &[("PGSSLMODE", "require")], &[Disable]),
        ("postgres://u@localhost/d?sslrootcert=system", &[], &[VerifyFull]),
        ("postgres://u@localhost/d?requiressl=1", &[("PGSSLMODE", "disable")], &[Require]),
        ("postgres://u@localhost/d", &[("PGREQUIRESSL", "1")], &[Require]),
    ];
    for (url, variables, modes) in cases {
        assert_eq!(parse(url, variables).unwrap().ssl_modes(), modes, "{url} {variables:?}");
    }
}

#[test]
fn an_address_is_shown_as_earlier_journals_have_it() {
    let cases = [
        ("postgresql://u:hunter22@db.example.com/d?sslmode=require", "postgres://u@db.example.com:5432/d"),
        ("postgres://u@[::1]:6432", "postgres://u@[::1]:6432/u"),
        ("postgres://u@localhost/d?host=/run/pg", "postgres://u@/run/pg:5432/d"),
        ("user=u password=hunter22 host=a,b port=1,2 dbname=d", "postgres://u@a:1,b:2/d"),
    ];
    for (url, shown) in cases {
        assert_eq!(parse(url, &[]).unwrap().to_string(), shown);
    }
}

#[test]
fn no_part_of_a_password_that_should_have_been_encoded_is_shown() {
    let marks = ["", "@", "/", "?", "#", ":", "&", "=", ",", "%", " ", "[", "'"];
    for [first, second, third] in (0..marks.len().pow(3))
        .map(|n| [1, marks.len(), marks.len().pow(2)].map(|place| marks[n / place % marks.len()]))
    {
        let password = format!("7777{first}7777{second}7777{third}7777");
        let urls = [
            format!("postgres://u:{password}@db.example.com/d"),
            format!("postgres://u:{password}@db.example.com:5432/d?sslmode=require"),
            format!("postgres://u@db.example.com/d?password={password}"),
            format!("postgres://db.example.com?user=u&password={password}"),
            format!("host=db.example.com user=u password={password}"),
        ];
        for url in urls {
            let shown = parse(&url, &[]).map_or_else(|error| format!("{error:?}"), |target| target.to_string());
            assert!(!shown.contains("7777"), "{url} is shown as {shown}");
        }
    }
}
