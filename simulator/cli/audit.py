"""Measure a lower bound on what each method really reveals about an edge.

It guesses which pairs are edges from a method's reports or release, and exits 1 if the guesses
are better than epsilon allows. A pass is evidence, not proof.

examples:
  ldp-sim audit
  ldp-sim audit --method cascade --epsilon 2 --effort 10
"""

import argparse
import math

from ldp_client.core.epsilon import millionths
from ldp_common.errors import InputError
lazy from simulator.audit import FALSE_ALARM, TRIANGLES, audit_each, private_methods, slow_methods
lazy from simulator.audit.guessing import Effort

_ROW = "{:<12} {:>6} {:>9}  {:<7} {:>9} {:>9}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--method", help="a name or a .py file (default: all but the slow methods)")
    which.add_argument("--all", action="store_true", help="audit the slow methods too")
    parser.add_argument(
        "--epsilon", default="1", help="the loss to claim for an edge, or for a person (default: 1)"
    )
    parser.add_argument(
        "--effort",
        type=float,
        default=1.0,
        metavar="TIMES",
        help="run this many times as long, for a tighter bound (default: 1)",
    )


def execute(args: argparse.Namespace) -> int:
    epsilon = millionths(args.epsilon)
    if not 0 < args.effort < math.inf:
        raise InputError(f"--effort must be a positive number, not {args.effort}")

    effort = Effort(Effort.seconds * args.effort, math.ceil(Effort.pairs * args.effort))
    left_out = [] if args.method or args.all else slow_methods()
    everything = [m for m in [*private_methods(), TRIANGLES] if m not in left_out]
    methods = [args.method] if args.method else everything
    leaking = []
    for row, finding in enumerate(audit_each(methods, epsilon, effort)):
        if row == 0:
            print(
                _ROW.format(
                    "method", "claim", "at least", "verdict", "right", "wrong", "surest game"
                )
            )
        best, verdict = finding.best, "LEAKS" if finding.leaks else "passes"
        figures = f"{finding.claim:g}", f"{finding.bound:.3f}", verdict
        guesses = f"{best.right:,}", f"{best.wrong:,}", best.game
        print(_ROW.format(finding.method, *figures, *guesses), flush=True)
        if finding.leaks:
            leaking.append(finding.method)
    verdict = f"Above the claim: {', '.join(leaking)}." if leaking else "No leak was found."
    print(f"\n{verdict} The bounds hold together with {1 - FALSE_ALARM:.1%} confidence.")
    if left_out:
        print(f"Not audited without --all, as they are slow: {', '.join(left_out)}.")
    return 1 if leaking else 0
