"""`onrecord page`."""

import click

from ..rules.errors import OnrecordError
from .render import note
from .running import open_home


@click.command()
@click.option("--grader", metavar="NAME", help="Print this grader's link, which opens one blind pack and nothing else.")
@click.option("--pack", metavar="ID", help="The grader's pack.  [default: the latest]")
@click.option("--renew", is_flag=True, help="First end every link given out so far.")
def page(grader: str | None, pack: str | None, renew: bool) -> None:
    """Print a link to the page that `onrecord up` is serving.

    \b
    Example:
      onrecord page --grader ada
    """
    from ..consumers.web.access import grader_link, operator_link, page_address, renew_links

    if pack is not None and grader is None:
        raise click.UsageError("--pack goes with --grader.")
    home = open_home()
    if renew:
        renew_links(home)
        note("Every earlier link has ended.")
    if address := page_address(home):
        click.echo(operator_link(home, address) if grader is None else grader_link(home, address, grader, pack))
    elif not renew or grader is not None:
        raise OnrecordError("this home's page is not being served; start it with `onrecord up`")
