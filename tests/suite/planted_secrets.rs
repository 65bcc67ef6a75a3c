//! Plants secrets in generated config text of the usual formats, and looks for any part of them afterwards.

use proptest::{prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner};
use reconcile::model::redact::mask_text;
use sandbox::ZONE_A;
use serde_json::{Value, json};

use crate::{common::*, properties::seeded, redaction::masked, secrets::all_output};

/// Every word of a planted secret holds this, so half of one is found too.
const TRACE: &str = "zqxj";

const NAMES: &[&str] = &[
    "password",
    "Password",
    "DB_PASSWORD",
    "dbpassword",
    "passwd",
    "ADMIN_PW",
    "smtp_pass",
    "SMTP_PASS_B64",
    "PSK",
    "pwd",
    "apiKey",
    "api-key",
    "ENCRYPTION_KEY_BASE64",
    "client_secret",
    "SECRET_KEY_BASE",
    "accessToken",
    "auth_token",
    "spring.datasource.password",
    "passphrase",
    "credentials",
    "AUTH_SALT",
    "key",
];

/// `NAME` is one of the names. `RAW` is a secret as it is, and `"S"` or `'S'` one that is escaped for those quotes.
/// `WORD` is a secret without spaces.
const FORMATS: &[&str] = &[
    // INI, properties, TOML, HCL
    "NAME = RAW",
    "NAME=RAW",
    "NAME\t=\t\"S\" ; note",
    "NAME: RAW",
    "; NAME = RAW",
    "NAME = WORD \\\nWORD",
    "NAME = WORD\n    WORD",
    "NAME = \"\"\"\nWORD\nWORD\"\"\"",
    "NAME = [\n\"S\",\n\"S\"\n]",
    "NAME = <<-EOT\nWORD\nWORD\nEOT",
    "db = { user = \"a\", NAME = \"S\" }",
    "[secrets]\napp = RAW\n[next]",
    // YAML
    "NAME: \"S\"",
    "db:\n  NAME: |\n    RAW\n\n    RAW\n  a: b",
    "- NAME: >-\n    RAW\n    RAW",
    "NAME:\n  RAW",
    "NAME:\n- RAW\n- RAW",
    "NAME: # note\n  - RAW",
    "NAME: &anchor !!str RAW",
    "db: {user: a, NAME: 'S'}",
    "- name: NAME\n  value: RAW",
    "- value: \"S\"\n  name: NAME",
    "- name: \"NAME\"\n  value: |\n    RAW",
    // JSON, whole or broken
    "{\"NAME\":\"S\"}",
    "{\n  // note\n  \"NAME\": \"S\",\n}",
    "{\n\"NAME\":\n\"S\"\n}",
    "{\"name\": \"NAME\", \"value\": \"S\"}",
    "{\n\"name\": \"NAME\",\n\"value\": \"S\"\n}",
    "{\n\"value\": \"S\",\n\"name\": \"NAME\"\n}",
    "x=\"{\\\"NAME\\\":\\\"WORD\\\"}\"",
    // XML
    "<NAME>WORD</NAME>",
    "<a:NAME type=\"text\">WORD</a:NAME>",
    "<NAME>\nWORD\nWORD\n</NAME>",
    "<NAME><![CDATA[\nWORD\n]]></NAME>",
    "<db user=\"a\" NAME=\"S\"/>",
    "<property name=\"NAME\" value=\"S\"/>",
    "<property value=\"S\" name=\"NAME\"/>",
    "<add key=\"NAME\"\n     value=\"S\"/>",
    "<entry key=\"NAME\">WORD</entry>",
    "<entry key=\"NAME\">\nWORD\n</entry>",
    "<property>\n<name>NAME</name>\n<value>WORD</value>\n</property>",
    "<key>NAME</key>\n<string>WORD</string>",
    // PHP and other languages
    "'NAME' => 'S',",
    "define( 'NAME', 'S' );",
    "define(\n'NAME',\n'S'\n);",
    "$config['NAME'] = \"S\";",
    "$NAME = 'S' .\n'S';",
    "'NAME' =>\n'S',",
    "'NAME' => array(\n'S',\n),",
    "NAME := \"S\"",
    "db.set_NAME(\"S\")",
    "const NAME: &str = \"S\";",
    // SQL
    "CREATE ROLE app LOGIN PASSWORD 'S';",
    "alter user app with encrypted password\n'S';",
    "CREATE USER a IDENTIFIED BY 'S';",
    "CREATE USER a IDENTIFIED WITH plugin BY 'S';",
    "SET PASSWORD FOR a = 'S';",
    "UPDATE users SET NAME = 'S';",
    "INSERT INTO users (name, NAME) VALUES ('a', 'S');",
    "INSERT INTO users (NAME, name)\nVALUES ('S', 'a'),\n('S', 'b');",
    // Shell
    "export NAME='S'",
    "NAME=\"WORD\nWORD\" run",
    "run --NAME \"S\" --verbose",
    "run --NAME=WORD",
    "run --NAME \\\n  WORD",
    "java -DNAME=WORD",
    "ENV NAME WORD",
    "curl -sSu 'a:WORD' https://example.com",
    "curl --user a:WORD",
    "mysql -u a -pWORD db",
    "sshpass -p 'S' ssh a",
    "redis-cli -a WORD",
    "echo WORD | docker login --password-stdin",
    "curl -H \"X-Api-Key: WORD\"",
    "mysql -u a \\\n  -pWORD",
    // URLs and connection strings
    "postgres://app:RAW@db:5432/app",
    "redis://:WORD@cache",
    "jdbc:mysql://db/app?user=a&NAME=WORD",
    "app:RAW@tcp(db:3306)/app",
    "Server=db;NAME=RAW;User=a",
    "host=db NAME='S'",
    "https://example.com/cb#NAME=WORD",
    "jdbc:oracle:thin:app/WORD@db:1521/x",
    "https://example.com/?next=a%3FNAME%3DWORD",
    "https://hooks.slack.com/services/T0/B0/WORD",
    "app:WORD@db.example.com",
    // Others
    "requirepass RAW",
    "NAME WORD",
    "machine a login b password WORD",
    "Authorization: Bearer WORD",
    "Cookie: a=WORD; b=WORD",
    "db:5432:app:app:RAW",
    "\"app\" \"S\"",
    "user app on >WORD ~*",
    "the password is RAW",
    "# NAME: |\n#   RAW\n#   RAW",
    "args:\n- --NAME\n- WORD",
    "NAME[0]=RAW",
    "{NAME, \"S\"}.",
    "\"NAME\"\n: \"S\"",
    "NAME: false WORD",
    "new PDO('mysql:host=db', 'app', 'S');",
    "smbclient -U app%WORD",
    "AUTH app WORD",
    "https://example.com/api?code=WORD",
    "user,NAME,role\na,WORD,b\nc,WORD,d",
    "-----BEGIN OPENSSH PRIVATE KEY-----\nWORD\nWORD\n-----END OPENSSH PRIVATE KEY-----",
];

