"""The process that writes scripts and runs them. It reads one request, and prints a line of JSON for each finding."""

import json
import os
import sys
import time
import traceback
from dataclasses import replace
from functools import partial
from typing import Any

from statecert.scripts.drafts import Drafts, Interface
from statecert.scripts.factories import factory_of
from statecert.scripts.halves import written_in_halves
from statecert.scripts.modelled import as_json, bound_outline, connecting, long_outline, variants
from statecert.scripts.outline import Case, Order, Outline, Step
from statecert.scripts.running import result_of
from statecert.scripts.trials import Trials, Verified
from statecert.scripts.values import brief, quoted

PURPOSE = "This exits with an error while the store has the fault."
_RUN = "{run}"
"""How a script spells the prefix of its ids, which is random."""


def main(argument: None) -> None:
    request, replies = json.load(sys.stdin), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for fields in request["cases"]:
        steps, orders = [Step(**one) for one in fields["steps"]], [Order(**one) for one in fields["orders"]]
        try:
            reply = written(Case(**fields | {"steps": steps, "orders": orders}), request)
        except Exception:
            traceback.print_exc()
            reply = None
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)  # A module may have started threads.


def written(case: Case, request: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the best script that shows the fault, with what happened when it was run."""
    if request["sides"]:
        return written_in_halves(case, request, f"{case.rule} on {request['subject']}.\n{PURPOSE}")
    target, is_on_its_own_api = request["target"], True
    trials_with = partial(Trials, case, is_disposable=request["is_disposable"])
    if request["interface"]:
        interface = Interface(**request["interface"])
        __import__(interface.calls_module)
        trials = trials_with(result_of(lambda: factory_of(target)), ends_at=time.monotonic() + request["seconds"])
        drafts, found = Drafts(trials, interface, target), None
        trials.discard = drafts.discard
        try:
            drafts.find_references()
            found = drafts.best()
        except Exception:  # The long script does without all that could go wrong there.
            traceback.print_exc()
        if not found:
            is_on_its_own_api, trials.ends_at = False, time.monotonic() + request["seconds"]
            trials.factory = connecting(trials.factory)
            trials.references = {name: connecting(factory) for name, factory in trials.references.items()}
            found = _modelled(trials, long_outline(case, interface))
        found = found and trials.steadied(found)
    else:
        outline, factory = result_of(lambda: bound_outline(case, target))
        trials = trials_with(factory, ends_at=time.monotonic() + request["seconds"])
        found = _modelled(trials, replace(outline, has_short_ids=True))
        found = found and trials.steadied(found)
    if not found:
        return None
    layout, title = trials.layout(found.outline), f"{case.rule} on {request['subject']}."
    values = found.outcome.values
    for run in found.outcome.ids[-1:]:
        values = [value.respelled(run, _RUN) for value in values]
    return {
        "text": layout.script(title + (" " if len(title) < 58 else "\n") + PURPOSE),
        "code": layout.code() if is_on_its_own_api else "",
        "got": list(map(brief, values)),
        "ours": [*map(quoted, [_RUN, found.outline.prefix, *trials.ids]), *trials.words],
        "raised": found.outcome.account,
        "passed_on": found.passed_on,
    }


def _modelled(trials: Trials, outline: Outline) -> Verified | None:
    for variant in variants(trials.case, outline):
        for timed in trials.timings(variant):
            if found := trials.verified(timed, needs_a_reference=False):
                # Only a list that came back shows that a correct reply would not be a tuple.
                may_be_a_tuple = timed.check and "[" in timed.check.condition.partition(" ")[2]
                has_lists = all(
                    node.text in "[{" and ",)" not in str(node) and "[(" not in str(node)
                    for node in found.outcome.values
                )
                return trials.verified(as_json(timed), False) if may_be_a_tuple and not has_lists else found
    return None
