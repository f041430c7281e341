"""Planted bugs in the logic of grants, restores and seals."""

from statecert.backends.grants import Dot, Grant, as_rows, is_well_formed, parse_grant
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json, Pause


@planted("permissions.sessions-isolated", "https://github.com/anomalyco/opencode/issues/9554")
class OneListForAllSessions(MemoryPermissions):
    """Every session reads the grants of all."""

    def read(self, session: str) -> Json:
        with self.lock:
            return as_rows(g._replace(session=session) for grants in self.grants.values() for g in grants.values())


@planted("permissions.grant-lands", "https://github.com/anthropics/claude-code/issues/9814")
class GrantReplacesRows(MemoryPermissions):
    """A new grant throws the earlier ones away."""

    def land(self, grant: Grant) -> None:
        if grant.dot not in self.grants.get(grant.session, {}):
            self.grants[grant.session] = {}
        super().land(grant)


@planted("permissions.grant-lands")
class FourthAddLost(MemoryPermissions):
    """A row takes no new add once it has three."""

    def land(self, grant: Grant) -> None:
        held = self.grants.get(grant.session, {})
        if grant.dot in held or sum(other.owner == grant.owner for other in held.values()) != 3:
            super().land(grant)


@planted("permissions.grant-idempotent")
class RepeatOverwritesEvidence(MemoryPermissions):
    """A repeated grant replaces the first origin and time."""

    def land(self, grant: Grant) -> None:
        super().land(grant)
        self.grants[grant.session][grant.dot] = grant


@planted("permissions.dot-unique", "https://github.com/openai/openai-agents-python/pull/4257")
class KnownDotIsARetry(MemoryPermissions):
    """Any grant with a known dot is taken for a harmless retry."""

    def apply(self, session: str, grant: Json, pause: Pause) -> Json:
        answer = super().apply(session, grant, pause)
        return {"outcome": "landed"} if answer.get("reason") == "dot_conflict" else answer


@planted("permissions.dot-unique")
class DotOwnerIgnoresBehavior(MemoryPermissions):
    """A dot may move between the allow and the deny of one rule."""

    def is_taken(self, grant: Grant) -> bool:
        owner = self.owners.get(grant.dot, grant.owner)
        return owner[::2] != grant.owner[::2]


@planted("permissions.dot-unique")
class RestoredDotsUnindexed(MemoryPermissions):
    """A dot that came by a restore can be used again elsewhere."""

    def install(self, session: str, grants: list[Grant]) -> None:
        owners = dict(self.owners)
        super().install(session, grants)
        self.owners = owners


@planted("permissions.dot-unique")
class CarriedDotsUnindexed(MemoryPermissions):
    """A restriction that a restore carried over loses its claim on its dot."""

    def install(self, session: str, grants: list[Grant]) -> None:
        for dot in self.restrictions(session):
            self.owners.pop(dot, None)
        super().install(session, grants)


@planted("permissions.dot-unique")
class RestoreRowsShareADot(MemoryPermissions):
    """The rows of a restore are checked one by one, never against each other."""

    def fault_in(self, session: str, rows: list[Json], grants: list[Grant]) -> str | None:
        check = super().fault_in
        faults = (check(session, [row], [parse_grant(session, row, add) for add in row["adds"]]) for row in rows)
        return next(filter(None, faults), None)


@planted("permissions.malformed-refused")
class OriginUnchecked(MemoryPermissions):
    """Any origin that is not empty will do."""

    def is_well_formed(self, grant: Grant) -> bool:
        return is_well_formed(grant._replace(origin=grant.origin and "user"))


@planted("permissions.malformed-refused")
class RuleMatchedByPrefix(MemoryPermissions):
    """The check of a rule's spelling lets a newline follow it, as `$` in a regular expression does."""

    def is_well_formed(self, grant: Grant) -> bool:
        return is_well_formed(grant._replace(rule=grant.rule.removesuffix("\n")))


@planted("permissions.malformed-refused")
class OnlyFirstScopeChecked(MemoryPermissions):
    """A restore looks at the scope of its first row alone."""

    def fault_in(self, session: str, rows: list[Json], grants: list[Grant]) -> str | None:
        return super().fault_in(session, [{**row, "scope": rows[0]["scope"]} for row in rows], grants)


@planted("permissions.seal-one-way")
class UnknownSessionNotSealed(MemoryPermissions):
    """Ending a session that has no rows yet does nothing."""

    def end(self, session: str) -> None:
        with self.lock:
            if session in self.grants:
                super().end(session)


@planted("permissions.seal-one-way")
class SecondEndUnseals(MemoryPermissions):
    """A second `end` cleans up everything, the seal too."""

    def end(self, session: str) -> None:
        with self.lock:
            self.sealed ^= {session}
            self.grants.pop(session, None)


@planted("permissions.restore-replaces")
class RestoreMerges(MemoryPermissions):
    """A restore keeps the allows that it lacks."""

    def restrictions(self, session: str) -> dict[Dot, Grant]:
        return dict(self.grants.get(session, {}))


@planted("permissions.restore-replaces")
class RestoreKeepsOldEvidence(MemoryPermissions):
    """A restored restriction that is still live keeps its old origin and time."""

    def install(self, session: str, grants: list[Grant]) -> None:
        live = self.restrictions(session)
        super().install(session, [live.get(grant.dot, grant) for grant in grants])


