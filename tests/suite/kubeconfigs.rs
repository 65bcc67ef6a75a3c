//! A kubeconfig means what it means to kubectl, which runs beside each case.

use base64::prelude::*;
use sandbox::{ConnectProxy, Output, Pem, World, ZONE_A, authority_pem, certificate_of};
use serde_json::{Value, json};

use crate::{
    common::*,
    credentials::{plugin, world_with_context},
};

/// What kubectl says, and what reconcile says.
pub fn run_both(world: &World, kubeconfig: &str, variables: &[(&str, &str)]) -> (Output, Output) {
    let kubectl =
        world.program(sandbox::kubectl(), &["--context", ZONE_A, "--request-timeout", "5s", "get", "--raw", "/apis"]);
    let [kubectl, ours] = [kubectl, world.command(&["--diff", "-v"])].map(|command| {
        let command = variables.iter().fold(command, |command, (name, value)| command.env(name, value));
        command.env("KUBECONFIG", kubeconfig).run()
    });
    (kubectl, ours.assert_lacks(&world.cluster(ZONE_A).credentials().token))
}

#[track_caller]
fn both_connect(world: &World, kubeconfig: &Value) {
    let (kubectl, ours) = run_both(world, &world.write_kubeconfig(kubeconfig), &[]);
    assert_eq!((kubectl.code, ours.code), (0, 0), "{kubeconfig}\n{kubectl}\n{ours}");
}

#[track_caller]
fn both_refuse(world: &World, kubeconfig: &Value, why: &str) {
    let (kubectl, ours) = run_both(world, &world.write_kubeconfig(kubeconfig), &[]);
    assert_ne!(kubectl.code, 0, "kubectl takes {kubeconfig}");
    ours.assert_code(3).assert_contains(why).assert_contains("hint:");
}

/// The world's kubeconfig, with these fields set on its first cluster or user.
fn with(world: &World, section: &str, fields: Value) -> Value {
    let mut kubeconfig = world.kubeconfig();
    json_patch::merge(&mut kubeconfig[format!("{section}s")][0][section], &fields);
    kubeconfig
}

fn identity(Pem { certificate, key }: Pem) -> Value {
    json!({"token": null, "client-certificate-data": BASE64_STANDARD.encode(certificate), "client-key-data": BASE64_STANDARD.encode(key)})
}

#[test]
fn untidy_kubeconfigs_work_as_they_do_for_kubectl() {
    let world = world_with_context();
    let credentials = world.cluster(ZONE_A).credentials();
    let data = &credentials.certificate_authority_data;

    let mut incomplete = world.kubeconfig();
    let unused = [
        ("contexts", json!({"name": "old", "context": {"namespace": "x"}})),
        ("contexts", json!({"name": "older", "context": null})),
        ("clusters", json!({"name": "old", "cluster": {"extensions": [{"name": "empty"}]}})),
        ("users", json!({"name": "old", "user": {"auth-provider": {"config": null}, "exec": {"interactiveMode": ""}}})),
    ];
    for (section, entry) in unused {
        incomplete[section].as_array_mut().unwrap().push(entry);
    }
    both_connect(&world, &incomplete);

    let wrapped = format!("{}\n{}\r\n", &data[..64], &data[64..]);
    both_connect(&world, &with(&world, "cluster", json!({"certificate-authority-data": wrapped})));
    both_connect(
        &world,
        &with(
            &world,
            "cluster",
            json!({"certificate-authority": "", "proxy-url": "", "insecure-skip-tls-verify": false}),
        ),
    );
    both_connect(
        &world,
        &with(&world, "cluster", json!({"server": format!("{}/", credentials.server), "tls-server-name": "localhost"})),
    );
    both_connect(&world, &with(&world, "user", json!({"tokenFile": "", "client-key": "", "username": ""})));
    world.write("token", format!("{}\n", credentials.token));
    both_connect(&world, &with(&world, "user", json!({"token": "outdated", "tokenFile": "token"})));
    both_connect(&world, &with(&world, "user", plugin(&world, "exit 1")));

    // Several files, each with paths of its own, and YAML as people write it.
    let server = &credentials.server;
    world.write("a/ca.crt", authority_pem());
    let first = format!(
        "\u{feff}clusters:\r\n- name: c\r\n  cluster: {{server: '{server}', certificate-authority: ca.crt}}\r\nusers: null\r\n"
    );
    let second = "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\nusers: [{name: u, user: {tokenFile: ../token}}]\n\
                  contexts:\n- {name: other, context: &shared {cluster: c}}\n- {name: zone-a, context: {<<: *shared, user: u}}\n";
    let files =
        [world.write("a/config", first), world.write("empty", ""), "absent".into(), world.write("b/config", second)];
    let (kubectl, ours) = run_both(&world, &files.join(":"), &[]);
    assert_eq!((kubectl.code, ours.code), (0, 0), "{kubectl}\n{ours}");

    world.write_config("");
    world
        .portal
        .set_credentials(ZONE_A, sandbox::Credentials { certificate_authority_data: wrapped, ..credentials }.plain());
    diff(&world).assert_code(0);
}

