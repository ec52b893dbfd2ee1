//! The whole of `verify`, on a tiny valid record with one file replaced.

use proofmill_engine::report::Verdict;

use crate::sample::{Case, SESSION, blaming_the_input};

/// No change to one file may give another result that is valid too.
pub fn verify(case: &Case) {
    let honest = case.sample.result.get_or_init(|| {
        let report = proofmill_engine::verify(&case.sample.path, &SESSION).unwrap();
        assert_eq!(report.verdict, Verdict::Valid, "{:?}", case.sample.path);
        report.result
    });
    let report = blaming_the_input(proofmill_engine::verify(&case.as_tar(), &SESSION));
    if let Some(report) = report.filter(|report| report.verdict == Verdict::Valid) {
        assert_eq!(report.result, *honest);
    }
}
