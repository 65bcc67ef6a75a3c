//! The two queries, built in or as an operator wrote them.

use regex::Regex;

use super::database::{Address, DatabaseError};
use crate::{
    config::Queries,
    model::{Column, Diagnostic, InstanceId, text},
};

const CONTROL_PLANES: &str = "SELECT name, api_credentials AS credentials FROM core_controlplane";

#[derive(Clone, Copy, PartialEq)]
pub enum QueryKind {
    ControlPlanes,
    Instances,
}

pub struct Query {
    pub kind: QueryKind,
    sql: String,
    is_built_in: bool,
    /// The columns as the database spells them. Empty until it has said.
    spelt: Vec<String>,
    /// The same, with those that reconcile knows in lower case.
    columns: Vec<String>,
}

impl Query {
    pub fn control_planes(queries: &Queries) -> Self {
        Self::new(QueryKind::ControlPlanes, queries.control_planes.as_deref(), CONTROL_PLANES.into())
    }

    pub fn instances(queries: &Queries, address: &Address) -> Self {
        let (api, json_object) = match address {
            Address::Postgres(_) => ("def.api_definition", "json_build_object"),
            // SQLite stores anything, and one bad value must not fail the whole query.
            Address::Sqlite(_) => ("iif(json_valid(def.api_definition), def.api_definition, NULL)", "json_object"),
        };
        let built_in = include_str!("instances.sql").replace("{api}", api).replace("{json_object}", json_object);
        Self::new(QueryKind::Instances, queries.instances.as_deref(), built_in)
    }

    fn new(kind: QueryKind, configured: Option<&str>, built_in: String) -> Self {
        let sql = configured.map_or(built_in, without_final_semicolon);
        Self { kind, sql, is_built_in: configured.is_none(), spelt: Vec::new(), columns: Vec::new() }
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    pub fn sql(&self) -> &str {
        &self.sql
    }

    pub fn is_described(&self) -> bool {
        !self.spelt.is_empty()
    }

    /// Takes note of the columns that it returns. Fails unless they will do.
    pub fn set_columns(&mut self, spelt: Vec<String>) -> Result<(), DatabaseError> {
        let (required, optional): (&[_], &[_]) = match self.kind {
            QueryKind::ControlPlanes => (&["name"], &["credentials"]),
            QueryKind::Instances => (&InstanceId::COLUMNS, &Column::ALL.map(Column::name)),
        };
        self.spelt = spelt;
        if self.spelt.is_empty() {
            return Err(self.fault("is not a SELECT; the portal is only ever read"));
        }
        let known = || required.iter().chain(optional).copied();
        let normal = |name: &String| known().find(|known| known.eq_ignore_ascii_case(name)).unwrap_or(name).to_owned();
        self.columns = self.spelt.iter().map(normal).collect();
        let returned = || self.columns.iter().map(String::as_str);
        if let Some(twice) = returned().find(|name| returned().filter(|other| other == name).count() > 1) {
            return Err(self.fault(&format!("returns the column {twice} twice; rename one with AS")));
        }
        if let Some(missing) = required.iter().find(|name| !returned().any(|column| column == **name)) {
            let returned = text::list(returned());
            return Err(
                self.fault(&format!("returns no column {missing}, only {returned}; name one with AS {missing}"))
            );
        }
        Ok(())
    }

    /// As a subquery, which leaves no room for a write. With `has_names`, it takes a JSON list of names.
    pub fn for_sqlite(&self, has_names: bool) -> String {
        let columns: Vec<_> = self.spelt.iter().map(|column| as_text(column)).collect();
        let mut sql = format!("SELECT {} FROM (\n{}\n) AS portal", columns.join(", "), self.sql);
        if has_names {
            sql += &format!(
                " WHERE trim({}, char(32, 9, 13, 10)) IN (SELECT value FROM json_each($1))",
                self.name_column()
            );
        }
        sql
    }

    /// As a subquery, with one more column in front. If it has no rows, one row of NULLs comes in their
    /// place, so that the columns are known all the same.
    pub fn for_postgres(&self, names: Option<&[String]>) -> String {
        let mut rows = format!("SELECT true, portal.* FROM (\n{}\n) AS portal", self.sql);
        if let Some(names) = names.filter(|_| self.kind == QueryKind::Instances) {
            // With constants, PostgreSQL picks the rows before it joins them.
            let list = names.iter().map(|name| text_literal(name)).collect::<Vec<_>>().join(", ");
            rows += &format!(r" WHERE trim({}, E' \t\r\n') = ANY (CAST(ARRAY[{list}] AS text[]))", self.name_column());
        }
        format!("SELECT found.* FROM (SELECT) AS always LEFT JOIN ({rows}) AS found ON true")
    }

    fn name_column(&self) -> String {
        let spelt = self.spelt.iter().find(|column| column.eq_ignore_ascii_case("name"));
        as_text(spelt.map_or("name", String::as_str))
    }

    pub fn blame(&self, failure: DatabaseError) -> DatabaseError {
        match failure {
            DatabaseError::Refusal(why) if self.sql.contains('\u{a0}') => {
                self.fault(&format!("has a no-break space, as text from a web page often does, and fails: {why}"))
            }
            DatabaseError::Refusal(why) => self.fault(&format!("fails: {why}")),
            other => other,
        }
    }

    fn fault(&self, what: &str) -> DatabaseError {
        let name = match self.kind {
            QueryKind::ControlPlanes => "control_planes",
            QueryKind::Instances => "instances",
        };
        let sql: String = self.sql.trim().lines().map(|line| format!("\n    {line}")).collect();
        let (which, advice) = match self.is_built_in {
            true => ("built-in ", "if your portal's tables differ, adapt the query and put it in the config file"),
            false => ("", "it must be one SELECT that the database user may run; correct it in the config file"),
        };
        DatabaseError::Explained(
            Diagnostic::new(format!("the {which}query queries.{name} {what}"))
                .hint(format!("{advice}:\nqueries:\n  {name}: |{sql}")),
        )
    }
}

fn as_text(column: &str) -> String {
    format!("CAST(portal.\"{}\" AS text)", column.replace('"', "\"\""))
}

/// Any text as a PostgreSQL constant, for a batch, which has no parameters. All but ASCII letters and
/// digits are spelt by their numbers, so nothing needs quoting.
pub fn text_literal(text: &str) -> String {
    let spell = |c: char| if c.is_ascii_alphanumeric() { c.to_string() } else { format!(r"\U{:08x}", u32::from(c)) };
    format!("E'{}'", text.chars().map(spell).collect::<String>())
}

fn without_final_semicolon(sql: &str) -> String {
    let sql = sql.trim_end_matches(|c: char| c == ';' || c.is_ascii_whitespace());
    if !sql.contains(';') {
        return sql.to_owned();
    }
    // Comments may follow it.
    let ending = Regex::new(r"(?s-u:;(?:[\s;])*)(?:--[^\n]*\s*|/\*(?s:.)*?\*/\s*)*\z").expect("the pattern is valid");
    ending.replace(sql, "").into_owned()
}
