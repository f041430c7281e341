"""The options in which the user says what a store cannot say of itself."""

import click


def claim_options() -> list[click.Parameter]:
    return [
        click.Option(["--durable"], is_flag=True, help="A framework's store should also survive reopens and kills."),
        click.Option(["--shared"], is_flag=True, help="A framework's store should also serve two processes at once."),
        click.Option(
            ["--disposable"],
            is_flag=True,
            help="The store's database can be thrown away. Needed if it is outside the folder that the store is given.",
        ),
    ]
