"""A damaged file gives a sound graph or an `InputError`. FUZZ_ROUNDS makes the search longer."""

import io
import os
import random
import re
from contextlib import suppress

import numpy as np
import pytest
import scipy.sparse as sp

from ldp_common.errors import InputError
from simulator.files import read_graph, read_labels
from simulator.files.labels import read_roster
from simulator.files.timed import read_events
from tests.files.test_formats import FILES, parquet, saved, workbook

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "25"))
TOKENS = [
    *" \t\n\r,;|\"'#%*[]{}<>=-:0\0é²\u0663",
    *["", "9" * 30, "1e999", "-1", "nan", "NA", "null", "true", "[]", "{}", "->", "id", "source"],
]
SEEDS = FILES | {
    "named.csv": 'Calls\nid,from,to,date\n1,a,"b c",2024-01-01\n2,a,d,20240105\n3,d,a,2024-02-01\n',
    "bare.txt": "# note\n1 2 5 100\n2 3 1 200\n3 4 2 300\n4 5 1 400\n5 1 3 500\n1 3 1 600\n",
    "counts.txt": "4 3\n1 2\n2 3\n3 4\n",
    "sides.csv": "userId,movieId\n1,1\n1,2\n2,1\n",
    "sides.net": "*Vertices 3 2\n*Matrix\n1\n1\n",
    "names.json": '[{"name": "a"}, {"name": "1"}]',
}
BINARY = {
    "a.xlsx": workbook(Edges=[["from", "to"], [1, 2]]),
    "a.parquet": parquet(source=["a", "b"], target=[1, 2]),
    "a.npz": saved(lambda file: sp.save_npz(file, sp.csr_array(np.eye(3, k=1)), False)),
}


def damaged(name, rng):
    if name in BINARY:
        data = bytearray(BINARY[name])
        data[rng.randrange(len(data))] = rng.randrange(256)
        return bytes(data)
    pieces = re.findall(r"\w+|\W", SEEDS[name])
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(pieces) + 1)
        pieces[start : start + rng.choice([0, 1, 1, 2, 9])] = [rng.choice(TOKENS + pieces)]
    return "".join(pieces).encode()


@pytest.mark.parametrize("name", [*SEEDS, *BINARY])
def test_damaged_files(name):
    rng = random.Random(name)
    for _ in range(ROUNDS):
        data = damaged(name, rng)
        for read in read_roster, read_events, lambda file: read_labels(file, ["1", "2", "a"]):
            with suppress(InputError):
                read(io.BytesIO(data))
        file = io.BytesIO(data)
        file.name = name
        with suppress(InputError):
            graph = read_graph(file).graph
            assert len(set(graph.names)) == graph.nodes > graph.edges.max()
            assert (graph.edges[:, 0] < graph.edges[:, 1]).all()
