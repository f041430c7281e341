"""The real command with a small plan, which no user can ask for: `python -m tests.certification.small_plan`."""

from msgspec.structs import replace

from statecert.certification import plan

FULL = plan.PLAN
SMALL = replace(
    FULL,
    effort=replace(
        FULL.effort,
        calls=600,
        overlaps=4,
        reopens=3,
        kills=2,
        directed_kills=2,
        aimed_kills=3,
        refusals=4,
        word_calls=30,
        soak=32,
        sizes=(6,),
        minimum_hits=2,
    ),
)

if __name__ == "__main__":
    from statecert.cli import main

    plan.PLAN = SMALL
    main()
