import pytest

from steward.atomic import atomic_path, write_atomically


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    write_atomically(path := tmp_path / "new" / "file", b"old", durable=True)
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    def copy():
        with atomic_path(tmp_path / "copy") as draft:
            write_atomically(draft / "file", b"content")
            found.append((tmp_path / "copy").exists())

    found = []
    copy()
    with pytest.raises(OSError):
        copy()
    assert found == [False, True]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["copy", "file"]
