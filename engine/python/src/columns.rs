//! A group on this machine, and its validated columns. `_native.pyi` describes them.

use std::sync::Arc;

use proofmill_engine::columns::{self, Workbench};
use proofmill_engine::job::Monitor;
use proofmill_engine::statement::Method;
use pyo3::prelude::*;

use crate::arrow::{Array, import};
use crate::kept::Kept;
use crate::{UsageError, from_json};

type Shared = Kept<Workbench<'static>>;

#[pyclass(frozen, module = "proofmill._native")]
pub struct Group(Arc<Shared>);

#[pyclass(frozen, module = "proofmill._native")]
pub struct Elements(Arc<Shared>, columns::Validated);

#[pymethods]
impl Group {
    #[new]
    fn new(py: Python, choice: &str, byte_order: &str, options: &str) -> PyResult<Self> {
        let open = |monitor: &Arc<Monitor>| {
            Workbench::new(&from_json(choice)?, from_json(byte_order)?, &from_json(options)?, monitor.stop_flag())
        };
        Ok(Self(Arc::new(Kept::new(py, "Group", open)?)))
    }

    fn facts(&self) -> (Vec<u8>, Vec<u8>, Vec<u8>, String) {
        let (group, device) = (self.0.value.group(), self.0.value.device());
        (group.order().to_bytes_be(), group.generator(), group.identity(), device)
    }

    fn contains(&self, py: Python, column: Bound<PyAny>, name: &str) -> PyResult<Array> {
        let input = import(&column, name)?;
        Ok(Array(Arc::new(self.0.call(py, |bench| bench.contains(&input))?)))
    }

    fn validate(&self, py: Python, column: Bound<PyAny>, name: &str) -> PyResult<Elements> {
        let input = import(&column, name)?;
        Ok(Elements(Arc::clone(&self.0), self.0.call(py, |bench| bench.validate(&input))?))
    }

    fn fixed_power(&self, py: Python, base: &[u8], scalars: Bound<PyAny>, name: &str) -> PyResult<Array> {
        let scalars = import(&scalars, name)?;
        Ok(Array(Arc::new(self.0.call(py, |bench| bench.fixed_power(base, &scalars))?)))
    }

    fn check(
        &self,
        py: Python,
        relation: &str,
        columns: Vec<(String, Bound<PyAny>)>,
        exact: bool,
    ) -> PyResult<(Array, Array, usize, Vec<String>)> {
        let inputs = columns.iter().map(|(name, column)| import(column, name)).collect::<PyResult<Vec<_>>>()?;
        let relation = serde_json::from_str(relation).map_err(|error| UsageError::new_err(error.to_string()))?;
        let method = if exact { Method::Exact } else { Method::Batched };
        let verdicts = self.0.call(py, |bench| bench.check(&relation, &inputs, method))?;
        let (failed, warnings) = (verdicts.valid.false_count(), Vec::from_iter(verdicts.warnings));
        Ok((Array(Arc::new(verdicts.valid)), Array(Arc::new(verdicts.reasons)), failed, warnings))
    }
}

#[pymethods]
impl Elements {
    fn __len__(&self) -> usize {
        self.1.rows()
    }

    fn encode(&self, py: Python) -> PyResult<Array> {
        Ok(Array(Arc::new(self.0.call(py, |bench| bench.encode(&self.1))?)))
    }

    fn multi_power(&self, py: Python, scalars: Bound<PyAny>, name: &str) -> PyResult<Vec<u8>> {
        let scalars = import(&scalars, name)?;
        self.0.call(py, |bench| bench.multi_power(&self.1, &scalars))
    }

    fn power(&self, py: Python, scalars: Bound<PyAny>, name: &str) -> PyResult<Array> {
        let scalars = import(&scalars, name)?;
        Ok(Array(Arc::new(self.0.call(py, |bench| bench.power(&self.1, &scalars))?)))
    }
}
