use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use sandbox::{Credentials, Fault, Kind, Request, TcpProxy, World, ZONE_A, kubeconfig};
use serde_json::json;

use crate::world;

fn kubectl(world: &World, credentials: Credentials, args: &[&str]) -> sandbox::Invocation {
    let config = world.write_kubeconfig(&kubeconfig(&[("proxy", credentials)]));
    world.kubectl(ZONE_A, args).env("KUBECONFIG", config)
}

#[test]
fn the_fault_proxy_passes_logs_and_breaks_requests() {
    let world = world();
    let widget = world.add(Kind::WIDGET, "widget");
    let proxy = world.proxy(ZONE_A);
    let run = |args: &[&str]| kubectl(&world, proxy.credentials(), args).run();
    let path = widget.path();
    let get = ["get", "--raw", &path];

    run(&get).assert_code(0).assert_contains("\"1.0\"");
    assert_eq!(proxy.requests().last().unwrap().status, Some(200));
    for fault in [Fault::html(502), Fault::status(401), Fault::CutShort] {
        proxy.set_rule(move |_| fault.clone());
        run(&get).assert_code(1);
    }
    proxy.set_rule(|_| Fault::rewrite(|object| object["spec"] = json!("rewritten")));
    run(&get).assert_code(0).assert_contains("rewritten");

    let (list, edited) = (Kind::WIDGET.path(&widget.namespace), widget.clone());
    proxy.once(Request::is_list, move || {
        edited.annotate("edited", "just in time");
        Fault::Pass
    });
    run(&["get", "--raw", &list]).assert_contains("just in time");

    proxy.heal();
    let watch = kubectl(&world, proxy.credentials(), &["get", "--raw", &format!("{list}?watch=true")]).spawn();
    watch.expect("ADDED");
    widget.annotate("edited", "again");
    watch.expect("MODIFIED");
    proxy.drop_watches();
    watch.wait().assert_code(1);

    assert!(proxy.writes().is_empty());
    proxy.once(Request::is_write, || Fault::Reset);
    run(&["delete", "--raw", &path]).assert_code(1);
    assert!(widget.exists());
    proxy.once(Request::is_write, || Fault::DropReply);
    run(&["delete", "--raw", &path]).assert_code(1);
    assert!(!widget.exists());
}

#[test]
fn latency_is_paid_once_for_bytes_sent_together() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let round_trip = Duration::from_millis(200);
    let proxy = TcpProxy::with_round_trip(listener.local_addr().unwrap(), round_trip);
    std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        std::io::copy(&mut &stream, &mut &stream)
    });
    let mut client = TcpStream::connect(proxy.address()).unwrap();
    let mut echo = |bytes: usize| {
        let start = Instant::now();
        client.write_all(&vec![1; bytes])?;
        client.read_exact(&mut vec![0; bytes]).map(|()| start.elapsed())
    };
    echo(1).unwrap();
    let elapsed = echo(8 << 20).unwrap();
    assert!((round_trip..round_trip * 20).contains(&elapsed), "{elapsed:?}");
    proxy.cut();
    assert!(echo(1).is_err());
}

#[test]
fn webhooks_act_on_their_own_world_until_dropped() {
    let (world, other) = (world(), world());
    let widget = world.add(Kind::WIDGET, "widget");
    let _mutating = world.mutating_webhook(ZONE_A, |object| object["spec"]["color"] = json!("red"));
    let validating = world.validating_webhook(ZONE_A, |admission| match admission.operation.as_str() {
        "DELETE" => Err("protected".into()),
        _ => Ok(()),
    });

    assert_eq!(widget.patch(json!({"spec": {"color": "blue"}}))["spec"]["color"], "red");
    assert_eq!(world.cluster(ZONE_A).request("DELETE", &widget.path(), None).0, 403);
    other.add(Kind::WIDGET, "widget").delete();
    drop(validating);
    widget.delete();
}
