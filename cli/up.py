"""`onrecord up`."""

import click

from .running import open_home, run


@click.command()
def up() -> None:
    """Run every service until it is stopped.

    Without NATS_URL it also runs a private nats-server on loopback, which this home's commands and citizens find.

    \b
    Example:
      onrecord up
    """
    from ..consumers.services import run_services

    home = open_home()
    run(run_services(home, home.services), service=True)
