"""The replay suite."""

from statecert.models.replay.model import ReplayModel
from statecert.reports.replay_steps import describe_replay
from statecert.strategies.replay.generator import ReplayGenerator
from statecert.suite.suite import Suite

replay = Suite.from_model(ReplayModel(), ReplayGenerator, describe_replay, cost=12)
