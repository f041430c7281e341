"""The registry suite."""

from statecert.models.registry.model import RegistryModel
from statecert.reports.steps import describe_registry
from statecert.strategies.registry.generator import RegistryGenerator
from statecert.suite.suite import Suite

registry = Suite.from_model(RegistryModel(), RegistryGenerator, describe_registry, cost=1.5)
