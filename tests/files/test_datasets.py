import gzip
import io
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from zipfile import ZipFile

import pytest

from ldp_common.errors import InputError
from simulator.files import DATASETS, read_graph
from tests.files.helpers import named_edges, pairs

GZIPPED = gzip.compress(b"0 1\n1 2\n")


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """The folder that a local server publishes in place of every data set's publisher."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LDPGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        for name, dataset in DATASETS.items():
            url = f"http://127.0.0.1:{server.server_port}/{dataset.url.rpartition('/')[2]}"
            monkeypatch.setitem(DATASETS, name, dataset._replace(url=url, nodes=3, edges=2))
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield folder
        server.shutdown()
        thread.join()


def publish(site, name, content):
    path = site / DATASETS[name].url.rpartition("/")[2]
    path.write_bytes(content)
    return path


def zipped():
    archive = io.BytesIO()
    with ZipFile(archive, "w") as files:
        files.writestr("set/set_target.csv", "id,target\n0,5\n")
        files.writestr("set/set_edges.csv", "id_1,id_2\n0,1\n1,2\n")
    return archive.getvalue()


@pytest.mark.parametrize("name", DATASETS)
def test_downloads_once(site, name):
    published = publish(site, name, zipped() if DATASETS[name].url.endswith("zip") else GZIPPED)
    assert named_edges(read_graph(name).graph) == pairs("0 1", "1 2")
    published.unlink()
    assert DATASETS[name].credit in read_graph(name).notes()[0]
    assert named_edges(read_graph(name).graph) == pairs("0 1", "1 2")


@pytest.mark.parametrize("name", ["facebook", "lastfm"])
@pytest.mark.parametrize(
    "content", [None, b"", GZIPPED[:-5], b"<html>Sign in</html>", gzip.compress(b"0 1\n")]
)
def test_failed_download_caches_nothing(site, tmp_path, name, content):
    if content is not None:
        publish(site, name, content)
    with pytest.raises(InputError, match=r"cannot download http://127\.0\.0\.1"):
        read_graph(name)
    assert not list((tmp_path / "cache").iterdir())


def test_a_file_wins_over_a_name_but_a_folder_does_not(site, tmp_path):
    (tmp_path / "facebook").write_text("a b\n")
    assert named_edges(read_graph("facebook").graph) == pairs("a b")
    assert "SNAP" not in " ".join(read_graph("facebook").notes())
    (tmp_path / "brightkite").mkdir()
    publish(site, "brightkite", GZIPPED)
    assert read_graph("brightkite").graph.nodes == 3
