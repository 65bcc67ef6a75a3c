//! The CEL expressions of a profile's `health`.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use cel::{Context, Deadline, Env, ExecutionError, IdedExpr, RuntimeOptions, extensions};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::model::{Diagnostic, Object, config_value, text};

const MAX_CHARACTERS: usize = 4096;
const MAX_NESTING: u16 = 32;
const MAX_ITERATIONS: u64 = 100_000;
/// For loops whose few steps are each costly.
const MAX_TIME: Duration = Duration::from_secs(1);

const VARIABLES: [&str; 3] = ["metadata", "spec", "status"];
/// Names that the parser takes for variables: the prefixes of functions, and types.
const PREFIXES: [&str; 4] = ["optional", "sets", "strings", "base64"];
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

/// The standard library, with the extensions that Flux has.
static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    for extension in [extensions::strings, extensions::sets, extensions::encoders] {
        environment.add_extension(extension).expect("the extensions do not clash");
    }
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    environment.into()
});

/// The keys of Flux's `healthCheckExprs`, in the order in which they are tried.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "the keys inProgress, failed and current")]
pub struct HealthExpressions {
    pub in_progress: Option<Expression>,
    pub failed: Option<Expression>,
    pub current: Expression,
    #[serde(skip)]
    pub is_built_in: bool,
}

#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    source: String,
    tree: IdedExpr,
    variables: Vec<&'static str>,
}

/// An object as expressions see it.
pub struct Variables(Context<'static, 'static>);

impl Expression {
    fn compile(source: &str) -> Result<Self, String> {
        if source.chars().count() > MAX_CHARACTERS {
            return Err(format!("the expression is longer than the limit of {MAX_CHARACTERS} characters"));
        }
        if source.trim().is_empty() {
            return Err("the expression is empty".into());
        }
        let tree = ENVIRONMENT.parser().max_recursion_depth(MAX_NESTING).parse(source).map_err(|errors| {
            if errors.errors.iter().any(|error| error.msg.to_lowercase().contains("recursion")) {
                return format!("the expression is nested more than {MAX_NESTING} levels deep");
            }
            let first = errors.errors.first().map(|error| (error.pos, text::shortened(&error.msg, 120)));
            let ((line, column), why) = first.unwrap_or_default();
            format!("not a CEL expression, at {line}:{column}: {why}")
        })?;

        let references = tree.references();
        let is_known = |name: &&str| [&VARIABLES[..], &PREFIXES, &TYPES].iter().any(|names| names.contains(name));
        if let Some(name) = references.variables().into_iter().filter(|name| !is_known(name)).min() {
            return Err(format!(
                "the expression uses the unknown name {name}; start from metadata, spec or status, and put text in quotes"
            ));
        }
        if let Some(name) = references.functions().into_iter().filter(|name| !is_function(name)).min() {
            return Err(format!("the expression calls {name}, which CEL does not have with these arguments"));
        }
        let variables = VARIABLES.into_iter().filter(|name| references.has_variable(name)).collect();
        Ok(Self(Arc::new(Compiled { source: source.into(), tree, variables })))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The error says why there is no answer. It holds no value of the object, which could be a secret.
    pub fn evaluate(&self, variables: &Variables) -> Result<bool, String> {
        let deadline = Deadline::after(MAX_TIME);
        let mut context = variables.0.new_inner_scope();
        context.set_interrupt(&deadline);
        match context.resolve(&self.0.tree) {
            Ok(cel::Value::Bool(answer)) => Ok(answer),
            Ok(_) => Err("its result is neither true nor false".into()),
            Err(error) => Err(self.explain(&error)),
        }
    }

    fn explain(&self, error: &ExecutionError) -> String {
        match error {
            ExecutionError::NoSuchKey(key) if self.source().contains(key.as_str()) => {
                format!("the field {key} is absent")
            }
            ExecutionError::NoSuchKey(_) => "a key is missing".into(),
            ExecutionError::NoSuchOverload(_) | ExecutionError::UndeclaredReference(_) => error.to_string(),
            ExecutionError::IterationBudgetExceeded { .. } => {
                format!("it takes more than {} steps", text::number(MAX_ITERATIONS as usize))
            }
            ExecutionError::Interrupted => format!("it takes longer than {}", text::duration(MAX_TIME)),
            ExecutionError::IndexOutOfBounds(_) => "a list is too short for its index".into(),
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "it divides by zero".into(),
            ExecutionError::Overflow(..) => "a number is too large".into(),
            ExecutionError::FunctionError { function, .. } => format!("{function} cannot take the value that it got"),
            _ => "a value has the wrong type".into(),
        }
    }
}

fn is_function(name: &str) -> bool {
    let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_declared = |name: &str| ENVIRONMENT.function(name).is_some();
    is_operator || is_declared(name) || PREFIXES.iter().any(|prefix| is_declared(&format!("{prefix}.{name}")))
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        config_value::parsed(from, |source| Self::compile(source).map_err(Diagnostic::new))
    }
}

impl Variables {
    /// The parts of the object that these expressions use. An absent spec or status is empty.
    pub fn of<'a>(live: &Object, expressions: impl Iterator<Item = &'a Expression>) -> Self {
        let used: Vec<_> = expressions.flat_map(|expression| &expression.0.variables).collect();
        let mut context = Context::with_env(ENVIRONMENT.clone());
        for name in VARIABLES.into_iter().filter(|name| used.contains(&name)) {
            let value = match name {
                "metadata" => to_cel(&metadata(live)),
                _ => to_cel(live.at(&[name]).unwrap_or(&json!({}))),
            };
            context.add_variable_from_value(name, value);
        }
        Self(context)
    }
}

fn metadata(live: &Object) -> Value {
    let mut metadata = live.root["metadata"].clone();
    metadata["uid"] = json!(live.uid);
    metadata["resourceVersion"] = json!(live.resource_version);
    metadata["generation"] = json!(live.generation);
    metadata["deletionTimestamp"] = json!(live.deleted_at);
    metadata["finalizers"] = json!(Some(&live.finalizers).filter(|finalizers| !finalizers.is_empty()));
    metadata
}

/// Whole numbers are `int`, as in Kubernetes, and a field that is `null` is absent.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), cel::Value::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            present.map(|(key, value)| (key.as_str(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