#[test]
fn certificates_are_taken_and_refused_as_by_kubectl() {
    let world = world_with_context();
    let trusting =
        |pem: &str| with(&world, "cluster", json!({"certificate-authority-data": BASE64_STANDARD.encode(pem)}));
    let own = certificate_of(world.cluster(ZONE_A).address());

    both_connect(&world, &with(&world, "user", identity(Pem::named("admin").issue_version_1())));
    both_connect(&world, &trusting(&own));
    both_connect(
        &world,
        &with(&world, "cluster", json!({"certificate-authority-data": null, "insecure-skip-tls-verify": true})),
    );

    let mut misnamed = trusting(&own);
    misnamed["clusters"][0]["cluster"]["tls-server-name"] = json!("api.example.com");
    both_refuse(&world, &misnamed, "not for the name api.example.com");
    both_refuse(&world, &trusting(&Pem::server(&["127.0.0.1"]).issue().certificate), "not signed by a trusted");
    both_refuse(&world, &trusting("not a certificate"), "holds no certificate");
    both_refuse(&world, &with(&world, "cluster", json!({"certificate-authority-data": ""})), "not signed by a trusted");
    let mismatched = Pem { key: Pem::named("other").issue().key, ..Pem::named("admin").issue() };
    both_refuse(&world, &with(&world, "user", identity(mismatched)), "does not belong");
}

#[test]
fn what_kubectl_refuses_is_refused() {
    let world = world_with_context();
    let token = world.cluster(ZONE_A).credentials().token;
    world.write("ca.crt", authority_pem());
    let printing = |version: &str, settings: Value| {
        let credential = json!({"apiVersion": format!("client.authentication.k8s.io/{version}"), "kind": "ExecCredential", "status": {"token": token}});
        let mut user = plugin(&world, &format!("echo '{credential}'"));
        json_patch::merge(&mut user["exec"], &settings);
        user["token"] = Value::Null;
        with(&world, "user", user)
    };

    both_refuse(&world, &with(&world, "cluster", json!({"insecure-skip-tls-verify": true})), "has both");
    both_refuse(&world, &with(&world, "cluster", json!({"certificate-authority": "ca.crt"})), "has both");
    both_refuse(&world, &with(&world, "user", json!({"username": "admin"})), "has both token and username");
    both_refuse(
        &world,
        &with(&world, "user", json!({"token": null, "auth-provider": {"name": "gcp"}})),
        "gke-gcloud-auth-plugin",
    );
    both_refuse(&world, &printing("v1beta1", json!({})), "another apiVersion");
    both_refuse(&world, &printing("v1", json!({"interactiveMode": null})), "no interactiveMode");
    both_refuse(&world, &printing("v1", json!({"interactiveMode": "Always"})), "needs a terminal");
    both_refuse(
        &world,
        &printing("v1", json!({"command": "./absent", "installHint": "ask the platform team"})),
        "ask the platform team",
    );
    let mut misspelt = world.kubeconfig();
    misspelt["contexts"][0]["context"]["user"] = json!("zone_a");
    both_refuse(&world, &misspelt, "there is no user zone_a");

    let impersonating = world.write_kubeconfig(&with(&world, "user", json!({"as": "nobody"})));
    world.run(&["--diff", "--kubeconfig", &impersonating]).assert_code(3).assert_contains("may not get");
}

#[test]
fn no_token_is_sent_without_tls() {
    use std::io::{BufRead, BufReader, Write};
    let world = world_with_context();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let (sender, heads) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let _ =
                sender.send(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n").to_lowercase());
            let _ = stream.write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    });

    both_refuse(&world, &with(&world, "cluster", json!({"server": server})), "401");

    let heads = heads.try_iter().collect::<Vec<_>>().join("\n");
    assert_says(&heads, &["user-agent: kubectl", "user-agent: reconcile"]);
    assert!(!heads.contains("authorization"), "{heads}");
}

#[test]
fn a_proxy_is_used_where_kubectl_uses_it() {
    let world = world_with_context();
    let proxy = ConnectProxy::start(world.cluster(ZONE_A).address());
    let url = format!("http://{}", proxy.address());
    let tunnels = |kubeconfig: &Value, variables: &[(&str, &str)]| {
        let before = proxy.tunnels();
        let (kubectl, ours) = run_both(&world, &world.write_kubeconfig(kubeconfig), variables);
        assert_eq!((kubectl.code, ours.code), (0, 0), "{kubectl}\n{ours}");
        proxy.tunnels() - before
    };

    assert_eq!(tunnels(&world.kubeconfig(), &[("HTTPS_PROXY", &url)]), 0);
    assert_eq!(tunnels(&with(&world, "cluster", json!({"proxy-url": url})), &[("NO_PROXY", "*")]), 2);
}
