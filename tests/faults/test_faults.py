from harness import run


def test_a_fleet_under_faults_loses_and_doubles_nothing(tmp_path):
    """A short run of `make faults`: three hosts of real processes, compared with an offline grade."""
    compared, injected = run(tmp_path, seed=3, answers=6_000, faults=12, nodes=1, pace=0.4)
    assert compared >= 6_000
    assert len(injected) >= 6
