//! Which keys and which parts of a text are taken for secrets.

use reconcile::model::{
    FieldPath,
    redact::{self, Secrets, is_sensitive_key, mask_text},
};
use serde_json::{Value, json};

pub fn masked(value: impl Into<Value>) -> Value {
    redact::mask(&FieldPath::of(&["spec", "config"]), &value.into(), false)
}

#[test]
fn a_key_is_judged_by_its_words() {
    let secret = "password PGPASSWORD dbPassWord db.passwd adminpw ADMIN_PW PSK SMTP_PASS_B64 ENCRYPTION_KEY_BASE64 \
        APIKey apiKeys API_KEY_STRIPE SECRET_KEY_BASE secret_id password_hash password2 password_for_file storepass \
        password_encryption_key ssl_passphrase_command basicAuth AUTH_HEADER SENTRY_DSN NONCE_SALT TOTP_SEED key \
        SLACK_WEBHOOK_URL example.com/token x-api-key tls.key GITHUB_PAT";
    for key in secret.split(' ') {
        assert!(is_sensitive_key(key), "{key}");
    }
    let harmless = "password_encryption MIN_PASSWORD_LENGTH PASSWORD_HASH_ALGO passwordFile passwordfile bypass compass \
        secretName secretKeyRef existingSecret imagePullSecrets topologyKey publicKey ssh_authorized_keys KEYWORDS \
        key_buffer_size ACCESS_KEY_ID token_ttl max_tokens tokenizer auth_method AUTH_LDAP_SERVER AUTHOR OAuth2 valkey \
        keycloak COOKIE_SECURE passive external-secrets.io/owner";
    for key in harmless.split(' ') {
        assert!(!is_sensitive_key(key), "{key}");
    }
}

