"""The fork suite."""

from statecert.models.fork.model import ForkModel
from statecert.reports.steps import describe_fork
from statecert.strategies.fork.generator import ForkGenerator
from statecert.suite.suite import Suite

fork = Suite.from_model(ForkModel(), ForkGenerator, describe_fork)
