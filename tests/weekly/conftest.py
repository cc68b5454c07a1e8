import logging
from contextlib import closing

import pytest
from weekly_fleet import Fleet

from onrecord.consumers.logs import configure_logs


@pytest.fixture(autouse=True)
def quiet_services():
    """Services on a thread of this process would otherwise log into a command's standard output."""
    configure_logs(logging.WARNING)


@pytest.fixture
def fleet(services, tmp_path, cli):
    with closing(Fleet(services, tmp_path, cli)) as made:
        yield made
