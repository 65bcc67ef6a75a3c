//! TLS to PostgreSQL is never less strict than psql's, which runs beside each case.

use std::time::{Duration, SystemTime};

use sandbox::{Pem, PrivatePostgres, authority_pem, revocation_list};

use crate::database_urls::BesidePsql;

const TLS: &str = "portal.postgres.tls.primary";
const PLAIN: &str = "portal.postgres.plain.primary";
const UNSIGNED: &str = "not signed by a trusted certificate authority";
/// Makes the sandbox's authority one of the system's.
const PUBLIC: &[(&str, &str)] = &[("SSL_CERT_FILE", "right.crt")];

fn start() -> (PrivatePostgres, BesidePsql) {
    let server = PrivatePostgres::start();
    let beside = BesidePsql::new(&server);
    beside.world.write("right.crt", authority_pem());
    beside.world.write("wrong.crt", Pem::named("another authority").self_signed().certificate);
    (server, beside)
}

#[test]
fn each_sslmode_trusts_what_it_trusts_in_psql() {
    let (server, beside) = start();
    let with = |parameters: &str| format!("{}?{parameters}", server.url());
    let as_user = |user: &str, parameters: &str| with(&format!("user={user}&{parameters}"));
    // A tunnel to another machine, whose name the certificate does not have.
    let elsewhere = |parameters: &str| with(&format!("host=db.example.com&hostaddr=127.0.0.1&{parameters}"));

    for (mode, session) in [("disable", PLAIN), ("allow", PLAIN), ("prefer", TLS), ("require", TLS)] {
        beside.both_connect(&with(&format!("sslmode={mode}")), &[], session);
    }
    beside.both_connect(&as_user("only_tls", "sslmode=allow"), &[], "only_tls.postgres.tls.primary");
    beside.both_connect(&as_user("no_tls", "sslmode=prefer"), &[], "no_tls.postgres.plain.primary");
    beside.both_refuse(&as_user("no_tls", "sslmode=require"), &[], "pg_hba.conf");
    beside.both_connect(&with("sslmode=prefer&sslrootcert=wrong.crt"), &[], PLAIN);

    for mode in ["require", "verify-ca", "verify-full"] {
        beside.both_connect(&with(&format!("sslmode={mode}&sslrootcert=right.crt")), &[], TLS);
        beside.both_refuse(&with(&format!("sslmode={mode}&sslrootcert=wrong.crt")), PUBLIC, UNSIGNED);
    }
    for mode in ["verify-ca", "verify-full"] {
        beside.both_refuse(&with(&format!("sslmode={mode}")), PUBLIC, "sslrootcert=system");
    }
    beside.both_refuse(&with("sslmode=require&sslrootcert=config.yaml"), &[], "holds no certificate");
    beside.both_connect(&elsewhere("sslmode=verify-ca&sslrootcert=right.crt"), &[], TLS);
    beside.both_refuse(&elsewhere("sslmode=verify-full&sslrootcert=right.crt"), &[], "not for the name db.example.com");

    let hostless = with("host=&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=right.crt");
    beside.both_refuse(&hostless, &[], "needs a host");

    let newer = beside.since_version(&server, 16);
    newer.both_connect(&with("sslrootcert=system"), PUBLIC, TLS);
    newer.both_refuse(&with("sslrootcert=system"), &[("SSL_CERT_FILE", "wrong.crt")], UNSIGNED);
    newer.both_refuse(&with("sslrootcert=system&sslmode=verify-ca"), PUBLIC, "only with sslmode=verify-full");
    newer.both_connect(&with("require_auth=scram-sha-256"), &[], TLS);
    newer.both_refuse(&as_user("by_text", "require_auth=!password,!md5"), &[], "method password");
    newer.both_refuse(&as_user("trusted", "require_auth=scram-sha-256"), &[], "method none");
    let direct = with("sslmode=require&sslnegotiation=direct");
    match server.major_version() {
        17.. => beside.both_connect(&direct, &[], TLS),
        _ => beside.both_refuse(&direct, &[], "cannot read the portal database"),
    }

    beside.both_connect(&with("sslmode=require&channel_binding=require"), &[], TLS);
    for url in [with("sslmode=disable"), as_user("by_md5", ""), as_user("by_text", ""), as_user("trusted", "")] {
        beside.both_refuse(&url, &[("PGCHANNELBINDING", "require")], "offers no channel binding");
    }
    beside.both_connect(&with("sslmode=verify-full&sslrootcert=right.crt&ssl_max_protocol_version=TLSv1.2"), &[], TLS);

    beside.world.write(".postgresql/root.crt", Pem::named("another authority").self_signed().certificate);
    beside.both_refuse(&with("sslmode=require"), &[], UNSIGNED);
    beside.both_connect(&with("sslmode=verify-full"), &[("PGSSLROOTCERT", "right.crt")], TLS);
    beside.world.write(".postgresql/root.crt", authority_pem());
    beside.both_connect(&with("sslmode=verify-full"), &[], TLS);

    let by_certificate = as_user("by_cert", "sslmode=require");
    beside.both_refuse(&by_certificate, &[], "certificate");
    for Pem { certificate, key } in [Pem::named("by_cert").issue(), Pem::named("by_cert").issue_version_1()] {
        beside.world.write(".postgresql/postgresql.crt", certificate);
        beside.write_private(".postgresql/postgresql.key", &key);
        beside.both_connect(&by_certificate, &[], "by_cert.postgres.tls.primary");
        beside.world.write("shared.key", key);
        beside.both_refuse(&by_certificate, &[("PGSSLKEY", "shared.key")], "others may read the client key");
    }
}