@planted("permissions.restore-keeps-restrictions", "https://github.com/anomalyco/opencode/pull/44559")
class RestoreDropsRestrictions(MemoryPermissions):
    """A restore carries no deny or ask over."""

    def restrictions(self, session: str) -> dict[Dot, Grant]:
        return {}


@planted("permissions.restore-keeps-restrictions")
class RestoreDropsAsks(MemoryPermissions):
    """A restore carries denies over, but not asks."""

    def restrictions(self, session: str) -> dict[Dot, Grant]:
        return {dot: grant for dot, grant in super().restrictions(session).items() if grant.behavior == "deny"}


@planted("permissions.restore-keeps-restrictions")
class CarriedAddNotJoined(MemoryPermissions):
    """A live restriction is lost if the restore has a row for its rule."""

    def install(self, session: str, grants: list[Grant]) -> None:
        given = {grant.owner for grant in grants}
        self.grants[session] = {dot: g for dot, g in self.grants.get(session, {}).items() if g.owner not in given}
        super().install(session, grants)


@planted("permissions.restore-keeps-restrictions")
class RestrictionCarriedOnce(MemoryPermissions):
    """A restriction survives one restore that lacks it, but not a second."""

    carried: frozenset[Dot] = frozenset()

    def install(self, session: str, grants: list[Grant]) -> None:
        self.grants[session] = {dot: g for dot, g in self.grants.get(session, {}).items() if dot not in self.carried}
        self.carried = self.carried.union(self.restrictions(session)).difference(grant.dot for grant in grants)
        super().install(session, grants)


@planted("permissions.snapshot-isolated", "https://github.com/openai/openai-agents-python/pull/4413")
class SnapshotIsLive(MemoryPermissions):
    """A snapshot shares its rows with the store, so a later grant shows in it."""

    shared: tuple[str, Json] = ("", {})

    def snapshot(self, session: str) -> Json:
        self.shared = (session, self.read(session))
        return self.shared[1]

    def land(self, grant: Grant) -> None:
        super().land(grant)
        if grant.session == self.shared[0]:
            self.shared[1].update(self.read(grant.session))


@planted("permissions.snapshot-isolated", "https://github.com/microsoft/agent-framework/pull/7847")
class ReadHandsOutItsCache(MemoryPermissions):
    """Reads are cached and the cached object itself is returned, so a caller's edit changes the next read."""

    cached: tuple[object, Json] = (None, {})

    def read(self, session: str) -> Json:
        with self.lock:
            key = (session, self.epochs[session], session in self.sealed)
            if self.cached[0] != key:
                self.cached = (key, super().read(session))
            return self.cached[1]

    def snapshot(self, session: str) -> Json:
        return super().read(session)


@planted("permissions.dot-unique-ever")
class EndFreesDots(MemoryPermissions):
    """The dots of an ended session can be used again."""

    def end(self, session: str) -> None:
        with self.lock:
            self.owners = {dot: owner for dot, owner in self.owners.items() if owner[0] != session}
            super().end(session)


@planted("permissions.dot-unique-ever")
class RestoreFreesDroppedDots(MemoryPermissions):
    """The dots that a restore drops can be used again."""

    def install(self, session: str, grants: list[Grant]) -> None:
        for dot in self.grants.get(session, {}).keys() - self.restrictions(session).keys():
            del self.owners[dot]
        super().install(session, grants)


@planted("permissions.no-duplicates")
class RepeatedRowReplacesTheFirst(MemoryPermissions):
    """Of two rows for one rule in a restore, only the adds of the last are installed."""

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Json:
        if (
            self.fault_in(session, rows, [parse_grant(session, row, add) for row in rows for add in row["adds"]])
            is None
        ):
            rows = list({(row["behavior"], row["rule"]): row for row in rows}.values())
        return super().restore(session, rows, pause)


@planted("permissions.refusal-is-clean")
class RefusedGrantClaimsItsDot(MemoryPermissions):
    """The dot is claimed before the grant is validated, and stays claimed after a refusal."""

    def apply(self, session: str, grant: Json, pause: Pause) -> Json:
        answer = super().apply(session, grant, pause)
        parsed = parse_grant(session, grant, grant["add"])
        if answer.get("reason") == "malformed":
            self.owners.setdefault(parsed.dot, parsed.owner)
        return answer


@planted("permissions.refusal-is-clean", "https://github.com/pingdotgg/t3code/pull/8066")
class RestoreClearsBeforeItChecks(MemoryPermissions):
    """A restore that fails on a dot has already dropped the allows."""

    def fault_in(self, session: str, rows: list[Json], grants: list[Grant]) -> str | None:
        reason = super().fault_in(session, rows, grants)
        if reason == "dot_conflict":
            self.grants[session] = self.restrictions(session)
        return reason


@planted("permissions.well-formed", "https://github.com/langchain-ai/langgraph/issues/8673")
class WideCounterBecomesText(MemoryPermissions):
    """A counter past 32 bits is read back as a string, as some database drivers do."""

    def read(self, session: str) -> Json:
        answer = super().read(session)
        for dot in (add["dot"] for row in answer["rows"] for add in row["adds"]):
            dot["counter"] = str(dot["counter"]) if dot["counter"] >= 2**31 else dot["counter"]
        return answer
