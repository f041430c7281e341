"""What a job keeps on disk while it runs, so that nothing is lost if its process is killed."""

from pathlib import Path

from statecert.deadlines import Deadline
from statecert.errors import SetupError
from statecert.jobs.baseline import Baseline
from statecert.jobs.corpus import Corpus
from statecert.reports.folder import write_folder
from statecert.reports.result import Finding, Result, revised, with_incident

_SAVE_SECONDS = 30.0
_UNFINISHED = "The job had not ended when this was written."


class Output:
    def __init__(self, out: Path | None, corpus: Corpus | None, baseline: Baseline | None) -> None:
        self._out, self._corpus, self._baseline = out, corpus, baseline
        self._saved_findings: list[Finding] = []
        self._due = Deadline(0)

    def save_progress(self, result: Result) -> None:
        """Writes the reports and the corpus: at once if the findings have changed, and otherwise now and then."""
        findings = result.report.findings
        if findings == self._saved_findings and not self._due.has_passed:
            return
        self._saved_findings, self._due = findings, Deadline(_SAVE_SECONDS)
        if self._corpus:
            self._corpus.keep(revised(result, fixed=[]))
        if self._out:
            write_folder(self._marked(with_incident(result, _UNFINISHED)), self._out)

    def concluded(self, result: Result) -> Result:
        """Brings the corpus up to date, and returns the result as it is to be reported."""
        result = self._marked(result)
        if self._corpus:
            try:
                self._corpus.keep(result)
            except SetupError as error:
                return revised(result, error=str(error))
        return result

    def _marked(self, result: Result) -> Result:
        marked = self._corpus.marked(result) if self._corpus else revised(result, fixed=[])
        return self._baseline.applied_to(marked, gone=result.report.fixed) if self._baseline else marked
