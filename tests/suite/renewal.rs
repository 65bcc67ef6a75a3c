//! Credentials that expire in the middle of a rollout are renewed.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use base64::prelude::*;
use sandbox::{Fault, FaultProxy, Instance, Output, Pem, World, ZONE_A};
use serde_json::{Value, json};

use crate::{common::*, credentials::plugin, kubeconfigs::run_both};

fn rollout() -> (World, Vec<Instance>) {
    let world = world();
    let instances = fleet(&world, 3);
    world.write_config("control_planes:\n  zone-a:\n    context: zone-a\n");
    ask_for(&world, "15.0.0");
    (world, instances)
}

/// A way to the API server that takes one token at a time. Each write that it lets through makes it
/// call `next_token`, and refuse the one before.
fn gate(world: &World, first: &str, mut next_token: impl FnMut() -> String + Send + 'static) -> FaultProxy {
    let cluster = world.cluster(ZONE_A);
    let (proxy, admin, mut valid) = (FaultProxy::start(&cluster), cluster.credentials().token, first.to_owned());
    proxy.set_rule(move |request| {
        if request.headers.get("authorization").is_none_or(|header| *header != format!("Bearer {valid}")) {
            return Fault::status(401);
        }
        if request.is_write() {
            valid = next_token();
        }
        let mut request = request.clone();
        request.headers.insert("authorization", format!("Bearer {admin}").parse().unwrap());
        Fault::Replace(request.into())
    });
    proxy
}

fn write_kubeconfig(world: &World, credentials: sandbox::Credentials, user: Value) -> String {
    let mut kubeconfig = sandbox::kubeconfig(&[(ZONE_A, credentials)]);
    kubeconfig["users"][0]["user"] = user;
    world.write_kubeconfig(&kubeconfig)
}

/// One request at a time, so that the gate's token does not change under a request that has just renewed.
fn apply_with(world: &World, kubeconfig: &str) -> Output {
    let _controller = world.controller();
    apply(world, &["--kubeconfig", kubeconfig, "--concurrency", "1", "-v"]).assert_lacks("hunter22")
}

fn credential(status: Value) -> String {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string()
}

#[test]
fn a_token_file_is_read_again_and_a_plugin_is_run_again() {
    for is_plugin in [false, true] {
        let (world, instances) = rollout();
        let (writer, mut number) = (world.clone(), 0);
        let mut next_token = move || {
            number += 1;
            let token = format!("hunter22-{number}");
            writer.write("credential.json", credential(json!({"token": token})));
            writer.write("token", format!("{token}\n"));
            token
        };
        let gate = gate(&world, &next_token(), next_token);
        let user = if is_plugin { plugin(&world, "cat credential.json") } else { json!({"tokenFile": "token"}) };

        apply_with(&world, &write_kubeconfig(&world, gate.credentials(), user)).assert_code(0);

        assert_eq!(count_at(&instances, "15.0.0"), 3);
        assert!(gate.requests().iter().any(|request| request.status == Some(401)));
    }
}

#[test]
fn a_plugins_certificate_is_replaced_whether_or_not_it_says_when_it_expires() {
    for says_when in [true, false] {
        let (world, instances) = rollout();
        let _controller = world.controller();
        let end = SystemTime::now() + Duration::from_secs(2);
        let status = |Pem { certificate, key }| json!({"clientCertificateData": certificate, "clientKeyData": key});
        let mut first = status(Pem::named("admin").valid_until(end).issue());
        first["expirationTimestamp"] = json!(says_when.then(|| jiff::Timestamp::try_from(end).unwrap()));
        world.write("next.json", credential(first));
        world.write("lasting.json", credential(status(Pem::named("admin").issue())));
        let user = plugin(&world, "echo run >> runs; cat next.json; cp lasting.json next.json");
        let kubeconfig = write_kubeconfig(&world, world.cluster(ZONE_A).credentials(), user);

        world.run(&["--yes", "--soak", "1500ms", "--kubeconfig", &kubeconfig]).assert_code(0);

        assert_eq!(count_at(&instances, "15.0.0"), 3);
        assert_eq!(std::fs::read_to_string(world.home().join("runs")).unwrap(), "run\nrun\n");
    }
}