#[test]
fn under_a_sensitive_key_only_switches_and_settings_are_shown() {
    let auth = |user: &str, list: &str| json!({"auth": {"enabled": "true", "method": "ldap", "secretName": "login", "user": user, "type": [list]}});
    assert_eq!(masked(auth("app", "x")), auth("***", "***"));
    assert_eq!(redact::mask(&FieldPath::of(&["spec", "mode"]), &json!("on"), true), "***");
    assert_eq!(masked(json!(["curl", "-u", "a:b"])), json!(["curl", "-u", "***"]));
    assert_eq!(masked(json!(["mysql", "-h", "db", "-px"])), json!(["mysql", "-h", "db", "***"]));
    assert_eq!(masked(r#"{"password": "x", "password": ""}"#), r#"{"password":""}"#);
}

#[test]
fn a_secret_is_hidden_to_the_end_of_its_line_or_block_and_no_further() {
    let cases = [
        ("a=1\npassword = two words # note\nb=2", "a=1\npassword = ***\nb=2"),
        ("password: no way in", "password: ***"),
        ("- password: >\n    one\n\n    two\n  user: app", "- password: ***\n  user: app"),
        ("tokens:\n- one\n- two\nuser: app", "tokens:\n***\nuser: app"),
        ("; as in <token>, or key 'a\nHOST = db", "; as in <token>***\nHOST = db"),
        ("PASSWD =\nHOST = db", "PASSWD =\nHOST = db"),
        ("KEY='one\ntwo'\nA=b", "KEY=***\nA=b"),
        ("secret = <<EOT\none\nEOT\na = b", "secret = ***\na = b"),
        ("[credentials]\napp = one\n[db]\na = b", "[credentials]\n***\n[db]\na = b"),
        (
            "- name: DB_PASSWORD\n  value: one\n- name: MODE\n  value: b",
            "- name: DB_PASSWORD\n  value: ***\n- name: MODE\n  value: b",
        ),
        ("password=sesame7\nnote=it is sesame7", "password=***\nnote=it is ***"),
        ("postgres://app:a@b/c d@db/app", "postgres://app:***@db/app"),
        ("licence aB3xK9mQ2vL7pR4tZ8wN5cY1", "licence ***"),
    ];
    for (text, expected) in cases {
        assert_eq!(masked(text), expected, "{text}");
    }
}

#[test]
fn text_that_only_resembles_a_secret_is_shown() {
    for text in [
        "ghcr.io/external-secrets/external-secrets:v0.9.1",
        "postgres:16.4@sha256:4aea012537edfad80f98d870a36e6b90b4c09b27be7f4b4759d72db863baeebb",
        "https://secrets.example.com:8200/v1/auth ask ops@example.com",
        "ssh://git@example.com:2222/org/repo.git",
        "mailto:ops@example.com",
        "0b9f5a2e-6c1d-4e7a-9f3b-2d8c7e1a4b6f",
        "-XX:+UseG1GC -XX:MaxGCPauseMillis=200 -XX:InitiatingHeapOccupancyPercent=35",
        "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIB3xK9mQ2vL7pR4tZ8wN5cY1 me",
        "-----BEGIN CERTIFICATE-----\naB3xK9mQ2vL7pR4tZ8wN5cY1\n-----END CERTIFICATE-----",
        "Key account of Müller & Co",
        "password = ''\nrequire_token = off  # for now\nuseAuth=true&a=b",
        "host all all 10.0.0.0/8 password\nhost all all ::1/128 trust",
    ] {
        assert_eq!(masked(text), text);
    }
}

#[test]
fn a_message_stays_readable() {
    for message in [
        r#"password authentication failed for user "app""#,
        r#"secrets "login" is forbidden: User "a" cannot get resource "secrets" in API group """#,
        r#"couldn't find key db_password in Secret ns/login-2"#,
        "the token has expired; invalid bearer token",
        "spec.password: Required value",
        "spec.env[name=DB_PASSWORD].value: there is no list spec.env",
        "getting credentials: exec: executable login not found",
        "a value is required for '--secret-key <KEY>' but none was supplied",
        "unexpected argument '--password' found\n\n  tip: to pass '--password' as a value, use '-- --password'",
        "waiting for the password rotation, ticket 123",
    ] {
        assert_eq!(mask_text(message), message);
    }
    for (message, expected) in [
        (r#"spec.password: Invalid value: "a \" b": too short"#, "spec.password: Invalid value: ***: too short"),
        (
            "invalid value 'token=a b' for '--waves <LIST>': no number",
            "invalid value 'token=***' for '--waves <LIST>': no number",
        ),
        ("login failed with password: two words", "login failed with password: ***"),
        ("the password is s3same, it says", "the password is ***"),
        ("ran ALTER ROLE a PASSWORD 'two words'", "ran ALTER ROLE a PASSWORD ***"),
        (r#"refused {"password":"x"}: unknown field"#, "refused {…}: unknown field"),
    ] {
        assert_eq!(Secrets::default().redact(message), expected);
    }
}

#[test]
fn a_secret_from_a_text_is_struck_from_a_message_without_the_rest_of_its_line() {
    let mut secrets = Secrets::default();
    let text = "PASSWORD = 'one fine day' # note\nAuthorization: Token s3same\nhost=db password=opensesame port=1";
    secrets.register(&FieldPath::of(&["spec", "config"]), &json!(text), false);
    assert_eq!(secrets.redact("tried one fine day, s3same and opensesame on db"), "tried ***, *** and *** on db");
}

#[test]
fn a_long_secret_is_struck_whole_and_found_in_other_values() {
    let secret = "ü1".repeat(1000);
    let mut secrets = Secrets::default();
    secrets.register(&FieldPath::of(&["spec", "password"]), &json!(secret), false);
    assert_eq!(secrets.redact(&format!("tried {secret}")), "tried ***");
    assert!(secrets.occur_in(&json!(format!("a copy: {secret}"))));
}

/// Quadratic work on any of these takes minutes, and linear work well under a second.
#[test]
fn the_time_grows_with_the_length_of_a_text_and_no_faster() {
    let size = std::env::var("TEXT_BYTES").map_or(128 << 10, |bytes| bytes.parse().unwrap());
    let pieces = [
        "shared_buffers = 128MB # a plain line\n",
        "password=",
        "password='\n",
        "key: [\n",
        "a://b:",
        "a:",
        "a:b@",
        "mysql ",
        "echo | ",
        "<key>\n",
        "value ",
        "name: token\n",
        "aB3",
        "/key",
        "BEGIN PRIVATE KEY-",
        "token=true,",
        "x://hook",
        " -u",
        "a:b a://x ",
        "://x:a ://x:1 ",
        "ssh-aB3xK9mQ2vL7pR4tZ8wN5cY1,",
    ];
    let numbered = (0..size / 20).map(|number| format!("password=s{number:08}\n")).collect();
    for text in pieces.map(|piece| piece.repeat(size / piece.len()) + "\n@").into_iter().chain([numbered]) {
        let started = std::time::Instant::now();
        let mut secrets = Secrets::default();
        secrets.register(&FieldPath::of(&["spec", "config"]), &json!(text), false);
        secrets.redact(&text);
        println!("{:?}: {:?}", &text[..20], started.elapsed());
        assert!(started.elapsed().as_secs() < 20);
    }
}
