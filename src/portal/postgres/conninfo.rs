//! Splits libpq's two kinds of connection string into keywords and values. No error quotes a password.

use percent_encoding::percent_decode_str;

use crate::model::Diagnostic;

pub type Pairs = Vec<(String, String)>;

pub fn invalid(why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("the database URL is not valid: {why}"))
        .hint("write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with / ? @ % & in the password percent-encoded")
}

/// Whether the text is meant for PostgreSQL, be it valid or not.
pub fn is_conninfo(text: &str) -> bool {
    let first_word = text.split([':', '=']).next().unwrap_or_default();
    text[first_word.len()..].starts_with('=') || first_word.starts_with("postg") || text.starts_with("jdbc:postg")
}

/// In the order in which they apply: a later one wins.
pub fn parse(text: &str) -> Result<Pairs, Diagnostic> {
    if let Some(rest) = text.strip_prefix("postgresql://").or_else(|| text.strip_prefix("postgres://")) {
        return parse_url(rest);
    }
    match text.find([':', '=']) {
        Some(end) if text[end..].starts_with('=') => parse_keywords(text),
        _ => Err(invalid("it starts with neither postgres:// nor postgresql://")),
    }
}

fn parse_url(text: &str) -> Result<Pairs, Diagnostic> {
    let (login, rest) = match text.find(['@', '/']) {
        Some(end) if text[end..].starts_with('@') => (&text[..end], &text[end + 1..]),
        _ => ("", text),
    };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = location.split_once('/').unwrap_or((location, ""));
    let parameters = query.split_terminator('&').map(|pair| pair.split_once('=').ok_or(pair));
    let may_hold_at = |key: &str| matches!(key, "user" | "password" | "host" | "application_name" | "options");
    let has_stray_at = |parameter: Result<(&str, &str), &str>| match parameter {
        Ok((key, value)) => key.contains('@') || (value.contains('@') && !may_hold_at(key) && !value.starts_with('/')),
        Err(text) => text.contains('@'),
    };
    // Part of the password would be taken for something else, and shown.
    if user.contains('?') || location.contains('@') || parameters.clone().any(has_stray_at) {
        return Err(invalid("its password or name holds a character that must be encoded"));
    }

    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_port).collect::<Result<_, _>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts = [("password", password), ("user", user), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let mut pairs = Pairs::new();
    for (key, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        pairs.push((key.into(), decode(value)?));
    }
    for parameter in parameters {
        let (key, value) = parameter.map_err(|_| invalid("one of its parameters has no ="))?;
        if value.contains('=') {
            return Err(invalid("one of its parameters has a second =, which must be written %3D"));
        }
        pairs.push(match (decode(key)?, decode(value)?) {
            (key, value) if key == "ssl" && value == "true" => ("sslmode".into(), "require".into()),
            pair => pair,
        });
    }
    Ok(pairs)
}

fn split_port(server: &str) -> Result<(&str, &str), Diagnostic> {
    let Some(bracketed) = server.strip_prefix('[') else { return Ok(server.split_once(':').unwrap_or((server, ""))) };
    match bracketed.split_once(']') {
        Some((host, "")) if !host.is_empty() => Ok((host, "")),
        Some((host, port)) if !host.is_empty() && port.starts_with(':') => Ok((host, &port[1..])),
        _ => Err(invalid("an IPv6 address is written as [::1]:5432")),
    }
}

fn decode(text: &str) -> Result<String, Diagnostic> {
    let is_escape = |after: &str| after.get(..2).is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if text.split('%').skip(1).all(is_escape) && !decoded.contains('\0') => Ok(decoded.into()),
        _ => Err(invalid("it holds a % that does not encode a character; write %25 for % itself")),
    }
}

fn parse_keywords(text: &str) -> Result<Pairs, Diagnostic> {
    let invalid = |why| invalid(why).hint("write host=HOST dbname=DATABASE user=USER password='PASS WORD'");
    let mut pairs = Pairs::new();
    let mut rest = text.trim_ascii_start();
    while !rest.is_empty() {
        let (key, after) = rest.split_once('=').ok_or_else(|| invalid("one of its words has no ="))?;
        let key = key.trim_ascii_end();
        if key.contains(char::is_whitespace) {
            return Err(invalid("one of its words has no ="));
        }
        let after = after.trim_ascii_start();
        let quoted = after.strip_prefix('\'');
        let mut characters = quoted.unwrap_or(after).chars();
        let mut value = String::new();
        loop {
            match (characters.next(), quoted.is_some()) {
                (Some('\\'), _) => value.extend(characters.next()),
                (Some('\''), true) | (None, false) => break,
                (Some(blank), false) if blank.is_ascii_whitespace() => break,
                (Some(character), _) => value.push(character),
                (None, true) => return Err(invalid("a quote is not closed")),
            }
        }
        pairs.push((key.into(), value));
        rest = characters.as_str().trim_ascii_start();
    }
    Ok(pairs)
}
