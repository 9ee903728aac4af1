"""Public graphs by name, downloaded once from their publishers."""

import io
import os
import zlib
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile
lazy from http.client import HTTPException
lazy from urllib.request import urlopen

lazy from platformdirs import user_cache_dir

from ldp_common.errors import InputError
from ldp_common.files import MIB, read_limited
from simulator.files.lists import read_edge_list
from simulator.files.reading import Hints, simplify
from simulator.files.storage import Document, Readable, replacing, unpacked

CACHE_VARIABLE = "LDPGRAPH_CACHE"
MAX_DOWNLOAD = 64 * MIB
TIMEOUT_SECONDS = 30


class Dataset(NamedTuple):
    url: str
    credit: str
    nodes: int
    edges: int


_SNAP = "https://snap.stanford.edu/data/"
DATASETS = {
    "facebook": Dataset(
        _SNAP + "facebook_combined.txt.gz", "McAuley and Leskovec, 2012", 4_039, 88_234
    ),
    "lastfm": Dataset(_SNAP + "lastfm_asia.zip", "Rozemberczki and Sarkar, 2020", 7_624, 27_806),
    "github": Dataset(
        _SNAP + "git_web_ml.zip", "Rozemberczki, Allen and Sarkar, 2019", 37_700, 289_003
    ),
    "brightkite": Dataset(
        _SNAP + "loc-brightkite_edges.txt.gz", "Cho, Myers and Leskovec, 2011", 58_228, 214_078
    ),
}


def locate(source: Readable) -> tuple[Readable, list[str]]:
    """The file at `source` or, failing that, a copy of the data set so named, and its credit."""
    if not isinstance(source, str | os.PathLike):
        return source, []
    path = Path(source)
    name = str(source).lower()
    if name in DATASETS and not path.is_file():
        return _cached(name), [f"Data from SNAP: cite {DATASETS[name].credit}."]
    if not path.exists():
        raise InputError(f"no such file, and not one of the data sets {', '.join(DATASETS)}")
    return path, []


def _cached(name: str) -> Path:
    path = Path(os.environ.get(CACHE_VARIABLE) or user_cache_dir("ldpgraph"), f"{name}.edges")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        edges = _download(DATASETS[name])
        with replacing(path) as stream:
            stream.write(edges)
    return path


def _download(dataset: Dataset) -> bytes:
    """The edge list, once it is seen to have the known numbers of nodes and edges."""
    try:
        with urlopen(dataset.url, timeout=TIMEOUT_SECONDS) as response:
            archive = read_limited(response, lambda: MAX_DOWNLOAD)
        edges = _edges_in_zip(archive) if dataset.url.endswith(".zip") else unpacked(archive)
        graph = simplify(read_edge_list(Document(edges), Hints()), "edges").graph
        if (graph.nodes, len(graph.edges)) != (dataset.nodes, dataset.edges):
            raise InputError(
                f"it has {graph.nodes:,} nodes and {len(graph.edges):,} edges, "
                f"not {dataset.nodes:,} and {dataset.edges:,}"
            )
    except (OSError, EOFError, HTTPException, BadZipFile, zlib.error, InputError) as error:
        raise InputError(
            f"cannot download {dataset.url} ({error}). "
            "Fetch it yourself and give the edge list's path"
        ) from None
    return edges


def _edges_in_zip(archive: bytes) -> bytes:
    with ZipFile(io.BytesIO(archive)) as files:
        for member in files.namelist():
            if member.endswith("_edges.csv") and not member.startswith("__MACOSX"):
                return read_limited(files.open(member), lambda: MAX_DOWNLOAD)
    raise InputError("it holds no edge list")
