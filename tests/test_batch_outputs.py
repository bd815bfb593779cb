"""Batch records, concurrent runs, file permissions and directory scans."""

import errno
import os
import shutil
import stat
import struct
from pathlib import Path

import pytest
from PIL import Image

from celwright.batch.stamps import ResumeStamp
from celwright.errors import OutputExistsError
from celwright.media import files
from celwright.media.directories import scan_directory
from celwright.media.locks import try_lock
from support.video import make_pan_frames, read_video, write_video

FAST = ("--model", "fast", "--scale", "native", "--threads", "1")
CARTOONIZE = ("cartoonize", "in", "-o", "out", *FAST)
OUTPUT = Path("out/a.cartoon.png")
TETRAHEDRON = "OFF\n4 4 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 2 1\n3 0 1 3\n3 0 3 2\n3 1 2 3\n"
DATASET = ("dataset", "in", "-o", "out", "--setting", "plain", "--views", "1", "--size", "64", "--subdivide", "0")

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions or symlinks")


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def write_images(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(next(iter(make_pan_frames(1, (48, 32))))).save(path)


def list_files(directory):
    return sorted(path.name for path in Path(directory).iterdir() if path.is_file())


def run_before(monkeypatch, name, action):
    """Call `action` just before the next call of `os.<name>`, as a concurrent process could."""
    original = getattr(os, name)

    def intercept(*args):
        monkeypatch.setattr(os, name, original)
        action()
        return original(*args)

    monkeypatch.setattr(os, name, intercept)


@pytest.mark.parametrize("system_call", ["fsync", "link"])
def test_interrupted_run_does_not_adopt_another_runs_output(cli, monkeypatch, system_call):
    def interrupt():
        shutil.copytree("out", "snapshot")  # the state that a kill would leave
        raise KeyboardInterrupt

    write_images("in/a.png")
    run_before(monkeypatch, system_call, interrupt)
    assert cli(*CARTOONIZE).status == 130
    shutil.copytree("snapshot", "out", dirs_exist_ok=True)
    assert cli("cartoonize", "in/a.png", "-o", OUTPUT, "--style", "comic", *FAST).status == 0
    assert "already exists" in cli(*CARTOONIZE).err[0]
    assert cli(*CARTOONIZE, "--overwrite").out == [str(OUTPUT)]
    assert list_files("out") == [OUTPUT.name]


@pytest.mark.parametrize("system_call", ["fsync", "link"])
def test_concurrent_styles_record_only_their_own_bytes(cli, monkeypatch, system_call):
    write_images("in/a.png")
    run_before(monkeypatch, system_call, lambda: cli(*CARTOONIZE, "--style", "comic"))
    assert cli(*CARTOONIZE).status == 1
    assert "already exists" in cli(*CARTOONIZE).err[0]
    assert vars(cli(*CARTOONIZE, "--style", "comic")) == {"status": 0, "out": [], "err": []}


@pytest.mark.parametrize(("result_field", "expected"), [("own", True), ("other", False), ("missing", False)])
def test_version_0_1_record_is_read(result_field, expected):
    write_images("in/a.png", OUTPUT)
    stamp = ResumeStamp(Path("in/a.png"), OUTPUT, "settings")
    stamp.path.parent.mkdir()
    ending = {"own": f" {files.hash_file(OUTPUT)}", "other": f" {'0' * 64}", "missing": ""}[result_field]
    stamp.path.write_text(f"{stamp.source_digest} absent{ending}")
    assert stamp.is_finished() == expected
    with stamp.record_writes(), files.atomic_write(OUTPUT) as stream:
        stream.write(b"new")
    assert stamp.is_finished()


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_identical_concurrent_video_runs_both_succeed(cli, monkeypatch, flags):
    write_video("in/clip.mp4", make_pan_frames(2))
    results = []
    run_before(monkeypatch, "fsync", lambda: results.append(cli(*CARTOONIZE, *flags)))
    results.append(cli(*CARTOONIZE, *flags))
    assert [(result.status, result.err) for result in results] == [(0, []), (0, [])]
    assert list_files("out") == ["clip.cartoon.mp4"]
    assert len(read_video("out/clip.cartoon.mp4")[0]) == 2


def test_only_partial_files_without_a_live_writer_are_removed():
    for name in (".celwright-a-1.part", ".celwright-a-2.part", ".celwright-a-2.lock", ".celwright-a-3.lock"):
        Path("in", name).touch()
    with files.atomic_path(Path("in/a.png")) as partial:
        files.remove_stale_partials(Path("in"))
        assert list_files("in") == [partial.with_suffix(".lock").name, partial.name]
    assert list_files("in") == ["a.png"]


@posix_only
def test_output_is_written_without_locks_or_hard_links(monkeypatch):
    def refuse(*args):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr(os, "link", refuse)
    with files.atomic_write(Path("in/a.png"), overwrite=False) as stream:
        files.remove_stale_partials(Path("in"))
        stream.write(b"first")
    with pytest.raises(OutputExistsError), files.atomic_write(Path("in/a.png"), overwrite=False):
        pass
    assert (list_files("in"), Path("in/a.png").read_bytes()) == (["a.png"], b"first")


def test_dataset_refuses_a_concurrent_run(cli):
    Path("in/a.off").write_text(TETRAHEDRON)
    Path("out").mkdir()
    with try_lock(Path("out/.celwright.lock")):
        result = cli(*DATASET)
    assert (result.status, result.err) == (1, ["celwright: out: another run is writing this data set"])
    assert os.listdir("out") == []


@pytest.mark.parametrize(("use_glob", "expected_count"), [(False, 4), (True, 5)])
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_alternating_commands_reach_a_fixed_file_count(cli, name, use_glob, expected_count):
    write_images(f"in/{name}")
    counts = []
    for _ in range(3):
        for command in ("cartoonize", "lines"):
            cli(command, *(sorted(Path("in").glob("a*")) if use_glob else ["in"]), *FAST)
        counts.append(len(list_files("in")))
    assert counts == [4, expected_count, expected_count]


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o444], ids=oct)
@pytest.mark.parametrize(("command", "output"), [("cartoonize", "a.png"), ("lines", "a.svg")])
def test_overwrite_keeps_the_mode(cli, command, output, mode):
    write_images("in/a.png")
    Path(output).touch()
    Path(output).chmod(mode)
    assert cli(command, "in/a.png", "-o", output, "--overwrite", *FAST).status == 0
    assert (stat.S_IMODE(os.stat(output).st_mode), os.path.getsize(output) > 0) == (mode, True)


