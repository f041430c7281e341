"""A refused call is repeated once its cause is removed, and is also made while another call is held."""

import pytest
from msgspec.structs import replace

from statecert.bugs import bank, refusals
from statecert.generate.plan import DEFAULT
from statecert.selftest import hunt
from tests.declared import shelves
from tests.engine.jobs import BARE, failed, report_of

REFUSALS_ALONE = replace(BARE, schedules=0, held_races=0, share=0.0, refusals=DEFAULT.refusals)


class RemembersAConflict(shelves.Shelf):
    """A put that was refused is refused again after a delete, which would have made room for it."""

    def __init__(self):
        super().__init__()
        self.refused, self.stale = set(), set()

    def put(self, key, value, if_match):
        attempt = repr((key, value, if_match))
        if attempt in self.stale or self.get(key).tag != if_match:
            self.refused.add(attempt)
            raise shelves.Conflict
        return super().put(key, value, if_match)

    def delete(self, key):
        self.stale |= self.refused
        super().delete(key)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in bank() if hasattr(refusals, name)])
def test_each_planted_refusal_is_found_only_by_this_source(name):
    assert hunt(bank()[name], seed=1, plan=REFUSALS_ALONE).finding
    assert not hunt(bank()[name], seed=1, plan=replace(REFUSALS_ALONE, refusals=0)).findings


@pytest.mark.slow
def test_a_declared_suites_model_says_what_removes_the_cause():
    backend = shelves.bound(RemembersAConflict)
    assert [failed(report_of(backend, replace(REFUSALS_ALONE, refusals=count))) for count in (0, 20)] == [[], ["cas"]]
