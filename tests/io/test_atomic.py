import os
import stat
import struct

import pandas as pd
import pytest

from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.table.writer import write_csv


def test_failed_write_keeps_old_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(HomeactError, match="No space"), write_atomically(path) as temporary_path:
        temporary_path.write_text("ne")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


def write_with_umask(path, umask):
    previous_umask = os.umask(umask)
    try:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(b"frames")
            mode_while_writing = temporary_path.stat().st_mode
    finally:
        os.umask(previous_umask)
    assert path.stat().st_mode == mode_while_writing
    return stat.S_IMODE(mode_while_writing)


@pytest.mark.parametrize("name", ["clip.mp4", "entry.npz", "frames.npy", "report.html", "a.PNG"])
@pytest.mark.parametrize(
    ("umask", "directory_mode", "expected_mode"),
    [
        (0o022, 0o755, 0o600),
        (0o077, 0o2775, 0o600),
        (0o002, 0o755, 0o660),
        (0o027, 0o755, 0o640),
        (0o022, 0o2775, 0o640),
        (0o000, 0o755, 0o666),
    ],
)
def test_images_and_poses_are_private_unless_sharing_is_configured(
    tmp_path, name, umask, directory_mode, expected_mode
):
    tmp_path.chmod(directory_mode)
    assert write_with_umask(tmp_path / name, umask) == expected_mode


def test_nav2_masks_follow_umask(tmp_path):
    assert write_with_umask(tmp_path / "keepout_mask.pgm", 0o022) == 0o644


def test_default_acl_determines_permissions(tmp_path):
    # Linux's binary form of `user::rw-,group::r--,other::r--`.
    entries = [struct.pack("<HHi", tag, bits, -1) for tag, bits in ((1, 6), (4, 4), (32, 4))]
    try:
        os.setxattr(tmp_path, "system.posix_acl_default", struct.pack("<I", 2) + b"".join(entries))
    except (AttributeError, OSError):
        pytest.skip("this file system has no POSIX ACLs")
    assert write_with_umask(tmp_path / "clip.mp4", 0o022) == 0o644


def test_write_csv_escapes_formulas_but_not_numbers(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"=a": ["=1+1", "@x", "-3", "ok"], "b": -1.5}))
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=a,b", "'=1+1,-1.5", "'@x,-1.5", "-3,-1.5", "ok,-1.5"]
