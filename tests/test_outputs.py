"""Where results go: descriptors, folders that cannot be written, and network file systems."""

import errno
import os
import sys
from pathlib import Path

import pytest

from nbcli.support.files import replacing
from nbcli.tables import table

fcntl = pytest.importorskip("fcntl")


@pytest.mark.parametrize("through_link", [False, True])
def test_a_descriptor_that_appends_keeps_the_earlier_content(through_link, cli):
    cli("train play.csv --model nb")
    Path("all.csv").write_text("earlier\n")
    with Path("all.csv").open("ab") as stream:  # as the shell opens it for >>
        Path("stdout").symlink_to(name := f"/dev/fd/{stream.fileno()}")
        cli(f"predict model.joblib new.csv -o {'stdout' if through_link else name}")
    assert Path("all.csv").read_text() == "earlier\n" + cli("predict model.joblib new.csv").out


@pytest.mark.skipif(sys.platform != "linux", reason="not even root can write in Linux's /proc")
@pytest.mark.parametrize(
    "command",
    [
        "train play.csv -o",
        "update model.joblib play.csv -o",
        "merge model.joblib model.joblib -o",
        "predict model.joblib new.csv -o",
        "explain model.joblib new.csv -o",
        "evaluate model.joblib play.csv -o",
        "evaluate model.joblib play.csv --report",
        "compare play.csv -o",
        "compare play.csv --predictions",
        "check play.csv -o",
        "drift model.joblib play.csv -o",
        "init play.csv -o",
    ],
)
def test_a_folder_that_cannot_be_written_is_found_before_reading(command, cli, monkeypatch):
    cli("train play.csv --model nb")
    monkeypatch.setattr(table, "load_sources", lambda *_: pytest.fail("the data was read"))
    assert "Cannot write /proc/out" in cli(command, "/proc/out", code=1).err


def test_the_lock_suits_nfs_and_smb(tmp_path, monkeypatch):
    flock, locked = fcntl.flock, []

    def as_nfs(descriptor, operation):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "NFS locks only what is open for writing")
        flock(descriptor, operation)
        locked.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(fcntl, "flock", as_nfs)
    with replacing(tmp_path / "out") as stream:
        assert locked
        assert os.fstat(stream.fileno()).st_ino not in locked  # SMB refuses writes to those
        stream.write(b"saved")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"saved"]


def test_a_mount_with_no_locks_is_written_all_the_same(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with replacing(tmp_path / "out") as stream:
        stream.write(b"saved")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"saved"]
