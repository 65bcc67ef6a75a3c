//! Templates from the config file: their limits and their errors.

use std::{
    io,
    sync::{Arc, LazyLock},
    thread,
};

use minijinja::{AutoEscape, Environment, ErrorKind, OutputSpanKind, UndefinedBehavior};
use serde::{Deserialize, Deserializer};

use super::context::{self, Context};
use crate::model::{Diagnostic, config_value, text};

/// Steps that one rendering may take. A step also pays for 64 bytes, so this bounds memory too.
/// The billing example needs about fifty.
pub(super) const FUEL: u64 = 100_000;
/// The compiler recurses once for each operator in a chain, and would run out of stack.
const MAX_OPERATORS: usize = 500;
/// What Kubernetes allows for all annotations of an object together.
pub(super) const MAX_OUTPUT: usize = 256 * 1024;
const MAX_CALL_DEPTH: usize = 100;
/// Only the part that is used takes memory.
const DEEP_STACK: usize = 256 * 1024 * 1024;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(MAX_CALL_DEPTH);
    // Without this, an error would not name what is undefined in a release build.
    environment.set_debug(true);
    context::add_filters(&mut environment);
    environment
});

/// One compiled template. The text of its errors continues "the template ...".
#[derive(Clone)]
pub struct Template {
    source: Arc<str>,
    /// It keeps state across a loop, or calls itself.
    can_nest: bool,
    environment: Arc<Environment<'static>>,
}

impl Template {
    pub fn compile(source: &str) -> Result<Self, Diagnostic> {
        if has_tags(source) && operators(source) > MAX_OPERATORS {
            return Err(Diagnostic::new(format!("has more than the limit of {MAX_OPERATORS} operators and brackets"))
                .hint("shorten it, or compute the value in queries.instances"));
        }
        let mut environment = ENVIRONMENT.clone();
        environment.add_template_owned("", source.to_owned()).map_err(|error| explain(source, &error))?;
        let can_nest = (source.contains("set") && source.contains("namespace"))
            || ["macro", "recursive"].iter().any(|word| source.contains(word));
        Ok(Self { source: source.into(), can_nest, environment: environment.into() })
    }