#[test]
fn a_plugin_whose_new_token_is_refused_too_is_not_run_for_ever() {
    let (world, _) = rollout();
    let user = plugin(&world, &format!("echo run >> runs; echo '{}'", credential(json!({"token": "hunter22"}))));

    apply_with(&world, &write_kubeconfig(&world, world.cluster(ZONE_A).credentials(), user))
        .assert_code(3)
        .assert_contains("401");

    assert_eq!(std::fs::read_to_string(world.home().join("runs")).unwrap(), "run\nrun\n");
}

fn id_token(number: u32, expiry: i64) -> String {
    let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry, "jti": number}).to_string());
    format!("e30.{claims}.hunter22")
}

#[test]
fn an_oidc_token_is_renewed_and_kubectl_can_go_on_with_the_same_file() {
    const FAR: i64 = 10_000_000_000;
    let (world, instances) = rollout();
    let generation = Arc::new(Mutex::new(1));
    // As Dex does for a public client: no secret, and a refresh token that works once.
    let provider = FaultProxy::start(&world.cluster(ZONE_A));
    let (issuer, current, mut spent) = (provider.credentials().server, generation.clone(), 0);
    let discovery = json!({"token_endpoint": format!("{issuer}/dex/token")});
    provider.set_rule(move |request| {
        let body = match request.path.as_str() {
            "/dex/.well-known/openid-configuration" => discovery.clone(),
            "/dex/token" if request.body.contains(&format!("hunter22-{spent}-r")) && request.body.contains("client_id=cli") => {
                spent += 1;
                let id_token = id_token(*current.lock().unwrap(), FAR);
                json!({"access_token": "a", "token_type": "bearer", "id_token": id_token, "refresh_token": format!("hunter22-{spent}-r")})
            }
            _ => return Fault::status(400),
        };
        Fault::Respond { status: 200, headers: vec![("content-type", "application/json".into())], body: body.to_string() }
    });
    let current = generation.clone();
    let gate = gate(&world, &id_token(1, FAR), move || {
        let mut generation = current.lock().unwrap();
        *generation += 1;
        id_token(*generation, FAR)
    });
    let settings = json!({
        "idp-issuer-url": format!("{issuer}/dex"), "client-id": "cli", "id-token": id_token(0, 1), "refresh-token": "hunter22-0-r",
        "idp-certificate-authority-data": provider.credentials().certificate_authority_data,
    });
    let path =
        write_kubeconfig(&world, gate.credentials(), json!({"auth-provider": {"name": "oidc", "config": settings}}));
    let original = format!("# a comment\n{}", std::fs::read_to_string(&path).unwrap());
    std::fs::write(&path, &original).unwrap();

    apply_with(&world, &path).assert_code(0);
    assert_eq!(count_at(&instances, "15.0.0"), 3);

    let written = std::fs::read_to_string(&path).unwrap();
    let changed = original.lines().zip(written.lines()).filter(|(old, new)| old != new);
    assert_eq!(changed.count(), 2, "{written}");
    // With an expired ID token, kubectl has to spend the refresh token that reconcile left.
    let id_token_line = written.lines().find(|line| line.contains("\"id-token\"")).unwrap();
    std::fs::write(&path, written.replace(id_token_line, &format!("\"id-token\": \"{}\",", id_token(0, 1)))).unwrap();
    let (kubectl, ours) = run_both(&world, &path, &[]);
    assert_eq!((kubectl.code, ours.code), (0, 0), "{kubectl}\n{ours}");

    std::fs::write(&path, original).unwrap();
    world
        .run(&["--diff", "--kubeconfig", &path])
        .assert_code(3)
        .assert_contains("cannot be renewed")
        .assert_lacks("hunter22");
}
