"""Rates with their Wilson intervals. No data gives no rate, never a zero."""

from math import sqrt

import msgspec

Z_95 = 1.959963984540054


class Rate(msgspec.Struct, frozen=True):
    """`k` of `n` decided cases; `undecided` more could belong to the rate and are in neither count."""

    k: int
    n: int
    undecided: int
    rate: float | None
    low: float | None
    high: float | None

    @property
    def undecided_share(self) -> float | None:
        return self.undecided / (self.n + self.undecided) if self.n + self.undecided else None

    def __str__(self) -> str:
        if self.rate is None:
            return "no data"
        return f"{self.rate:.1%} ({self.k}/{self.n}, {self.low:.1%}–{self.high:.1%})"


def wilson(k: float, n: float, z: float = Z_95) -> tuple[float, float]:
    """The Wilson score interval for `k` of `n`, where `n` is positive. 4 of 20 gives 0.081 to 0.416."""
    centre = (k + z * z / 2) / (n + z * z)
    half = z * sqrt(k * (n - k) / n + z * z / 4) / (n + z * z)
    return (0.0 if k == 0 else centre - half), (1.0 if k == n else centre + half)


def rate(k: int, n: int, undecided: int = 0) -> Rate:
    return Rate(k, n, undecided, k / n, *wilson(k, n)) if n else Rate(0, 0, undecided, None, None, None)
