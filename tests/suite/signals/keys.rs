//! The profile keys `pods` and `probe`, and the limits of templates.

use reconcile::{
    config::Config,
    profile::{Context, LabelSelector, ProbeTarget},
};
use sandbox::Kind;
use serde_json::{Value, json};

use super::instance;
use crate::common::{assert_says, diff, reason, world};

fn object(kind: Kind, labels: Value, status: Value) -> Value {
    let metadata = json!({"name": "db", "namespace": "acme", "uid": "1", "labels": labels});
    json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": metadata, "status": status})
}

/// The namespace and the selector, with `text` in the column of that name.
fn pods(config: &str, object: &Value, text: &str) -> Option<String> {
    let (config, it) = (Config::parse(config).unwrap(), instance(object, &[("text", text)]));
    let query = config.profiles.of(&it.row.id.kind).pods.as_ref()?.query(&Context::new(&it.row, &it.live))?;
    Some(format!("{}/{}", query.namespace, query.selector))
}

#[test]
fn a_bad_key_is_a_config_error_with_its_line() {
    let sum = format!("{{{{ 1{} }}}}", "+1".repeat(100_000));
    let cases = [
        ("pods:\n      selector: a=b\n      namespace: '{{ live.'", 5, "syntax"),
        ("pods:\n      namespace: '{{ live.metadata.namspace }}'", 4, "live.metadata.namspace"),
        ("pods:\n      namespace: '{{ metadata.namespace }}'", 4, "which no instance has"),
        ("pods:\n      namespace: ''", 4, "not the name of a namespace"),
        ("pods:\n      selector: a=b", 4, "namespace"),
        ("pods:\n      namespace: a\n      selector: 'app: {{ row.name }}'", 5, "not a label selector"),
        ("pods:\n      namespace: a\n      selector: '{{ live.status.selector }}'", 5, "one label value"),
        ("probe:\n      command: []", 4, "empty"),
        ("probe:\n      command: ./test --now", 4, "sequence"),
        ("probe:\n      command: ['{{ row.name }}']", 4, "cannot be a template"),
        ("probe:\n      command:\n        - test\n        - '{% if %}'", 6, "syntax"),
        ("probe:\n      command: [a]\n      url: http://a", 4, "either a command or a url"),
        ("probe: {}", 3, "either a command or a url"),
        ("probe:\n      url: '{{ live.status.url }}'", 4, "must start with http"),
        ("probe:\n      url: 'https://user:hunter22@{{ row.name }}/'", 4, "credentials"),
        ("probe:\n      url: 'https://a b/'", 4, "not valid"),
        ("probe:\n      url: http://a\n      timeout: 1h", 5, "at most 1m"),
        ("annotations:\n      a:\n        - ok\n        - '{{ 1 + }}'", 6, "template for a"),
        (&format!("probe:\n      command: [a, '{sum}']"), 4, "limit of 500"),
    ];
    for (keys, line, expected) in cases {
        let error = Config::parse(&format!("kinds:\n  Widget:\n    {keys}\n")).err().expect(keys).message;
        assert_says(&error, &[&format!("line {line}:"), expected]);
        assert!(!error.contains("hunter22"));
    }
}

#[test]
fn appcat_finds_its_pods_unless_they_can_be_on_another_cluster() {
    let placed = json!({"instanceNamespace": "vshn-db"});
    let provider = |name| json!({"appcat.vshn.io/provider-config": name});
    for (labels, status, expected) in [
        (Value::Null, &placed, Some("vshn-db/")),
        (json!({"tier": "gold"}), &placed, Some("vshn-db/")),
        (provider("local"), &placed, Some("vshn-db/")),
        (provider("zone-c"), &placed, None),
        (Value::Null, &json!({}), None),
        // An empty namespace would be every pod of the cluster.
        (Value::Null, &json!({"instanceNamespace": ""}), None),
        (Value::Null, &json!({"instanceNamespace": "../secrets"}), None),
    ] {
        for kind in [Kind::CODEY, Kind::FORGEJO, Kind::POSTGRESQL, Kind::REDIS] {
            assert_eq!(pods("", &object(kind, labels.clone(), status.clone()), "").as_deref(), expected);
        }
    }
}

#[test]
fn foreign_text_stays_one_label_value() {
    let config = "kinds: {Widget: {pods: {namespace: '{{ row.namespace }}', selector: 'app={{ row.text }},tier'}}}";
    let widget = object(Kind::WIDGET, Value::Null, Value::Null);
    assert_eq!(pods(config, &widget, "db-1.a").as_deref(), Some("acme/app=db-1.a,tier"));
    for text in ["a,b=c", "=a", "a b", "a)", "{{ 1 }}", &"a".repeat(64)] {
        assert_eq!(pods(config, &widget, text), None, "{text}");
    }
}

