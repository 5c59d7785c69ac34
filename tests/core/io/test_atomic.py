from pathlib import Path

import pytest

from specrec_core.io.atomic import open_atomic_path


def test_target_appears_on_exit_with_default_permissions(tmp_path):
    (tmp_path / "plain").touch()
    with open_atomic_path(tmp_path / "a.txt") as temporary_path:
        temporary_path.write_text("new")
        assert not (tmp_path / "a.txt").exists()
    assert (tmp_path / "a.txt").read_text() == "new"
    assert (tmp_path / "a.txt").stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.txt", "plain"]


def test_exception_keeps_old_file_and_removes_temporary_files(tmp_path):
    (tmp_path / "a").write_text("old")
    with (
        pytest.raises(KeyboardInterrupt),
        open_atomic_path(tmp_path / "a", overwrite=True) as temporary_path,
    ):
        temporary_path.write_text("partial")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_concurrently_created_file_is_not_overwritten(tmp_path):
    with pytest.raises(FileExistsError), open_atomic_path(tmp_path / "a") as temporary_path:
        temporary_path.write_text("new")
        (tmp_path / "a").write_text("concurrent")
    assert (tmp_path / "a").read_text() == "concurrent"


def test_directory_replaces_directory(tmp_path):
    for name in ("old", "new"):
        with open_atomic_path(tmp_path / "a", overwrite=True) as temporary_path:
            temporary_path.mkdir()
            (temporary_path / name).touch()
    assert [file.name for file in tmp_path.rglob("*")] == ["a", "new"]


def test_missing_directory_error_names_directory(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match="missing does not exist"),
        open_atomic_path(tmp_path / "missing/a"),
    ):
        pass


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_error_names_file(tmp_path):
    with (
        pytest.raises(OSError, match="a: the disk is full"),
        open_atomic_path(tmp_path / "a") as temporary_path,
    ):
        temporary_path.symlink_to("/dev/full")
        temporary_path.write_text("more")
    assert not list(tmp_path.iterdir())


def test_file_does_not_replace_directory(tmp_path):
    (tmp_path / "a").mkdir()
    with (
        pytest.raises(FileExistsError, match="is a directory"),
        open_atomic_path(tmp_path / "a", True) as temporary_path,
    ):
        temporary_path.touch()
    assert (tmp_path / "a").is_dir()