const HARMLESS: &[&str] =
    &["", "port = 5432", "# It's a note", "host: db", "<a>b</a>", "MIN_PASSWORD_LENGTH = 8", "a = \"b\""];

fn secret(joints: &'static [&'static str]) -> impl Strategy<Value = String> {
    ("[a-zA-Z0-9]{0,3}", prop::collection::vec((select(joints), "[a-z0-9]{0,3}"), 0..4)).prop_map(|(start, rest)| {
        let rest: String = rest.iter().map(|(joint, word)| format!("{joint}{TRACE}{word}")).collect();
        format!("{start}{TRACE}{rest}")
    })
}

fn planted() -> impl Strategy<Value = String> {
    const ANY: &[&str] =
        &[" ", "\"", "'", "\\", "#", " #", ";", "&", ",", "@", ":", "/", "=", "<", ">", "}", "]", ")", "ü", "***"];
    const IN_A_WORD: &[&str] = &["", "-", "_", "/", "+", "!", "%40", ".", "ü"];
    (select(FORMATS), select(NAMES), secret(ANY), secret(IN_A_WORD)).prop_map(|(format, name, raw, word)| {
        let in_single_quotes = format!("'{}'", raw.replace('\\', "\\\\").replace('\'', "''"));
        // The word of which PASSWORD is made is not a placeholder.
        let text = format.replace("PASSWORD", "\0").replace("WORD", &word).replace('\0', "PASSWORD");
        let text =
            text.replace("RAW", &raw).replace("\"S\"", &json!(raw).to_string()).replace("'S'", &in_single_quotes);
        text.replace("NAME", name)
    })
}

