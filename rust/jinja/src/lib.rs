//! Renders chat templates as transformers does, within limits on time, memory and stack.
//!
//! minijinja compiles a template and runs its loops, branches and macros. But a chat template is
//! written for Python, and it comes with a model, from anyone. So `program` replaces each
//! instruction that works on values with a function of this crate. That function gives Python's
//! answer or refuses by name, and pays for its work from the rendering's `budget`.
//!
//! ```
//! use omnitok_jinja::{Template, Value};
//!
//! let template = Template::new("{{ names|join(' and ') }}", "a model")?;
//! let names: Value = ["you", "me"].into_iter().collect();
//! assert_eq!(template.render(&Value::from_pairs([("names", names)]))?, "you and me");
//! # Ok::<(), omnitok_error::Error>(())
//! ```

mod arguments;
mod budget;
mod environment;
mod error;
mod filters;
mod methods;
mod operators;
mod print;
mod program;
mod source;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;
use std::fmt;

pub use minijinja::Value;
use minijinja::{AutoEscape, Environment, machinery};
use omnitok_error::Result;

use program::Program;

/// minijinja's compiler recurses as deep as the limits in `source` let it.
const COMPILE_STACK_BYTES: usize = 16 << 20;
/// Enough for the deepest value inside the deepest macro.
const RENDER_STACK_BYTES: usize = 1 << 20;

self_cell::self_cell! {
    struct Compiled {
        owner: String,
        #[covariant]
        dependent: Program,
    }
}

/// A compiled chat template. Any number of threads may render it at once.
pub struct Template {
    compiled: Compiled,
    environment: Environment<'static>,
    model: String,
}

impl Template {
    /// Compiles a template. Error messages call it the chat template of `model`.
    ///
    /// The error is `Format` for invalid Jinja, `Unsupported` for a feature that would not give
    /// transformers' text, and `Limit` for a template that is too large.
    pub fn new(source: &str, model: &str) -> Result<Self> {
        let compile = || Compiled::try_new(source::prepare(source)?, |it| Program::compile(it));
        let compiled = stacker::grow(COMPILE_STACK_BYTES, compile)
            .map_err(|error| error::explain(&error, model))?;
        Ok(Self { compiled, environment: environment::new(), model: model.to_owned() })
    }

    /// Renders the template. `variables` is a map of plain values: texts, numbers, booleans, `()`
    /// for `None`, lists and maps.
    ///
    /// The error is `Argument` if the template calls `raise_exception` or fails on these variables,
    /// `Format` if it tries what Jinja's sandbox forbids, `Unsupported` for a feature that would
    /// not give transformers' text, and `Limit` if it takes too much time or memory.
    pub fn render(&self, variables: &Value) -> Result<String> {
        let run = |max_steps| {
            let mut environment = self.environment.clone();
            environment.set_fuel(Some(max_steps));
            let mut prompt = String::new();
            machinery::eval(
                &environment,
                &self.compiled.borrow_dependent().instructions,
                variables.clone(),
                &BTreeMap::new(),
                &mut machinery::make_string_output(&mut prompt),
                AutoEscape::None,
            )?;
            budget::check_size(prompt.len())?;
            Ok(prompt)
        };
        let render = || budget::within(variables, run);
        stacker::maybe_grow(RENDER_STACK_BYTES, 2 * RENDER_STACK_BYTES, render)
            .map_err(|error| error::explain(&error, &self.model))
    }

    /// Returns whether the template reads a variable of this name anywhere.
    pub fn reads(&self, name: &str) -> bool {
        self.compiled.borrow_dependent().names_read.contains(name)
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Template").field("model", &self.model).finish_non_exhaustive()
    }
}