@posix_only
def test_replacement_is_private_while_written_and_keeps_the_owner():
    (path := Path("a.mp4")).touch(0o600)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    with files.atomic_path(path) as partial:
        assert stat.S_IMODE(partial.stat().st_mode) == 0o600
    assert (path.stat().st_uid, path.stat().st_gid) == owner


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="needs Linux ACLs")
def test_overwrite_keeps_the_acl():
    (path := Path("a.png")).touch()
    # user::rw-, user:1234:r--, group::---, mask::r--, other::---
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, files.ACL_ATTRIBUTE, acl)
    except OSError:
        pytest.skip("the file system has no ACLs")
    with files.atomic_write(path):
        pass
    assert os.getxattr(path, files.ACL_ATTRIBUTE) == acl


@posix_only
def test_symlinked_directories_are_converted_once(cli):
    write_images("in/real/a.png", "elsewhere/b.png", "unrelated/c.png")
    links = {"in/alias": "real", "in/linked": "../elsewhere", "in/self": ".", "in/up": "..", "elsewhere/back": "../in"}
    for link, destination in links.items():
        Path(link).symlink_to(destination)
    assert vars(cli(*CARTOONIZE)) == {
        "status": 0, "out": ["out/linked/b.cartoon.png", "out/real/a.cartoon.png"], "err": [],
    }  # fmt: skip


@posix_only
def test_scan_keeps_broken_links_and_skips_pipes():
    Path("in/loop.png").symlink_to("loop.png")
    os.mkfifo("in/pipe.png")
    assert scan_directory(Path("in"), [".png"]) == ([Path("in/loop.png")], [Path("in/pipe.png")], [])


def test_skipped_files_are_counted(cli):
    write_images("in/a.png", "in/b.cartoon.png")
    for name in ("a.xmp", "b.XMP", "notes", ".DS_Store"):
        Path("in", name).touch()
    summary = "skipped 4 files: 3 not of an input type (.xmp, no extension), 1 named like an earlier result"
    assert vars(cli(*CARTOONIZE)) == {"status": 0, "out": [str(OUTPUT)], "err": [f"celwright: {summary}"]}
    assert cli(*CARTOONIZE, "--quiet").err == []


def test_dataset_counts_skipped_files(cli):
    Path("in/a.off").write_text(TETRAHEDRON)
    Path("in/b.fbx").touch()
    Path("in/SOURCES.csv").write_text("file,family\na.off,a\n")
    assert cli(*DATASET).err == ["celwright: skipped 1 file: 1 not of an input type (.fbx)"]


def test_unreadable_subdirectory_is_reported(cli, monkeypatch):
    def list_directory(path, original=os.listdir):
        if path == Path("in/private"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return original(path)

    write_images("in/a.png", "in/private/b.png")
    monkeypatch.setattr(os, "listdir", list_directory)
    expected_error = f"celwright: {Path('in/private')}: Permission denied"
    assert vars(cli(*CARTOONIZE)) == {"status": 1, "out": [str(OUTPUT)], "err": [expected_error]}
