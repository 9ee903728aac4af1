"""Checks on what a plug-in returns. Each refusal says what was wrong with it."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ldp_client.core.accounting import Accountant
from ldp_client.core.codec.plans import MAX_GROUPS
from ldp_client.core.epsilon import DELTA_UNIT, LARGEST, UNIT
from ldp_client.core.questions import KEEP_ALL, OUTSIDE, Bits, Counts, Plan, Question
from ldp_common.errors import InputError
from ldp_server.engine.contract import History, Outcome, RollingRound, Setting
from ldp_server.engine.release import Guarantee, Neighbours, Release
from ldp_server.graphs.edges import simple_edges

_KINDS = {"booleans": "b", "integers": "iu", "finite numbers": "iuf"}


def checked_outcome(outcome: Any, setting: Setting, history: History) -> Outcome:
    """What a protocol's step returned. The engine itself costs the questions."""
    _require(
        isinstance(outcome, tuple | list) and len(outcome) == 2 and isinstance(outcome[0], dict),
        f"step must return (state, questions) or (state, Release), not {_kind(outcome)}",
    )
    state, wanted = outcome
    for key, value in state.items():
        storable = isinstance(key, str) and np.asarray(value).dtype != object
        _require(storable, f"the state must map names to plain arrays, and {key!r} does not")
    if isinstance(wanted, Release):
        _require(history, "step returned a Release before it asked anything")
        release = checked_release(wanted, setting.nodes, len(setting.attributes.label_names))
        check_guarantee(release.guarantee, setting.guarantee)
        _check_covers(release.guarantee, setting, history)
        return state, release
    questions = wanted
    if isinstance(wanted, RollingRound):
        questions, quota = wanted.questions, wanted.quota
        _require(
            isinstance(quota, Integral) and int(quota) > 0,
            f"a quota is a whole number above 0, not {quota!r}",
        )
    _require(
        isinstance(questions, Sequence) and all(isinstance(q, Question) for q in questions),
        f"step must return a list of Counts and Bits, or a Release, not {_kind(questions)}",
    )
    _require(len(questions) > 0, "step returned no questions and no Release")
    for question in questions:
        _check_question(question, setting.nodes)
    _require(
        history or np.logical_or.reduce([question.asked for question in questions]).all(),
        "round 1 must ask every member something, since answering it is how a member joins",
    )
    return state, wanted


def checked_release(release: Any, nodes: int, labels: int = 0) -> Release:
    """With its parts as arrays, and each edge once and in order. `labels` counts the label set."""
    _require(isinstance(release, Release), f"it must return a Release, not {_kind(release)}")
    _require(isinstance(release.guarantee, Guarantee), "a Release starts with a Guarantee")
    edges = _array(release.edges, "the edges", "integers", (-1, 2), within=(0, nodes - 1))
    _require(not (edges[:, 0] == edges[:, 1]).any(), "the edges join a member to itself")
    forms: dict[str, tuple[Any, ...]] = {
        "communities": ("integers", (nodes,)),
        "degrees": ("finite numbers", (nodes,)),
        "labels": ("integers", (nodes,), (-1, labels - 1)),
        "confidence": ("finite numbers", (nodes,), (0, 1)),
        "degree_intervals": ("finite numbers", (nodes, 2)),
        "edge_count": ("finite numbers", (3,)),
        "modularity": ("finite numbers", (3,)),
        "suspects": ("integers", (-1,), (0, nodes - 1)),
    }
    parts: dict[str, Any] = {
        part: _array(value, f"the release's {part}", *form)
        for part, form in forms.items()
        if (value := getattr(release, part)) is not None
    }
    return replace(release, edges=simple_edges(*edges.T), **parts)


def check_guarantee(stated: Guarantee, allowed: Guarantee) -> None:
    epsilon, delta = stated.epsilon, stated.delta
    _require(
        isinstance(epsilon, Real) and 0 <= float(epsilon) <= allowed.epsilon,
        f"its guarantee states epsilon {epsilon}, and the budget is {allowed.epsilon:g}; "
        "use Guarantee(setting.loss)",
    )
    _require(
        isinstance(delta, Real) and 0 <= float(delta) <= allowed.delta,
        f"its guarantee states delta {delta}, and the method may use {allowed.delta:g}",
    )
    _require(
        stated.label_epsilon == allowed.label_epsilon,
        f"its guarantee states a label epsilon of {stated.label_epsilon}, and the study's is "
        f"{allowed.label_epsilon:g}; use setting.guarantee",
    )
    _require(
        isinstance(stated.neighbours, Neighbours) and stated.neighbours is allowed.neighbours,
        f"its guarantee claims to protect {stated.neighbours}, and the method protects "
        f"{allowed.neighbours}",
    )


def _check_covers(stated: Guarantee, setting: Setting, history: History) -> None:
    """Refuse a guarantee that is stronger than the questions that were asked allow."""
    accountant = Accountant.empty(setting.nodes, setting.delta)
    for number, answers in enumerate(history, 1):
        accountant = accountant.after(Plan("", number, tuple(each.question for each in answers)))
    spent = accountant.edge_loss() / UNIT
    _require(
        stated.epsilon >= spent and stated.delta == setting.delta / DELTA_UNIT,
        f"its guarantee is false: it states epsilon {stated.epsilon:g}, and its questions "
        f"cost an edge {spent:g}",
    )


def _check_question(question: Counts | Bits, nodes: int) -> None:
    _require(
        isinstance(question.epsilon, Integral) and 0 < int(question.epsilon) <= LARGEST * UNIT,
        f"a question's epsilon is a whole number of millionths, not {question.epsilon!r}",
    )
    forms: dict[str, tuple[Any, ...]] = {"asked": ("booleans", (nodes,))}
    if isinstance(question, Counts):
        forms["groups"] = ("integers", (nodes,), (OUTSIDE, MAX_GROUPS - 1))
    else:
        forms["scope"] = ("booleans", (nodes,))
        _array(question.keep, "a question's keep", "integers", (), (1, KEEP_ALL))
    for part, form in forms.items():
        value = getattr(question, part)
        _require(isinstance(value, np.ndarray), f"a question's {part} must be a NumPy array")
        _array(value, f"a question's {part}", *form)


def _array(
    value: Any,
    what: str,
    kind: str,
    shape: tuple[int, ...],
    within: tuple[float, float] = (-np.inf, np.inf),
) -> NDArray[Any]:
    """A first dimension of -1 is any length."""
    array = np.asarray(value)
    any_length = shape[:1] == (-1,)
    if any_length and array.size == 0:
        return np.zeros((0, *shape[1:]), np.int64)
    expected = array.shape[:1] + shape[1:] if any_length and array.ndim else shape
    _require(
        array.dtype.kind in _KINDS[kind] and array.shape == expected and np.isfinite(array).all(),
        f"{what} must be {kind} of shape {str(shape).replace('-1', 'any')}, not "
        f"{array.dtype} of shape {array.shape}",
    )
    _require(
        within[0] <= array.min() and array.max() <= within[1],
        f"{what} must lie from {within[0]:,} to {within[1]:,}, "
        f"not {array.min():,} to {array.max():,}",
    )
    return array.astype({"booleans": bool, "integers": np.int64}.get(kind, float), copy=False)


def _kind(value: object) -> str:
    if isinstance(value, tuple | list) and value:
        return f"a {type(value).__name__} of {', '.join(type(v).__name__ for v in value[:3])}"
    return "None" if value is None else type(value).__name__


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)
