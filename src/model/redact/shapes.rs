//! Finds secrets that no name announces, by their own shape or by their place in a URL or a command.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

/// In each pattern, the group that took part in the match is the secret. A match without one is harmless.
///
/// An alternative that may read to the end of the line must not share a pattern with one that matches short
/// pieces, or each of those matches would read the line again.
struct Shape {
    /// A text with none of these cannot match, which spares most runs the cost of compiling the pattern.
    needs: &'static [&'static str],
    pattern: LazyLock<Regex>,
}

macro_rules! shape {
    ($needs:expr, $($part:literal),+) => {
        Shape {
            needs: &$needs,
            pattern: LazyLock::new(|| Regex::new(concat!("(?m-u)", $($part),+)).expect("the pattern is valid")),
        }
    };
}

/// Options that take a password, though their names do not say so.
static IN_COMMANDS: Shape = shape!(
    [" -"],
    r"\s(?:-[a-zA-Z]*[uU]|--(?:proxy-)?user)[ =]*[^\s:]*:(.+)",
    r"|\b(?:mysql|mariadb|mongo|sshpass|login|sqlcmd|mosquitto_|rabbitmqadmin)(?:.|\\\r?\n)*?\s-[pP] *(.+)",
    r"|\b(?:redis|valkey)-cli(?:.|\\\r?\n)*?\s-a +(.+)",
    r"|\s-U *\w+%(.+)|\bopenssl .*?\s-[kK] +(.+)",
    r"|\bldap(?:.|\\\r?\n)*?\s-w *(.+)"
);

static ANYWHERE: [Shape; 12] = [
    // A password may hold anything, so it runs to the line's last @, unless it looks like a port.
    shape!(
        ["@"],
        r"://[^\s:/\[]*:((?:[^\d\n]|\d+[^\d/?,;\s\x22']).*|\d\S*)@",
        r"|\b(?:https?|rediss?|nats)://([^\s:/@]{8,})@"
    ),
    // The same without a scheme, as Go's MySQL driver and Oracle's take it.
    shape!(["@"], r"\w:([^\s/].*)@(?:tcp[46]?|unix)\(|(?:jdbc:oracle:\w+:|sqlplus +)\w+/(.+)@"),
    shape!(["@"], r"\w://\S*|mailto:\S*|\w:[\w.-]+@sha\d+:|\w:([^\s/:\x22']\S*)@[\w\[(/]"),
    // Whoever has the address of a chat's webhook can post to it.
    shape!(
        ["hook", "telegram", "hc-ping"],
        r"://(?:hooks\.[^\s/]+/(?:services/)?|\S*?/(?:web)?hook(?:s|b2)?/|api\.telegram\.org/bot|hc-ping\.com/)(\S+)"
    ),
    shape!(["BEGIN "], r"(?s)BEGIN [A-Za-z0-9 ]*(?:PRIVATE|SECRET|Static key)[A-Za-z0-9 ]*-+(.+?)(?:-+ ?END |\z)"),
    // Tokens with a known prefix.
    shape!(
        ["eyJ", "_", "-", "AKIA", "ASIA", "AIza", "hv", "SG."],
        r"\b((?:eyJ[\w-]{6,}\.|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt|sa)[-_]|xox[a-z]-|xapp-|[sr]k_(?:live|test)_",
        r"|whsec_|sk-(?:ant|proj)-|dckr_pat_|do[opr]_v1_|shpat_|hv[sbr]\.|AGE-SECRET-KEY-)[\w.+/=-]{4,}",
        r"|(?:A[KS]IA[A-Z0-9]{12}|(?:AIza|SG\.)[\w-]{16}|(?:sk-|npm_|hf_|pypi-)[A-Za-z0-9]{20})[\w.+/=-]*)"
    ),
    // HTTP's basic authentication, and a code or a session in a URL.
    shape!(
        ["Basic ", "code=", "sid=", "session"],
        r"\bBasic ([\w+/]*[a-z0-9][A-Z]\S*)|[?&;](?:code|sid|session)=(\S+)"
    ),
    // The third argument of the usual calls that open a database.
    shape!(
        ["PDO(", "mysql", "getConnection("],
        r"\b(?:PDO|mysqli|mysqli?_p?connect|getConnection)\([^,\n]*,[^,\n]*, *(.+)"
    ),
    // Hashes of passwords.
    shape!(
        ["$", "md5", "SHA}"],
        r"((?:\$(?:2[abxy]|apr1|[156y]|argon2\w+|scrypt|pbkdf2[\w-]*)\$|SCRAM-SHA-\d+\$|pbkdf2_\w+\$|\{S?SHA\})\S{8,}",
        r"|\bmd5[0-9a-f]{32})"
    ),
    // A line of .pgpass.
    shape!([":"], r"^\s*[^\s:]+:(?:\d{4,5}|\*):[^\s:]+:[^\s:]+:(.+)"),
    // A line of PgBouncer's user list, and a user in a Redis ACL.
    shape!(["\" ", ">"], r"^[ \t]*\x22[^\x22\n]+\x22 +(\x22.+)|(?i:^\s*user|\bsetuser) \S+ (?:.*? )??>(.+)"),
    shape!(["|"], r"\b(?:echo|printf) +(.+)\|.*(?:passw|login|sudo -S|kinit)"),
];

/// A long word, which is a secret if it looks random. Certificates and public keys only look like one.
static LONG_WORDS: Shape = shape!(
    [""],
    r"-----BEGIN (?:CERTIFICATE|[A-Z ]*PUBLIC KEY)-----[\w\s+/=\\]*|(?:ssh|ecdsa)-[\w.@-]+ AAAA\S+",
    r"|(?:://[^\s/]+/)?([^\s\x22'=:,<>]{20,}=*)"
);

impl Shape {
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        if !self.needs.iter().any(|needed| text.contains(needed)) {
            return Vec::new();
        }
        let groups =
            self.pattern.captures_iter(text.as_bytes()).filter_map(|found| found.iter().skip(1).flatten().next());
        groups.map(|group| text.floor_char_boundary(group.start())..text.ceil_char_boundary(group.end())).collect()
    }
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<_> = ANYWHERE.iter().chain([&IN_COMMANDS]).flat_map(|shape| shape.find(text)).collect();
    if has_random_part(text) {
        found.extend(LONG_WORDS.find(text).into_iter().filter(|word| has_random_part(&text[word.clone()])));
    }
    found
}

/// Where the first password starts in a command line.
pub fn start_in_command(command: &str) -> Option<usize> {
    IN_COMMANDS.find(command).first().map(|secret| secret.start)
}

/// Random text changes between capitals, small letters and digits about every second character. Names and
/// camelCase do so far less often, and digests and UUIDs have letters of one case.
fn has_random_part(text: &str) -> bool {
    let parts = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'+');
    parts.filter(|part| part.len() >= 16).any(|part| {
        let count = |class: fn(&u8) -> bool| part.iter().filter(|byte| class(byte)).count();
        let changes = part.windows(2).filter(|pair| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        });
        let has_both_cases = count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) * 6 >= part.len();
        has_both_cases && changes.count() * 4 > part.len()
    })
}
