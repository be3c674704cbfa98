import pytest

from rlaudit.core.errors import InputError
from rlaudit.data.records import read_records
from rlaudit.data.sources import find_sources


@pytest.fixture
def folder(tmp_path):
    for name in ("s10/a.jsonl", "s9/a.jsonl", "s9/notes.txt", ".hidden/a.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f'{{"name": "{name}"}}\n')
    return tmp_path


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("pattern", ["", "/", "/s*", "/s*/a.jsonl"])
def test_folders_and_globs(folder, scheme, pattern):
    sources = find_sources(f"{scheme}{folder}{pattern}")
    names = [row["name"] for source in sources for row in read_records(source, {})]
    assert names == ["s9/a.jsonl", "s10/a.jsonl"]
    assert not any(source.is_named for source in sources)


def test_a_loop_of_links_ends(folder):
    (folder / "s9/up").symlink_to(folder)
    assert len(find_sources(str(folder))) == 2


def test_the_stamp_follows_the_content(folder):
    [before] = find_sources(str(folder / "s9"))
    (folder / "s9/a.jsonl").write_text("{}\n")
    assert find_sources(str(folder / "s9"))[0].stamp != before.stamp


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("{}/nothing", "does not exist"),
        ("{}/*.csv", "does not exist"),
        ("{}/s9/notes.txt", r"must end in \.jsonl"),
        ("nosuchscheme://a", "Cannot list"),
        ("", "empty"),
    ],
)
def test_nothing_to_read(folder, argument, message):
    with pytest.raises(InputError, match=message):
        find_sources(argument.format(folder))