#[test]
fn selectors_mean_what_they_mean_to_kubectl() {
    let label = |key: &str| [("app", "db"), ("example.com/role", "")].into_iter().find(|it| it.0 == key).map(|it| it.1);
    let matching =
        ["app=db", "app == db", "app", "!tier", "tier!=a", "app in (a, db),tier notin (a)", "example.com/role="];
    let others = ["app=web", "tier", "!app", "app!=db", "app notin (a,db)", "tier in (a)", "app=db,tier=a", "tier="];
    for (texts, expected) in [(&matching[..], true), (&others[..], false)] {
        for text in texts {
            let selector: LabelSelector = text.parse().unwrap();
            assert_eq!(selector.matches(label), expected, "{text}");
            assert_eq!(selector.to_string().parse(), Ok(selector));
        }
    }
    for text in ["", "a=b,", "a=b=c", "a in b", "a in (b", "a has (b)", "a/b/c", "!a=b"] {
        assert!(text.parse::<LabelSelector>().is_err(), "{text}");
    }
}

#[test]
fn foreign_text_stays_one_part_of_a_url() {
    let cases = [
        ("https://{{ row.text }}/up", "db.example.com:8443", Some("https://db.example.com:8443/up")),
        ("https://a.example/{{ row.text }}/up", "../b?c#d", Some("https://a.example/..%2Fb%3Fc%23d/up")),
        ("https://a.example/?n={{ row.text }}", "a&b=ü \n", Some("https://a.example/?n=a%26b%3D%C3%BC%20%0A")),
        ("https://a.example/{{ row.text | safe }}", "a/b", Some("https://a.example/a%2Fb")),
        ("https://a.example/{{ row.text }}/up", "..", None),
        ("https://{{ row.text }}.a.example/", "b.example/", None),
        ("https://{{ row.text }}.a.example/", "b.example:1", None),
        ("https://{{ row.text }}/up", "user@b.example", None),
        ("https://{{ row.text }}/up", "", None),
    ];
    for (url, text, expected) in cases {
        let config = Config::parse(&format!("kinds: {{Widget: {{probe: {{url: '{url}'}}}}}}")).unwrap();
        let it = instance(&object(Kind::WIDGET, Value::Null, Value::Null), &[("text", text)]);
        let probe = config.profiles.of(&it.row.id.kind).probe.as_ref().unwrap();
        let expected = expected.map(|url| ProbeTarget::Url(url.parse().unwrap()));
        assert_eq!(probe.target(&Context::new(&it.row, &it.live)).ok(), expected, "{url} with {text:?}");
    }
}

#[test]
fn a_template_that_is_too_deep_is_refused_and_one_at_the_limit_works() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let chains = [
        ("{{ 1", "+1", " }}"),
        ("{{ row.name", " ~ 1", " }}"),
        ("{{ 1", "|int", " }}"),
        ("{{ row.name", "[0]", " }}"),
        ("{{ row.name", " or 1", " }}"),
        ("{{ 1", " if 1", " }}"),
        ("{% if 0 %}", "{% elif 0 %}", "{% else %}1{% endif %}"),
    ];
    for (start, link, end) in chains {
        let write = |links| world.write_config(format!("annotations:\n  a: '{start}{}{end}'\n", link.repeat(links)));
        write(800_000 / link.len());
        world.run(&["--diff"]).assert_code(2).assert_contains("line 2").assert_contains("limit of 500");
        write(if link.contains("elif") { 100 } else { 495 });
        diff(&world).assert_state("w", "drifted");
    }
}

#[test]
fn a_template_cannot_use_up_memory_or_the_stack() {
    let world = world();
    world.add(Kind::WIDGET, "w");
    let repeated = |step: &str, end: &str| {
        format!(
            "{{% set n = namespace(x='ab') %}}{{% for i in range(9000) %}}{{% set n.x = {step} %}}{{% endfor %}}{end}"
        )
    };
    let many = |template: &str| format!("[{}]", vec![json!(template).to_string(); 2000].join(","));
    let single = [
        "{{ 'x' * 99999999 }}".to_owned(),
        "{{ ([1] * 99999999) | list }}".to_owned(),
        "{{ 'x\nx' | indent(9999999999) }}".to_owned(),
        "{{ '%9999999999d' | format(1) }}".to_owned(),
        "{{ [1] | slice(9999999999) | list }}".to_owned(),
        "{{ [1] | batch(9999999999, 0) | list }}".to_owned(),
        "{% for i in range(999) %}{% set x = ('[' ~ '[],' * 99999 ~ '1]') | fromjson %}{% endfor %}".to_owned(),
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".to_owned(),
        repeated("n.x ~ n.x", ""),
        repeated("[n.x, n.x]", "{{ n.x }}"),
        repeated("[n.x]", "{{ n.x | tojson }}{{ 'x' * 999999 }}"),
        repeated(&format!("{}n.x{}", "[".repeat(40), "]".repeat(40)), ""),
        "{% set n = namespace() %}{% set n.x = n %}{{ n }}{{ 'x' * 999999 }}".to_owned(),
    ];
    let templates = single.map(|template| json!(template).to_string());
    for template in
        templates.into_iter().chain([many("{{ 'x' * 200000 }}"), many("{% for i in range(9999) %}{% endfor %}")])
    {
        world.write_config(format!("annotations:\n  a: {template}\n"));
        println!("{template:.200}");
        assert_says(&reason(&diff(&world).assert_code(3).assert_state("w", "refused"), "w"), &["template"]);
    }
}
