//! The two queries, built in or as an operator wrote them.

use regex::Regex;

use super::database::{Cell, Database, Failure};
use crate::{
    config::Queries,
    model::{Column, Diagnostic, InstanceId, text},
};

const CONTROL_PLANES: &str = "SELECT name, api_credentials AS credentials FROM core_controlplane";

pub struct Query {
    /// Its key under `queries:`.
    name: &'static str,
    sql: String,
    is_built_in: bool,
    /// As the database spells them.
    spelt: Vec<String>,
    /// The same, with those that reconcile knows in lower case.
    columns: Vec<String>,
}

impl Query {
    pub async fn control_planes(database: &mut Database, queries: &Queries) -> Result<Self, Failure> {
        let query = Self::new("control_planes", queries.control_planes.as_deref(), CONTROL_PLANES.into());
        query.describe(database, &["name"], &["credentials"]).await
    }

    pub async fn instances(database: &mut Database, queries: &Queries) -> Result<Self, Failure> {
        let (api, json_object) = match database.is_postgres() {
            true => ("def.api_definition", "json_build_object"),
            // SQLite stores anything, and one bad value must not fail the whole query.
            false => ("iif(json_valid(def.api_definition), def.api_definition, NULL)", "json_object"),
        };
        let built_in = include_str!("instances.sql").replace("{api}", api).replace("{json_object}", json_object);
        let query = Self::new("instances", queries.instances.as_deref(), built_in);
        query.describe(database, &InstanceId::COLUMNS, &Column::ALL.map(Column::name)).await
    }

    fn new(name: &'static str, configured: Option<&str>, built_in: String) -> Self {
        let sql = configured.map_or(built_in, without_final_semicolon);
        Self { name, sql, is_built_in: configured.is_none(), spelt: Vec::new(), columns: Vec::new() }
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    async fn describe(
        mut self,
        database: &mut Database,
        required: &[&str],
        optional: &[&str],
    ) -> Result<Self, Failure> {
        self.spelt = database.columns(&self.sql).await.map_err(|failure| self.blame(failure))?;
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
        Ok(self)
    }

    /// Runs it as a subquery, which leaves no room for a write and turns any type into text.
    pub async fn fetch(
        &self,
        database: &mut Database,
        names: Option<&[String]>,
        each: impl FnMut(&[Cell]),
    ) -> Result<(), Failure> {
        let as_text = |column: &String| format!("CAST(portal.\"{}\" AS text)", column.replace('"', "\"\""));
        let columns: Vec<_> = self.spelt.iter().map(as_text).collect();
        let mut sql = format!("SELECT {} FROM (\n{}\n) AS portal", columns.join(", "), self.sql);
        if names.is_some() {
            let (list, blanks) = match database.is_postgres() {
                true => ("json_array_elements_text(CAST($1 AS json))", r"E' \t\r\n'"),
                false => ("json_each($1)", "char(32, 9, 13, 10)"),
            };
            let place = self.columns.iter().position(|column| column == "name").expect("name is required");
            sql += &format!(" WHERE trim({}, {blanks}) IN (SELECT value FROM {list})", columns[place]);
        }
        let names = names.map(|names| serde_json::Value::from(names).to_string());
        database.fetch(&sql, names.as_deref(), each).await.map_err(|failure| self.blame(failure))
    }

    fn blame(&self, failure: Failure) -> Failure {
        match failure {
            Failure::Refusal(why) if self.sql.contains('\u{a0}') => {
                self.fault(&format!("has a no-break space, as text from a web page often does, and fails: {why}"))
            }
            Failure::Refusal(why) => self.fault(&format!("fails: {why}")),
            other => other,
        }
    }

    fn fault(&self, what: &str) -> Failure {
        let name = self.name;
        let sql: String = self.sql.trim().lines().map(|line| format!("\n    {line}")).collect();
        let (which, advice) = match self.is_built_in {
            true => ("built-in ", "if your portal's tables differ, adapt the query and put it in the config file"),
            false => ("", "it must be one SELECT that the database user may run; correct it in the config file"),
        };
        Failure::Explained(
            Diagnostic::new(format!("the {which}query queries.{name} {what}"))
                .hint(format!("{advice}:\nqueries:\n  {name}: |{sql}")),
        )
    }
}

fn without_final_semicolon(sql: &str) -> String {
    let ending = Regex::new(r"(?s-u:;(?:[\s;])*)(?:--[^\n]*\s*|/\*(?s:.)*?\*/\s*)*\z").expect("the pattern is valid");
    ending.replace(sql, "").into_owned()
}
