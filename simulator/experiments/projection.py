"""Costs at sizes that were not measured, from the known form of each cost.

A cost is modelled as `a + b * n^p`, with `a` and `b` at least 0. The fixed part `a` hides the
growth at small sizes, so a plain power law fitted there is far too low. The range of `p` follows
from what the cost pays for, and the measurements choose within it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

POWER_STEP = 0.01
POWER_DOUBT = 0.25  # how far p may move beyond the measured sizes, within its form
LOG_FACTOR = 0.07  # a further power of n that allows for a factor of log n
LEAST_SLACK = 0.1  # a method's rounds and groups change in steps, so even bytes are not smooth


@dataclass(frozen=True)
class CostForm:
    least_power: float
    greatest_power: float
    noise: float = 0.0  # the relative error of one measurement
    floor: float = 0.0  # a cost below this is mostly its fixed part and noise, and is not used
    # A method that adapts may find more groups in a larger graph, or fewer. Over a tenfold size,
    # that can change its cost for each member by this factor.
    drift: float = 2.0


FORMS = {
    # From a few counts, to one bit about every member.
    "upload_bytes_mean": CostForm(0.1, 1),
    # A plan says who is asked, or which group each member is in.
    "download_bytes_mean": CostForm(1, 1),
    # One entry for each member, which lengthens slowly with their number.
    "roster_bytes": CostForm(1, 1.1, drift=1),
    # From work on every edge, to work on every pair.
    "synthesis_cpu_seconds": CostForm(1, 2, noise=0.25, floor=0.1),
    "memory_bytes": CostForm(1, 2, noise=0.25, floor=10e6),
}


class Projection(NamedTuple):
    value: float
    low: float
    high: float


def project(measured: Mapping[float, float], form: CostForm, nodes: float) -> Projection | None:
    """`measured` maps sizes to costs. There is no projection from too little."""
    sizes = sorted(n for n in measured if measured[n] > form.floor)
    if len(sizes) < 2:
        return None
    first, *middle, last = sizes

    def cost(n: float, power: float, slack: float = 0) -> float:
        """On the curve through the smallest and largest sizes, with `slack` pulling them apart."""
        start, end = measured[first] * (1 - slack), measured[last] * (1 + slack)
        slope = min(max((end - start) / (last**power - first**power), 0), end / last**power)
        return end + slope * (n**power - last**power)

    least, greatest = form.least_power, form.greatest_power
    if middle:
        steps = range(round((greatest - least) / POWER_STEP) + 1)
        misfits = {
            power: max(abs(cost(n, power) / measured[n] - 1) for n in middle)
            for power in (least + step * POWER_STEP for step in steps)
        }
        best = min(misfits.values())
        power = min(power for power, misfit in misfits.items() if misfit <= best + form.noise)
    else:
        rise = math.log(measured[last] / measured[first], last / first)
        power = min(max(rise, least), greatest)
    if middle or form.floor:  # otherwise a fixed part may hide any power
        least, greatest = max(least, power - POWER_DOUBT), min(greatest, power + POWER_DOUBT)
    slack = max(form.noise, LEAST_SLACK)
    drift = form.drift ** min(math.log10(nodes / last), 1)
    return Projection(
        cost(nodes, power),
        cost(nodes, least - LOG_FACTOR, -slack) / drift,
        cost(nodes, greatest + LOG_FACTOR, slack) * drift,
    )
