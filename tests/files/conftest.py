import pytest

from simulator.files import read_graph


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save text or bytes under a name, and read the file as a graph."""
    folder = tmp_path_factory.mktemp("files")

    def read(content, name="graph.txt", **options):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path, **options)

    return read