#[test]
fn another_machine_is_verified_by_default_and_the_error_shows_how_to_choose_less() {
    let (mut server, beside) = start();
    let url = format!("{}?host=db.example.com&hostaddr=127.0.0.1", server.url());
    let choices = ["sslrootcert=FILE", "sslmode=require", "sslmode=disable"];

    beside.refuses(&url, PUBLIC, &["not for the name db.example.com"]);
    server.restart(Some(&Pem::server(&["*.example.com"]).issue()), &[]);
    beside.refuses(&url, &[("SSL_CERT_FILE", "wrong.crt")], &[&[UNSIGNED][..], &choices].concat());
    beside.refuses(&format!("{url}&sslrootcert=absent.crt"), PUBLIC, &["absent.crt does not exist"]);
    beside.both_connect(&url, PUBLIC, TLS);
    beside.both_connect(&format!("{url}&sslrootcert=right.crt"), &[], TLS);
    beside.both_connect(&format!("{url}&sslmode=require"), &[], TLS);

    server.restart(None, &[]);
    beside.refuses(&url, PUBLIC, &[&["offers no TLS"][..], &choices].concat());
    beside.both_refuse(&format!("{url}&sslmode=require"), &[], "offers no TLS");
    beside.both_connect(&format!("{url}&sslmode=disable"), &[], PLAIN);
}

#[test]
fn unusual_server_certificates_are_judged_as_psql_judges_them() {
    let (mut server, beside) = start();
    let url = format!("{}?host=localhost", server.url());
    let require = format!("{url}&sslmode=require&channel_binding=require");
    let verified_by = |root: &str| format!("{url}&sslmode=verify-full&sslrootcert={root}");
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);

    // What PostgreSQL's manual has one make: its own authority, with a common name alone.
    let own = Pem::named("localhost").self_signed();
    beside.world.write("own.crt", &own.certificate);
    server.restart(Some(&own), &[]);
    beside.both_connect(&verified_by("own.crt"), &[], TLS);
    beside.both_refuse(&format!("{}&host=127.0.0.1", verified_by("own.crt")), &[], "not for the name");
    beside.both_refuse(&verified_by("right.crt"), &[], UNSIGNED);

    let expired = Pem::named("localhost").valid_until(yesterday).self_signed();
    beside.world.write("own.crt", &expired.certificate);
    server.restart(Some(&expired), &[]);
    beside.both_refuse(&verified_by("own.crt"), &[], "has expired");

    let (leaf, intermediate) = Pem::server(&["localhost"]).issue_through_intermediate();
    server.restart(Some(&leaf), &[]);
    for (root, is_enough) in
        [(leaf.certificate, false), (intermediate.clone(), false), (intermediate + &authority_pem(), true)]
    {
        beside.world.write("chain.crt", root);
        match is_enough {
            true => beside.both_connect(&verified_by("chain.crt"), &[], TLS),
            false => beside.both_refuse(&verified_by("chain.crt"), &[], "not that of a root"),
        }
    }

    server.restart(Some(&Pem::server(&["localhost"]).serial_number(7).issue()), &[]);
    beside.world.write(".postgresql/root.crl", revocation_list(8));
    beside.both_connect(&verified_by("right.crt"), &[], TLS);
    beside.world.write(".postgresql/root.crl", revocation_list(7));
    beside.both_refuse(&verified_by("right.crt"), &[], "has been revoked");

    server.restart(Some(&Pem::named("localhost").issue_version_1()), &[]);
    beside.both_connect(&require, &[], TLS);
    beside.both_connect(&format!("{require}&ssl_max_protocol_version=TLSv1.2"), &[], TLS);
    beside.refuses(&verified_by("right.crt"), &[], &["X.509 version 1", "subjectAltName"]);
}