/// A few secrets among harmless lines, with any indentation and line ending.
fn document() -> impl Strategy<Value = String> {
    let parts = prop::collection::vec((select(HARMLESS), planted()), 1..4);
    (parts, select(&["", "  ", "\t"][..]), select(&["\n", "\r\n"][..])).prop_map(|(parts, indent, ending)| {
        let lines = parts.iter().flat_map(|(harmless, planted)| harmless.lines().chain(planted.lines()));
        lines.map(|line| format!("{indent}{line}{ending}")).collect()
    })
}

proptest! {
    #![proptest_config(seeded(std::env::var("FUZZ_CASES").map_or(2000, |cases| cases.parse().unwrap())))]

    #[test]
    fn no_part_of_a_planted_secret_is_left_in_a_value(text in document(), in_json in any::<bool>()) {
        let shown = masked(if in_json { json!({"file": text}).to_string() } else { text }).to_string();
        prop_assert!(!shown.contains(TRACE), "{}", shown);
    }

    #[test]
    fn a_secret_anywhere_in_any_text_is_hidden(before in "(\\PC|[ -~\n]){0,30}", after in "(\\PC|[ -~\n]){0,30}") {
        let text = format!("{before} password={TRACE}-planted{after}");
        prop_assert!(!masked(text.as_str()).to_string().contains("-planted"));
        prop_assert!(!mask_text(&text).contains("-planted"));
    }
}

#[test]
fn no_planted_secret_is_in_any_output_saved_plan_or_annotation() {
    let mut runner = TestRunner::new(seeded(1));
    let mut files = || -> Value {
        let file = |number| (format!("file{number}"), document().new_tree(&mut runner).unwrap().current());
        (0..100).map(file).collect()
    };
    let world = world();
    let w = widget(&world, json!({"settings": files()}), json!({"spec.settings": files()}));
    let _controller = world.controller();
    let proxy = world.proxy(ZONE_A);

    let mut printed = all_output(&world) + &world.run(&["--diff", "--save", "plan.json"]).assert_code(1).text();
    printed += &std::fs::read_to_string(world.home().join("plan.json")).unwrap();
    let applied = apply(&world, &["--events", "-v"]).assert_code(0);
    printed += &applied.text();
    printed += &world.run(&["history", &run_id(&applied)]).text();
    printed += &world.run(&["rollback", "--diff"]).assert_code(1).text();
    let steps = proxy.writes().into_iter().flat_map(|write| write.json().as_array().cloned().unwrap_or_default());
    let annotations: Vec<_> = steps.filter(|step| step["path"].as_str().unwrap().contains("/annotations")).collect();
    assert_says(&json!(annotations).to_string(), &["rollout"]);
    printed += &json!(annotations).to_string();

    assert!(w.at("/spec/settings").to_string().contains(TRACE) && printed.contains("port = 5432"));
    assert_eq!(printed.lines().find(|line| line.contains(TRACE)), None);
}
