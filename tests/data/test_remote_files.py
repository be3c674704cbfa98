import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import fsspec
import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from rlaudit.core.errors import InputError
from rlaudit.data.records import read_records, read_rows, record_of
from rlaudit.data.sources import find_sources

ROWS = [{"n": n} for n in range(3)]


@pytest.fixture
def site(tmp_path):
    """It sends only whole files."""
    pytest.importorskip("aiohttp")
    pd.DataFrame(ROWS).to_json(tmp_path / "1.jsonl", orient="records", lines=True)
    pd.DataFrame(ROWS).to_parquet(tmp_path / "2.parquet")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", ["1.jsonl", "2.parquet", "1.jsonl?signature=a.b"])
def test_a_file_on_a_web_server(site, name):
    [source] = find_sources(f"{site}/{name}")
    assert (source.path, source.is_named) == (f"{site}/{name}", True)
    assert list(read_records(source, {})) == ROWS
    assert [record_of(entry) for _, entry in read_rows(source, {2: 16})] == ROWS[2:]


def test_a_page_of_links_and_a_missing_file(site):
    assert [list(read_records(s, {})) for s in find_sources(f"{site}/")] == [ROWS, ROWS]
    with pytest.raises(InputError, match=r"3\.jsonl"):
        find_sources(f"{site}/3.jsonl")


class Hosted(MemoryFileSystem):
    """Like FTP and SFTP, its names leave out the host."""

    protocol = "hosted"

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + fsspec.utils.infer_storage_options(path)["path"].strip("/")


@pytest.mark.parametrize("tail", ["/logs/1.jsonl", "/logs", "/logs/", "/logs/*.jsonl"])
def test_a_url_keeps_its_host(tail):
    fsspec.register_implementation("hosted", Hosted)
    memory = fsspec.filesystem("memory")
    memory.pipe("/logs/1.jsonl", b'{"n": 0}\n')
    try:
        [source] = find_sources(f"hosted://me:pw@logs:21{tail}")
        assert source.path == "hosted://me:pw@logs:21/logs/1.jsonl"
        assert list(read_records(source, {})) == ROWS[:1]
    finally:
        memory.rm("/logs", recursive=True)
