//! Looks at the graph after each stage, so that a fault names the pass that made it.

use crate::ir::Editor;
use crate::ir::verify::verify;
use crate::oracle::Oracle;
use crate::passes::Stage;
use crate::simplify::check_proofs;

pub struct Checks {
    verifies: bool,
    oracle: Option<Oracle>,
}

impl Checks {
    pub fn new(verifies: bool, evaluates: bool) -> Self {
        Self { verifies, oracle: evaluates.then(Oracle::default) }
    }

    /// The error continues a sentence about the graph.
    pub fn after(&mut self, stage: Stage, graph: &Editor) -> Result<(), String> {
        if self.verifies {
            let has_proofs = matches!(stage, Stage::Simplifier(_));
            verify(graph)
                .and_then(|()| if has_proofs { check_proofs(graph) } else { Ok(()) })
                .map_err(|problem| format!("is broken after {stage}: {problem}"))?;
        }
        let Some(oracle) = &mut self.oracle else { return Ok(()) };
        // The oracle cannot make up a marker and parts that belong together, so it has nothing to compare here.
        if stage == Stage::Pass("scalarization") {
            oracle.forget_last();
        }
        oracle.compare_with_last(graph).map_err(|problem| format!("behaves differently after {stage}: {problem}"))
    }
}
