"""Finished work goes stale when the code that made it changes, and only then."""

from types import SimpleNamespace

import pytest

from rlaudit.core import code_version
from rlaudit.core.store import Store

CODE = {
    "search": '"""Searches."""\nfrom rlaudit.text import (\n    words,\n)\n\n\ndef search():\n'
    "    from rlaudit.core.errors import InputError\n    from rlaudit.late import limit\n\n"
    '    if limit > 3:\n        raise InputError(f"Over {limit} words.")\n',
    "text/words": "SHORTEST = 2  # letters\n",
    "late": "limit = 4\n",
    "page": "TITLE = 'Overlap'\n",
    "core/errors": "class InputError(Exception): ...\n",
}
MAKER = SimpleNamespace(__module__="rlaudit.search")


@pytest.fixture
def open_store(tmp_path, monkeypatch):
    """Opens one store, over a small package with the given edits."""

    def with_edits(module="", old="", new="", **options):
        sources = CODE | ({module: CODE[module].replace(old, new)} if module else {})
        assert sources != CODE or not module
        named = {f"rlaudit.{name.replace('/', '.')}": text for name, text in sources.items()}
        monkeypatch.setattr(code_version, "_source", named.get)
        code_version._imported_by.cache_clear()
        return Store(tmp_path / "store", MAKER, **options)

    with with_edits() as store:
        store.save("a", [1, 2])
        store.path("b", ".arrow").write_bytes(b"shard")
    yield with_edits
    code_version._imported_by.cache_clear()


@pytest.mark.parametrize(
    ("edit", "is_kept"),
    [
        ((), True),
        (("search", "Searches.", "Searches a corpus."), True),
        (("search", "Over {limit} words.", "Too long."), True),
        (("text/words", "  # letters", "\n\n# characters"), True),
        (("page", "Overlap", "Copies"), True),
        (("core/errors", "Exception", "ValueError"), True),
        (("search", "> 3", "> 4"), False),
        (("search", "raise InputError", "raise KeyError"), False),
        (("text/words", "2", "3"), False),
        (("late", "4", "5"), False),
    ],
)
def test_work_is_kept_unless_its_code_changes(open_store, edit, is_kept):
    with open_store(*edit) as store:
        assert store.load("a", list[int]) == ([1, 2] if is_kept else None)
        assert store.path("b", ".arrow").exists() == is_kept


def test_work_goes_stale_with_a_library(open_store):
    with open_store(libraries=["msgspec"]) as store:
        assert store.get("a") is None


def test_a_damaged_store_starts_again(open_store, tmp_path):
    (tmp_path / "store/store.sqlite").write_bytes(b"not a database" * 99)
    with open_store() as store:
        assert store.get("a") is None
        store.put("a", b"new")
    with open_store() as store:
        assert store.get("a") == b"new"


def test_work_is_kept_when_the_run_is_interrupted(open_store):
    with pytest.raises(KeyboardInterrupt), open_store() as store:
        store.put("c", b"1")
        store.put("d", b"2")
        raise KeyboardInterrupt
    with open_store() as store:
        assert (store.get("c"), store.get("d")) == (b"1", b"2")


def test_only_the_wanted_work_is_kept(open_store):
    with open_store() as store:
        store.put("c", b"1")
        store.keep_only(["c"])
    with open_store() as store:
        assert (store.get("a"), store.get("c")) == (None, b"1")
        assert not store.path("b", ".arrow").exists()


def test_a_saved_value_loses_its_secrets(open_store):
    with open_store() as store:
        store.save("c", {"path": "https://me:hunter2pass@host/logs"})
        assert b"hunter2pass" not in store.get("c")
