"""Real processes for the fault harness and the benchmarks."""

import os
import subprocess
import sys
from contextlib import suppress

ONRECORD = (sys.executable, "-P", "-m", "onrecord.cli")


def environment(home, url=""):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("NATS_", "ONRECORD_"))}
    return kept | {"ONRECORD_HOME": str(home)} | ({"NATS_URL": url} if url else {})


class Process:
    """A command that can be started again. Its output is appended to `log`."""

    def __init__(self, words, env, log):
        self.words, self.env, self.log, self.child = [str(word) for word in words], env, log, None

    def start(self, words=None):
        with self.log.open("ab") as output:
            self.child = subprocess.Popen(words or self.words, env=self.env, stdout=output, stderr=output)
        return self

    @property
    def alive(self):
        return self.child is not None and self.child.poll() is None

    def kill(self):
        if self.child:
            self.child.kill()
            self.child.wait()

    def stop(self):
        """Ask it to end, and return its exit code."""
        if self.child:
            self.child.terminate()
            with suppress(subprocess.TimeoutExpired):
                return self.child.wait(20)
            self.kill()
        return None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
