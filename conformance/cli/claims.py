"""The options that say what a framework's store should survive."""

import click


def claim_options() -> list[click.Parameter]:
    return [
        click.Option(["--durable"], is_flag=True, help="A framework's store should also survive reopens and kills."),
        click.Option(["--shared"], is_flag=True, help="A framework's store should also serve two processes at once."),
    ]
