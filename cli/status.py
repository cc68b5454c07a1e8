"""`onrecord status`."""

from typing import TYPE_CHECKING

import click

from ..rules.builds import short_build
from ..rules.errors import BusError
from ..rules.phrasing import ago, counted
from .render import print_json, print_table, printable
from .running import open_home

if TYPE_CHECKING:
    from ..consumers.status import Status


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@click.option(
    "--url", "url_only", is_flag=True, help="Print the private bus's URL, with its password, for a subscriber."
)
def status(as_json: bool, url_only: bool) -> None:
    """Show this home's services and backlog, and any host that the gate is waiting for.

    \b
    Example:
      onrecord status --json
    """
    from ..consumers.status import status_of

    home = open_home()
    if url_only:
        if not (address := home.bus_address()):
            raise BusError("this home's private bus is not running; start it with `onrecord up`")
        secret = f"//{address.user}:{address.password}@"
        click.echo(repr(address) if home.fleet_bus.url else address.url.replace("//", secret))
    elif as_json:
        print_json(status_of(home))
    else:
        _print(status_of(home))


def _print(status: "Status") -> None:
    behind = {"not graded": status.ungraded, "events unsent": status.unsent}
    behind |= {"NOT RECORDED": status.unrecorded, "poison messages set aside": status.poison}
    lines = {
        "home": f"{status.home} (SQLite {status.sqlite})",
        "host": f"{status.host}, key {status.key_id}" + (", central" if status.central else ""),
        "bus": status.bus or "private, started by each command that needs it",
        "services": ", ".join(f"{name} {'running' if up else 'stopped'}" for name, up in status.services.items()),
        "ruler": status.ruler,
        "answers": ", ".join(
            [
                f"{status.answers:,} from {counted(status.citizens, 'citizen')}",
                *(f"{count:,} {what}" for what, count in behind.items() if count),
            ]
        ),
        "serving": short_build(status.serving) if status.serving else "not named; see `onrecord builds serve`",
        "candidate": short_build(status.candidate or "none"),
    }
    if status.first_week:
        lines["first week"] = status.first_week.message
    if status.release_in_doubt:
        lines["release"] = "in doubt; `onrecord weekly` says how to go on"
    for name, line in lines.items():
        click.echo(f"{click.style(f'{name:<12}', bold=True)}{printable(line)}")
    if not status.hosts:
        return
    click.echo()
    print_table(
        ["host", "heard", "answers", "lag", "state"],
        [
            (
                host.host,
                ago(host.seconds_since_heard),
                f"{host.answers:,}",
                f"{host.lag:,}",
                "retired" if host.retired else "\n".join(host.problems.values()) or "ok",
            )
            for host in status.hosts
        ],
    )
