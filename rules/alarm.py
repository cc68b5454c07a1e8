"""The alarm: a gain that the held-out measure does not share points at the labels. It warns, and has no vote."""

GAIN_THRESHOLD = 0.05
FLAT_EPSILON = 0.01

# 0.80 - 0.75 is a hair over 0.05 in binary; rounding keeps a boundary on the side where it is written.
_PLACES = 12


def raises_alarm(
    gain: float | None, held_out_gain: float | None, threshold: float = GAIN_THRESHOLD, epsilon: float = FLAT_EPSILON
) -> bool:
    """Whether the optimised measure gained more than `threshold` while the held-out one gained less than `epsilon`.

    Positive is better for both, so a fall counts as flat. With no data on either side there is no alarm.
    """
    if gain is None or held_out_gain is None:
        return False
    return round(gain, _PLACES) > threshold and round(held_out_gain, _PLACES) < epsilon
