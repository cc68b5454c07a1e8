"""Writes compose/nats.conf: what `fleet init` and `fleet add edge-1` make, with variables for the passwords."""

import re
from pathlib import Path

from onrecord.bus.server_config import Network, Server, User, server_config

PATH = Path(__file__).parents[2] / "compose" / "nats.conf"
_HEADING = """\
# One server on loopback, with a user for each role and one host, edge-1. Each password comes from the environment.
# `onrecord fleet init` and `onrecord fleet add` write this for your own servers and hosts, with random passwords.
"""


def example():
    roles = [("central", ""), ("asker", ""), ("colony", ""), ("host", "edge-1"), ("citizen", "edge-1")]
    users = tuple(User(role, host, f"${role.upper()}_PASSWORD") for role, host in roles)
    network = Network(servers=(Server("127.0.0.1", 4222),), route_password="", users=users)
    return _HEADING + re.sub(r'"(\$\w+_PASSWORD)"', r"\1", server_config(network, 1).partition("\n")[2])


if __name__ == "__main__":
    PATH.write_text(example())
