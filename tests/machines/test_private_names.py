"""The private names of Hypothesis that nothing public can replace. Overriding one that has gone would do nothing."""

import inspect
from functools import cached_property

from hypothesis import stateful
from hypothesis.control import BuildContext
from hypothesis.internal import reflection
from hypothesis.internal.conjecture.engine import ConjectureRunner
from hypothesis.internal.conjecture.providers import HypothesisProvider


def test_a_machine_still_prints_its_steps_through_the_method_that_is_overridden():
    parameters = inspect.signature(stateful.RuleBasedStateMachine._repr_step).parameters
    assert list(parameters) == ["self", "rule", "data", "result"]
    assert "._repr_step(" in inspect.getsource(stateful)


def test_the_key_of_the_example_database_can_still_be_given_a_digest():
    assert "_hypothesis_internal_add_digest" in inspect.getsource(reflection.function_digest)


def test_the_last_run_of_a_failing_example_can_still_be_told():
    assert "is_final" in inspect.signature(BuildContext).parameters


def test_a_search_still_reads_from_its_settings_whether_to_shrink():
    assert "Phase.shrink not in self.settings.phases" in inspect.getsource(ConjectureRunner)


def test_a_strategy_can_still_be_kept_from_the_constants_of_local_modules():
    assert isinstance(HypothesisProvider._local_constants, cached_property)
