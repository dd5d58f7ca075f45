//! For `omnitok instructions`.

use std::path::PathBuf;

use omnitok_input::instructions::{self, InstructionFile, Instructions, NamedModel};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::input::{run, to_model};

/// A model's name, what counts for it, whether that is exact, and its context window.
type GivenModel<'py> = (String, Bound<'py, PyAny>, bool, Option<u64>);

/// Returns a report for each agent, in the form that the command prints as JSON.
#[pyfunction]
pub fn count_instructions<'py>(
    py: Python<'py>,
    folder: PathBuf,
    agent: Option<&str>,
    model: Option<GivenModel>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let model = model.as_ref().map(|&(ref name, ref model, exact, context_window)| NamedModel {
        name: name.clone(),
        model: to_model(model, None, false),
        exact,
        context_window,
    });
    let reports = run(py, || {
        instructions::count_instructions(
            &folder,
            agent.map(str::parse).transpose()?,
            model.as_ref(),
        )
    })?;
    reports.into_iter().map(|report| to_dict(py, report)).collect()
}

#[derive(IntoPyObject)]
struct File {
    path: std::ffi::OsString,
    num_tokens: usize,
    exact: bool,
    note: String,
}

#[derive(IntoPyObject)]
struct Problem {
    path: std::ffi::OsString,
    line: usize,
    message: String,
    uncounted: bool,
}

fn to_dict(py: Python, report: Instructions) -> PyResult<Bound<PyDict>> {
    let file = |InstructionFile { path, num_tokens, exact, note }| File {
        path: path.into(),
        num_tokens,
        exact,
        note,
    };
    let problem = |instructions::Problem { path, line, message, is_uncounted }| Problem {
        path: path.into(),
        line,
        message,
        uncounted: is_uncounted,
    };
    let dict = PyDict::new(py);
    dict.set_item("agent", report.agent.name())?;
    dict.set_item("title", report.agent.title())?;
    dict.set_item("model", report.model)?;
    dict.set_item("exact", report.exact)?;
    dict.set_item("num_tokens", instructions::total(&report.always))?;
    dict.set_item("context_window", report.context_window)?;
    dict.set_item("files", report.always.into_iter().map(file).collect::<Vec<_>>())?;
    dict.set_item("on_demand", report.on_demand.into_iter().map(file).collect::<Vec<_>>())?;
    dict.set_item("problems", report.problems.into_iter().map(problem).collect::<Vec<_>>())?;
    Ok(dict)
}
