"""The suites. This is the only place that knows them all."""

from statecert.models.fork.model import ForkModel
from statecert.models.permissions.model import PermissionsModel
from statecert.models.registry.model import RegistryModel
from statecert.models.replay.model import ReplayModel
from statecert.reports import steps
from statecert.reports.replay_steps import describe_replay
from statecert.strategies.fork.generator import ForkGenerator
from statecert.strategies.permissions.generator import PermissionsGenerator
from statecert.strategies.registry.generator import RegistryGenerator
from statecert.strategies.replay.generator import ReplayGenerator
from statecert.suite.suite import Suite

SUITES = {
    suite.name: suite
    for suite in (
        Suite(PermissionsModel(), PermissionsGenerator, steps.describe_permissions),
        Suite(RegistryModel(), RegistryGenerator, steps.describe_registry, cost=1.5),
        Suite(ForkModel(), ForkGenerator, steps.describe_fork),
        Suite(ReplayModel(), ReplayGenerator, describe_replay, cost=12),
    )
}
