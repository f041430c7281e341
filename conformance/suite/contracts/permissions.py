"""The permissions suite."""

from statecert.models.permissions.model import PermissionsModel
from statecert.reports.steps import describe_permissions
from statecert.strategies.permissions.generator import PermissionsGenerator
from statecert.suite.suite import Suite

permissions = Suite.from_model(PermissionsModel(), PermissionsGenerator, describe_permissions)
