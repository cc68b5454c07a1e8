"""`onrecord backup`."""

from pathlib import Path

import click

from .render import progress
from .running import open_home


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--restore", is_flag=True, help="Make the home from the backup in FOLDER.")
def backup(folder: Path, restore: bool) -> None:
    """Copy the home, even while it is in use, or restore it.

    FOLDER must be new or empty. The copy holds the text, the hash key and the credentials, and is readable by its
    owner alone. A restore verifies the backup first, and needs a home that holds nothing. After putting a home back
    by other means, such as a disk snapshot, restore it onto itself before starting its services.

    \b
    Example:
      onrecord backup /backups/onrecord-monday
      onrecord backup --restore /backups/onrecord-monday
    """
    from ..store import backups
    from ..store.home import default_path

    if restore:
        backups.restore(folder, default_path())
        home = open_home()
        click.echo(f"Restored {home.path}, as host {home.host}.")
        if home.fleet_bus.url:
            click.echo("Start its services, and the fleet's counts will follow what it now holds.")
        if not home.settings.central:
            click.echo(
                "If it had recorded more since the backup, the gate holds until"
                f" `onrecord fleet accept-loss {home.host}` is run on the central home."
            )
        return
    home = open_home()
    with progress("Copying", len(home.ledger_names()) + 3) as advance:
        backups.back_up(home, folder, advance)
    click.echo(f"Copied {home.path} to {folder}.")
