"""Which capabilities mean anything to a suite."""

from statecert.suites import SUITES

CAPABILITIES = ("hold", "concurrent", "durable", "shared", "faults")


def capabilities_of(suite: str) -> list[str]:
    known = {rule.needs for rule in SUITES[suite].rules.values()}
    if "concurrent" in known:
        known.add("shared")
    if SUITES[suite].interface.fault_params:
        known.add("faults")
    return [capability for capability in CAPABILITIES if capability in known]


def not_declared(suite: str, declared: list[str]) -> list[str]:
    return [capability for capability in capabilities_of(suite) if capability not in declared]