    /// Also refuses a name that no instance has. Where failing to render means no signal, a typo would go unnoticed.
    pub fn from_config(source: &str) -> Result<Self, Diagnostic> {
        let template = Self::compile(source).map_err(|error| of("the template", error))?;
        let is_global = |name: &str| ENVIRONMENT.globals().any(|(global, _)| global == name);
        let is_known = |name: &String| match name.split('.').collect::<Vec<_>>()[..] {
            ["row", ..] | ["live"] | ["live", "metadata"] | ["live", "spec" | "status", ..] => true,
            ["live", "metadata", key, ..] => ["name", "namespace", "labels", "annotations"].contains(&key),
            _ => is_global(name),
        };
        match template.compiled().undeclared_variables(true).into_iter().filter(|name| !is_known(name)).min() {
            Some(name) => Err(Diagnostic::new(format!("the template uses {name}, which no instance has")).hint(
                "a template sees row.COLUMN, live.spec, live.status, \
                 and of live.metadata the name, namespace, labels and annotations",
            )),
            None => Ok(template),
        }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it gives the same text for every instance.
    pub(super) fn is_literal(&self) -> bool {
        !has_tags(&self.source)
    }

    pub(super) fn is_one_expression(&self) -> bool {
        let inner = self.source.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        inner.is_some_and(|inner| !has_tags(inner))
    }

    /// Its text with `1` for each expression, which shows whether the rest has the right form.
    /// `None` if it has statements or comments, or trims white space.
    pub(super) fn sample(&self) -> Option<String> {
        if ["{%", "{#", "{{-", "-}}"].iter().any(|mark| self.source.contains(mark)) {
            return None;
        }
        let mut pieces = self.source.split("{{");
        let first = pieces.next()?.to_owned();
        pieces.try_fold(first, |sample, piece| Some(format!("{sample}1{}", piece.rsplit_once("}}")?.1)))
    }

    pub fn render(&self, context: &Context) -> Result<String, Diagnostic> {
        Ok(self.render_counting(context)?.0)
    }

    /// The text, and how many steps it took.
    pub(super) fn render_counting(&self, context: &Context) -> Result<(String, u64), Diagnostic> {
        self.with_enough_stack(|| {
            let mut output = Bounded(Vec::new());
            let rendered = self.compiled().render_captured_to(context.0.clone(), &mut output);
            let rendered = rendered.map_err(|error| explain(&self.source, &error))?;
            let steps = rendered.state().fuel_levels().map_or(0, |(consumed, _)| consumed);
            Ok((String::from_utf8_lossy(&output.0).into_owned(), steps))
        })
    }

    /// Lets `insert` append each expression's value to the text so far, so that it can escape or refuse the value.
    pub(super) fn render_with(
        &self,
        context: &Context,
        insert: impl Fn(&mut String, &str) -> Result<(), Diagnostic>,
    ) -> Result<String, Diagnostic> {
        let (plain, spans) = self.with_enough_stack(|| {
            self.compiled().render_with_spans(context.0.clone()).map_err(|error| explain(&self.source, &error))
        })?;
        if plain.len() > MAX_OUTPUT {
            return Err(explain(&self.source, &ErrorKind::WriteFailure.into()));
        }
        let mut text = String::new();
        for span in spans {
            let piece = &plain[span.output_range()];
            match span.kind() {
                OutputSpanKind::Raw => text.push_str(piece),
                _ => insert(&mut text, piece)?,
            }
        }
        Ok(text)
    }

    /// Some templates can nest a value once for each step, and the engine prints and drops values by recursion.
    fn with_enough_stack<T: Send>(
        &self,
        render: impl FnOnce() -> Result<T, Diagnostic> + Send,
    ) -> Result<T, Diagnostic> {
        if !self.can_nest {
            return render();
        }
        thread::scope(|scope| {
            let rendering = thread::Builder::new().stack_size(DEEP_STACK).spawn_scoped(scope, render);
            let rendering = rendering.map_err(|error| Diagnostic::new(format!("cannot be run: {error}")))?;
            rendering.join().expect("rendering does not panic")
        })
    }

    fn compiled(&self) -> minijinja::Template<'_, '_> {
        self.environment.get_template("").expect("it was added when the template was compiled")
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        config_value::parsed(from, Self::from_config)
    }
}

/// A template's error as a whole sentence.
pub(super) fn of(subject: &str, error: Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("{subject} {}", error.message), ..error }
}

fn has_tags(source: &str) -> bool {
    source.contains("{{") || source.contains("{%")
}

/// An upper bound: it also counts those in plain text.
fn operators(source: &str) -> usize {
    let signs = source.bytes().filter(|byte| b"+-*/%~|.([<>=".contains(byte)).count();
    let words = source.split(|c: char| !c.is_ascii_alphabetic());
    signs + words.filter(|word| ["and", "or", "not", "if", "is", "in"].contains(word)).count()
}

fn explain(source: &str, error: &minijinja::Error) -> Diagnostic {
    let what = match error.kind() {
        ErrorKind::OutOfFuel => format!("it takes more than {FUEL} steps"),
        ErrorKind::WriteFailure => format!("it gives more than {} KiB", MAX_OUTPUT / 1024),
        kind => error.detail().map_or_else(|| kind.to_string(), |detail| format!("{kind}: {detail}")),
    };
    let place = error.range().and_then(|range| source.get(range));
    let place = place.map(|text| format!(" at `{}`", text::shortened(text, 200))).unwrap_or_default();
    Diagnostic::new(format!("fails{place}: {what}")).hint(match error.kind() {
        ErrorKind::UndefinedError => {
            "a template sees row.COLUMN and live.spec, live.status and live.metadata; \
             a NULL column is undefined, so use `| default(...)` or `is defined`"
        }
        _ => "correct the template in the config file",
    })
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
