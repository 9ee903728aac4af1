"""The folder that can be handed over whole. Only a release and public facts go into it."""

import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ldp_common.arrays import Flags, Floats, Ints
from ldp_common.errors import InputError
from ldp_common.files import as_cell
from ldp_server.engine.release import Release
from ldp_server.export.edge_lists import edge_list
from ldp_server.export.tables import member_table, numbers
from ldp_server.export.verdict import uses

FORMAT_VERSION = 1
FILES = ("synthetic.edges", "members.tsv", "release.html", "release.json")
COMMUNITIES_SHOWN, MEMBERS_SHOWN = 12, 3
PER_MEMBER = ("communities", "degrees", "labels", "confidence", "degree_intervals", "sides")


def among_joined[Name](
    names: Sequence[Name], release: Release, joined: Flags | None
) -> tuple[Sequence[Name], Release]:
    """The members who joined, and the release renumbered over them alone."""
    if joined is None or joined.all():
        return names, release
    number = np.cumsum(joined) - 1
    parts = {
        part: values[joined]
        for part in PER_MEMBER
        if (values := getattr(release, part)) is not None
    }
    if release.suspects is not None:
        parts["suspects"] = number[release.suspects[joined[release.suspects]]]
    if release.arcs is not None:
        parts["arcs"] = number[release.arcs[joined[release.arcs].all(axis=1)]]
    edges = number[release.edges[joined[release.edges].all(axis=1)]]
    return list(compress(names, joined.tolist())), replace(release, edges=edges, **parts)


def write_release(
    folder: Path,
    names: Sequence[str],
    release: Release,
    *,
    method: str,
    trust: str = "local",
    epsilon_device: float | None = None,
    group_size: int = 1,
    joined: Flags | None = None,
    label_set: Sequence[str] | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Write the four files, and return what `release.json` holds.

    The caller vouches that the guarantee is true. `names` is the whole roster, in its order.
    The folder must hold nothing else, and an earlier release in it is replaced only by `force`.
    """
    check_folder(folder, force)
    invited = slice(None) if release.sides is None else release.sides == 0
    turnout = 1.0 if joined is None else float(joined[invited].mean())
    names, release = among_joined(names, release, joined)
    guarantee = release.guarantee
    record = {
        "format_version": FORMAT_VERSION,
        "method": method,
        "guarantee": {
            "epsilon": guarantee.epsilon,
            "delta": guarantee.delta,
            "protects": guarantee.neighbours.value,
            "trust": trust,
            "epsilon_device": epsilon_device if trust == "local" else None,
            "group_size": group_size,
            **({"label_epsilon": guarantee.label_epsilon} if guarantee.label_epsilon else {}),
        },
        "members": len(names),
        "turnout": turnout,
        "synthetic_edges": len(release.links),
        **estimates(release, turnout),
    }
    columns = _columns(release, label_set)
    header = ["member", *columns]
    page = _template().render(
        record, header=header, communities=_largest_communities(names, release)
    )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        edges, members, html, summary = drafts = [Path(scratch, name) for name in FILES]
        with edges.open("wb") as file:
            file.writelines(edge_list(names, release.links))
        members.write_bytes(
            "\t".join(header).encode() + b"\n" + member_table(names, *columns.values())
        )
        html.write_text(page, "utf-8")
        summary.write_text(json.dumps(record, indent=2, allow_nan=False) + "\n", "utf-8")
        # release.json goes first and comes last, so that finding it means that the rest match it.
        (folder / summary.name).unlink(missing_ok=True)
        for draft in drafts:
            draft.replace(folder / draft.name)
    return record


def estimates(release: Release, turnout: float) -> dict[str, Any]:
    """How well it went, as far as the release itself can say."""
    judged = uses(release, turnout)
    return {
        "edges": _interval(release.edge_count),
        "modularity": _interval(release.modularity),
        "verdict": " ".join(use.reason for use in judged),
        "uses": [use._asdict() for use in judged],
    }


def member_estimates(release: Release) -> dict[str, Ints | Floats]:
    """The numeric columns of `members.tsv`, as far as the method has them."""
    low, high = (None, None) if release.degree_intervals is None else release.degree_intervals.T
    columns = {
        "community": release.communities,
        "confidence": release.confidence,
        "degree": release.degrees,
        "degree_low": low,
        "degree_high": high,
    }
    return {name: values for name, values in columns.items() if values is not None}


def check_folder(folder: Path, force: bool) -> None:
    """Refuse a folder that would not be a release and nothing else."""
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise InputError(f"cannot write a release into {folder}: it is not a folder")
    held = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    if others := sorted(held.difference(FILES)):
        raise InputError(
            f"{folder} holds {others[0]}, and a release must be safe to hand over whole; "
            "move that away, or choose another folder"
        )
    if held and not force:
        raise InputError(f"{folder} already holds a release; pass --force to replace it")


def _interval(estimate: Floats | None) -> dict[str, float] | None:
    if estimate is None:
        return None
    return dict(zip(("value", "low", "high"), estimate.round(4).tolist(), strict=True))


def _columns(release: Release, label_set: Sequence[str] | None) -> dict[str, list[str]]:
    columns = {name: numbers(values) for name, values in member_estimates(release).items()}
    if release.sides is not None:
        columns["label"] = [("member", "item")[side] for side in release.sides.tolist()]
    if label_set is None and release.label_names is not None:
        label_set = release.label_names.tolist()
    if release.labels is not None and label_set is not None:
        cells = [*map(as_cell, label_set), ""]  # -1 is no label
        columns["label"] = [cells[label] for label in release.labels.tolist()]
    return columns


def _largest_communities(names: Sequence[str], release: Release) -> list[dict[str, Any]]:
    """Each with its size, its mean confidence and its best-connected members."""
    if release.communities is None:
        return []
    degrees = np.bincount(release.edges.ravel(), minlength=len(names))
    labels, sizes = np.unique(release.communities, return_counts=True)
    rows = []
    for label in labels[np.argsort(-sizes, kind="stable")[:COMMUNITIES_SHOWN]].tolist():
        members = np.flatnonzero(release.communities == label)
        leading = members[np.argsort(-degrees[members], kind="stable")[:MEMBERS_SHOWN]]
        confidence = None if release.confidence is None else release.confidence[members].mean()
        examples = [names[member] for member in leading]
        rows.append(
            {"number": label, "size": len(members), "confidence": confidence, "examples": examples}
        )
    return rows


def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("ldp_server.export")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["whole"] = "{:,.0f}".format
    return environment.get_template("release.html")
