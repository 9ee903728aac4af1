"""Privacy loss is counted in whole millionths, so that sums and comparisons are exact."""

from decimal import Decimal, InvalidOperation
from fractions import Fraction

from ldp_common.errors import InputError

UNIT = 1_000_000
SMALLEST, LARGEST = Decimal("0.001"), Decimal(10_000)
DELTA_UNIT = 10**15
LARGEST_DELTA = Decimal("0.001")


def millionths(epsilon: str | float, what: str = "epsilon") -> int:
    """A user's figure in millionths, rounded toward more privacy."""
    try:
        value = Decimal(str(epsilon))
        if SMALLEST <= value <= LARGEST:
            return int(Fraction(value) * UNIT)
    except InvalidOperation:
        pass
    raise InputError(f"{what} must be a number from {SMALLEST} to {LARGEST}, not {epsilon!r}")


def delta_units(delta: str | float) -> int:
    """A user's delta in whole parts of `DELTA_UNIT`, rounded toward more privacy."""
    try:
        value = Decimal(str(delta))
        if value == 0 or Decimal(1) / DELTA_UNIT <= value <= LARGEST_DELTA:
            return int(value * DELTA_UNIT)
    except InvalidOperation:
        pass
    raise InputError(f"delta must be 0, or from 1e-15 to {LARGEST_DELTA}, not {delta!r}")
