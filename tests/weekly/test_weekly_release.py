import os
import signal
import subprocess
import sys

from running_services import eventually
from weekly_fleet import SERVING, STEP, digest

from onrecord.store.builds import serving_build
from onrecord.store.facts import Facts

# It tells the test its process id, and runs until it is let go.
BLOCKS = f"{STEP}; echo $$ > pid.new; mv pid.new pid; while [ ! -e go ]; do sleep 0.02; done"


def started(fleet):
    run = subprocess.Popen([sys.executable, "-m", "onrecord.cli", "weekly", "weekly.toml"], cwd=fleet.folder)
    eventually(lambda: (fleet.folder / "pid").exists() or run.poll() is not None)
    return run


def test_a_crash_during_the_release(fleet):
    """No run overlaps another or its command, and after a kill the release is not run again but asked about."""
    fleet.configure(release=["sh", "-c", BLOCKS, "release"])
    fleet.shadowed()
    run = started(fleet)
    try:
        assert "another `onrecord weekly` is running" in fleet.weekly().stderr
        run.kill()
        run.wait()
        assert "is still running" in fleet.weekly().stderr
    finally:
        (fleet.folder / "go").touch()
        run.kill()
    eventually(lambda: not fleet.home.lock("weekly-command").in_use())
    for options in ((), ("--abandon",)):
        doubt = fleet.weekly(*options)
        assert (doubt.returncode, "cannot tell whether" in doubt.stderr) == (1, True)
    assert serving_build(Facts(fleet.home)) == SERVING
    assert fleet.weekly("--released").returncode == 0
    assert (fleet.calls().count("release"), serving_build(Facts(fleet.home))) == (1, digest("new"))


def test_a_failed_release_runs_again_only_when_told(fleet):
    """It may have got half-way, so the timer does not repeat it. One that could not start did nothing."""
    fleet.shadowed()
    assert "no release is in doubt" in fleet.weekly("--released").stderr
    fleet.configure(release=["./absent"])
    assert "could not start" in fleet.weekly().stderr
    fleet.configure()
    (blocker := fleet.folder / "release.fails").touch()
    assert "--not-released" in fleet.weekly().stderr
    blocker.unlink()
    assert (fleet.weekly().returncode, fleet.calls().count("release")) == (1, 1)
    assert serving_build(Facts(fleet.home)) == SERVING
    assert (fleet.weekly("--not-released").returncode, fleet.calls().count("release")) == (0, 2)


def test_sigterm_takes_the_command_along(fleet):
    """Stopping the run stops its training, so that the next run can begin."""
    fleet.configure(train=["sh", "-c", BLOCKS, "train"])
    fleet.serve()
    run = started(fleet)
    run.send_signal(signal.SIGTERM)
    assert run.wait() == 1
    assert not _alive(int((fleet.folder / "pid").read_text()))


def test_a_command_is_ended_at_its_limit_and_a_server_it_leaves_is_not(fleet):
    """What staging leaves running lives on, and does not keep the next run out."""
    fleet.configure(train=["sleep", "600"], max_hours=1e-5)
    fleet.serve()
    assert "was ended after" in fleet.weekly().stderr
    fleet.configure(stage=["sh", "-c", "sleep 600 & echo $! > pid"])
    fleet.weekly()
    server = int((fleet.folder / "pid").read_text())
    try:
        assert (fleet.weekly().returncode, _alive(server)) == (5, True)
    finally:
        os.kill(server, signal.SIGKILL)


def _alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
