"""What `run`, `fuzz` and pytest put around a job: workers, the wire check, the corpus, the baseline and the reports."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from statecert.deadlines import Budget
from statecert.drive.forks import has_spare_cores
from statecert.drive.release_port import ReleasePort, port_to
from statecert.errors import SetupError
from statecert.generate.dictionary import read_words
from statecert.generate.plan import FUZZ, Plan
from statecert.jobs.baseline import read_baseline
from statecert.jobs.corpus import Corpus
from statecert.jobs.gateways import Gateway
from statecert.jobs.home import return_to, working_folder
from statecert.jobs.job import Settings, not_started
from statecert.jobs.output import Output
from statecert.jobs.resolving import Connection
from statecert.jobs.runner import Progress, run_job
from statecert.jobs.selection import Selection
from statecert.jobs.wire import WireCheck
from statecert.reports.folder import check_folder, write_folder
from statecert.reports.result import NO_WIRE_CHECK, Result, revised, with_scripts
from statecert.transports.targets import Target
from statecert.transports.wire_log import check_wire_log


class Session(Struct, frozen=True, kw_only=True):
    connection: Connection
    selection: Selection
    plan: Plan
    seed: int | None = None
    out: Path | None = None
    corpus: Path | None = None
    baseline: Path | None = None
    words: Path | None = None
    gateways: Sequence[Gateway] = ()
    uses_spare_cores: bool = False
    home: Path = field(default_factory=working_folder)
    """What the paths are relative to."""

    def run(
        self, target: Target, budget: Budget, warn: Callable[[str], None], show: Callable[[Progress], None]
    ) -> Result:
        """Raises SetupError if the job cannot start. The caller writes the last reports, and is back `home`."""
        names = ("out", "corpus", "baseline", "words")
        paths = {name: self.home / path for name in names if (path := getattr(self, name))}
        try:
            return replace(self, **paths)._run(target, budget, warn, show)
        finally:
            return_to(self.home)

    def _run(
        self, target: Target, budget: Budget, warn: Callable[[str], None], show: Callable[[Progress], None]
    ) -> Result:
        self._check_paths()
        suites = self.selection.suites
        baseline = read_baseline(self.baseline, suites) if self.baseline else None
        corpus = Corpus(self.corpus, suites) if self.corpus else None
        seed = secrets.randbelow(10**9) if self.seed is None else self.seed
        settings = Settings(label=target.label, selection=self.selection, plan=self.plan, seed=seed, pace=target.pace)
        if self.words:
            settings = replace(settings, words=read_words(self.words))
        if corpus:
            settings = corpus.applied_to(settings)
            for sentence in corpus.damaged:
                warn(sentence)
        if baseline:
            settings = baseline.with_traces(settings)
        output = Output(self.out, corpus, baseline)
        # A report left by an earlier job must not be taken for this one's.
        output.save_progress(not_started(settings))

        with WireCheck(target, self.connection, self.selection) as wire_check:

            def tell(progress: Progress) -> None:
                show(progress)
                output.save_progress(progress.result)
                if self.plan is not FUZZ:
                    wire_check.prepare(progress)

            try:
                result = self._work(target, settings, budget, tell)
            except SetupError as error:
                if self.out:
                    write_folder(not_started(settings, error), self.out)
                raise
            if target.is_http and self.plan is FUZZ:
                result = revised(result, notes=[*result.report.notes, NO_WIRE_CHECK])
            elif target.is_http:
                output.save_progress(result)
                result = wire_check.added_to(result, budget)
        result = output.concluded(result)
        # Scripts are run before they are offered, which a job that was stopped or ended in an error must not wait for.
        write = None if budget.is_stopped or result.report.error else target.script
        return with_scripts(result, lambda traces: write(traces, target.is_disposable)) if write else result

    def _check_paths(self) -> None:
        """Raises SetupError if the job could come to replace a user's file."""
        if self.connection.wire_log:
            check_wire_log(self.connection.wire_log)
        if self.out:
            check_folder(self.out, self._is_tested)

    def _is_tested(self, rule: str) -> bool:
        name, _, rule_name = rule.partition(".")
        return name in self.selection.suites and rule_name in self.selection.rules_of(self.selection.suites[name])

    def _may_fork(self, target: Target, budget: Budget) -> bool:
        """Tells whether the job may use forks. The store must be known to keep to its own process and folder."""
        keeps_to_itself = not target.is_disposable if target.bound else target.arguments == ("memory",)
        is_plain_job = self.uses_spare_cores and budget.seconds is None and not self.connection.wire_log
        return is_plain_job and target.is_in_process and keeps_to_itself and has_spare_cores()

    def _work(self, target: Target, settings: Settings, budget: Budget, tell: Callable[[Progress], None]) -> Result:
        connection = self.connection
        if self.gateways:
            # Imported here, so that a job with one worker does not wait for pytest.
            from statecert.jobs.workers import Workers

            return_to(self.home)
            result = Workers(self.gateways, connection, settings, budget).run(tell)
        else:
            port = port_to(target, connection.timeout, connection.wire_log, connection.parallel)
            result = run_job(port, settings, budget, on_progress=tell, may_fork=self._may_fork(target, budget))
            if isinstance(port, ReleasePort):
                result = revised(result, versions=result.report.versions | {"upgraded_from": port.upgraded_from})
        report = result.report
        if report.error and not report.backend:
            cause, _, next_step = report.error.rpartition("\n")
            raise SetupError(cause, next_step)
        return revised(result, stats=replace(report.stats, seconds=budget.elapsed))
