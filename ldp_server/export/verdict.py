"""What a release can and cannot be used for, judged from its own estimates of its quality."""

from typing import Literal, NamedTuple

import numpy as np

from ldp_server.engine.release import Neighbours, Release

# Newman and Girvan (2004) find that real community structure has a modularity of 0.3 or more.
CLEAR_MODULARITY, FAINT_MODULARITY = 0.3, 0.1
SURE = 0.8  # the confidence from which a member's community is counted as sure
# Half of an interval's width over its estimate, up to which the estimate is good, and is rough.
GOOD_MARGIN, ROUGH_MARGIN = 0.1, 0.5
FULL_TURNOUT = 0.9

Grade = Literal["yes", "roughly", "no", "unknown"]


class Use(NamedTuple):
    """Whether the release is `usable` for a `purpose`, with the reason as a sentence."""

    purpose: str
    usable: Grade
    reason: str


def uses(release: Release, turnout: float = 1.0) -> list[Use]:
    found = [_communities(release), _size(release), _degrees(release)]
    if turnout < FULL_TURNOUT:
        reason = f"It covers only the {turnout:.0%} of members who joined, not the others."
        found.append(Use("The whole roster", "no", reason))
    hidden = (
        "any one person" if release.guarantee.neighbours is Neighbours.PERSON else "who knows whom"
    )
    return [
        *found,
        Use("Single edges", "no", f"Its edges are synthetic: draw no conclusion about {hidden}."),
    ]


def _communities(release: Release) -> Use:
    def use(usable: Grade, reason: str) -> Use:
        return Use("Communities", usable, reason)

    if release.communities is None:
        return use("unknown", "The method does not say whether any communities are kept.")
    count = len(np.unique(release.communities))
    if count < 2:
        return use("no", "No communities were found, so any that the graph shows are noise.")
    if release.modularity is None:
        return use("unknown", f"The method cannot tell whether its {count:,} communities are real.")
    _, low, high = release.modularity
    evidence = f"their modularity on the true graph is {low:.2f} to {high:.2f}"
    if low < FAINT_MODULARITY:
        return use("no", f"Do not use the {count:,} communities, which may be noise: {evidence}.")
    if release.confidence is not None:
        evidence += (
            f", and {np.mean(release.confidence >= SURE):.0%} of members are placed with confidence"
        )
    if low < CLEAR_MODULARITY:
        return use("roughly", f"The {count:,} communities are real but faint: {evidence}.")
    return use("yes", f"The {count:,} communities are real: {evidence}.")


def _size(release: Release) -> Use:
    if release.edge_count is None:
        return Use("Density", "unknown", "The method gives no interval for the number of edges.")
    value, low, high = release.edge_count
    usable = _grade((high - low) / 2, value)
    known = {"yes": "is known well", "roughly": "is known roughly", "no": "is lost in the noise"}
    return Use(
        "Density", usable, f"The number of edges {known[usable]}: {low:,.0f} to {high:,.0f}."
    )


def _degrees(release: Release) -> Use:
    if release.degrees is None or release.degree_intervals is None:
        return Use("Members' degrees", "unknown", "The method gives no intervals for degrees.")
    margin = float(np.median(np.diff(release.degree_intervals))) / 2
    usable = _grade(margin, mean := float(release.degrees.mean()))
    advice = "; only the largest stand out from the noise" * (usable == "no")
    reason = (
        f"A member's degree is known to within about {margin:.1f}, where the mean is {mean:.1f}"
    )
    return Use("Members' degrees", usable, f"{reason}{advice}.")


def _grade(margin: float, value: float) -> Grade:
    if value <= 0 or margin > ROUGH_MARGIN * value:
        return "no"
    return "yes" if margin <= GOOD_MARGIN * value else "roughly"
