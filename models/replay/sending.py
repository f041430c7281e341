"""Which replay calls may be sent. A trace of this suite has no symbols: the backend picks no ids."""

from statecert.models.replay import domain
from statecert.models.replay.batch import Batch
from statecert.models.replay.capture import capture
from statecert.models.replay.compare import may_be_reordering, needs_exactness
from statecert.models.replay.documents import has_repeats, ids_of, trim
from statecert.models.replay.state import Replays
from statecert.models.replay.validation import fits_profile, is_portable
from statecert.models.replay.verifying import check_of
from statecert.models.step import Json


def may_send(state: Replays, method: str, args: Json) -> bool:
    if method == "dump":
        return True
    if method == "put_cassette":
        name = args["cassetteId"]
        is_new = name not in state.recordings and name not in state.lost_cassettes
        return is_new and domain.is_name(name) and domain.is_cassette(args["cassette"], state.strict)
    if method == "prepare":
        return _may_prepare(state, args)
    if args["workspaceId"] in state.wrecked or not domain.is_name(args["workspaceId"]):
        return False
    if method == "verify":
        return _may_verify(state, args)
    workspace = state.workspaces.get(args["workspaceId"])
    if method == "capture" and (
        workspace is None or args["rootSessionId"] not in ids_of(workspace.content["sessions"])
    ):
        return domain.is_name(args["rootSessionId"])
    if workspace is None:
        return False
    if method == "put_state":
        return domain.is_content(args, workspace.anchor, state.strict)
    captured = capture(workspace.content, args["rootSessionId"], workspace.anchor)
    return captured is not None and is_portable(captured) and fits_profile(captured, workspace.profile)


def _may_prepare(state: Replays, args: Json) -> bool:
    registrations, has_fault = args["registrations"], "fault" in args
    if not domain.is_anchor(args["anchor"]) or not all(_is_registration(state, one) for one in registrations):
        return False
    if not registrations:
        return args["anchor"].startswith("/") and not has_fault
    batch = Batch(state, args)
    if not state.strict and (has_fault or batch.shares_sessions):
        return False
    return not has_fault if batch.faults else not batch.is_disputed


def _is_registration(state: Replays, registration: Json) -> bool:
    rewrites = registration["rewrites"]
    texts = [value for value in registration.values() if isinstance(value, str)]
    return (
        all(map(domain.trims_alike, [*texts, *rewrites, *rewrites.values()]))
        and not has_repeats(list(map(trim, rewrites)))
        and trim(registration["cassetteId"]) not in state.lost_cassettes
        and trim(registration["workspaceId"]) not in state.wrecked
    )


def _may_verify(state: Replays, args: Json) -> bool:
    if not domain.trims_alike(args["cassetteId"]):
        return False
    check = check_of(state, args)
    if check is None or check.actual is None:
        return True
    expected, actual = check.expectation.state, check.actual
    if not domain.is_capturable(expected, check.workspace.anchor):
        return False
    if not domain.has_distinct_ids(expected) or not domain.has_distinct_ids(actual):
        return False
    if not state.strict and needs_exactness(expected, actual):
        return False
    return not may_be_reordering(expected, actual)
