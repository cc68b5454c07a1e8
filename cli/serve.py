"""`onrecord serve`."""

import click

from .running import open_home, run


@click.command()
@click.argument("service", type=click.Choice(["grader", "aggregator", "gate"]))
def serve(service: str) -> None:
    """Run one service until it is stopped.

    Every host runs a grader; the central home also runs the aggregator and the gate. A second copy on the same home
    stands by, and takes over when the first ends.

    \b
    Example:
      NATS_URL=nats://bus.example:4222 onrecord serve grader
    """
    from ..consumers.services import run_services
    from ..rules.errors import BadInput

    home = open_home()
    if service not in home.services:
        raise BadInput(f"this home joined a fleet as a host; the {service} runs on the central home")
    run(run_services(home, [service]), service=True)
