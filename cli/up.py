"""`onrecord up`."""

from contextlib import closing

import click

from .running import open_home, run


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    envvar="ONRECORD_PAGE_PORT",
    help="The page's port on loopback; 0 is any free one.  [default: 8437, or a free one if that is taken]",
)
def up(port: int | None) -> None:
    """Run every service and the page until it is stopped.

    It prints the page's link, whose token opens this host's text and hidden scores. Without NATS_URL it also runs a
    private nats-server on loopback, which this home's commands and citizens find. A second copy stands by.

    \b
    Example:
      onrecord up
    """
    from ..consumers.services import run_services
    from ..consumers.web.server import serve_page

    home = open_home()
    with closing(serve_page(home, port, click.echo)) as page:
        run(run_services(home, home.services, page), service=True)
