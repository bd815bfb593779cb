import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import celwright
from celwright.batch.planner import ConversionRules, plan_jobs
from celwright.media.image_reader import IMAGE_SUFFIXES
from celwright.media.image_writer import WRITE_FORMATS
from tests.odd_files import PHOTO

CARTOON_RULES = ConversionRules("images", IMAGE_SUFFIXES, WRITE_FORMATS, "cartoon")


def test_default_output_is_beside_the_input(cli):
    Path("album").mkdir()
    PHOTO.save("album/photo.jpg")
    result = cli("cartoonize", "album/photo.jpg")
    assert (result.status, result.out, result.err) == (0, [str(Path("album/photo.cartoon.jpg"))], [])
    assert Image.open(result.out[0]).format == "JPEG"


def test_flags_match_keyword_arguments(cli):
    PHOTO.save("photo.png")
    options = {"strength": 1.5, "ink": 0.5, "color": 2, "scale": 1.5, "tile": 64, "threads": 1, "device": "cpu"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    result = cli("cartoonize", "--style", "comic", "--style", "flat", "photo.png", "--quiet", *flags)
    assert (result.status, result.out) == (0, [])
    assert np.array_equal(Image.open("photo.cartoon.png"), celwright.cartoonize(PHOTO, ["comic", "flat"], **options))


@pytest.mark.parametrize("target", ["other.png", "photo.png"])
def test_existing_file_is_replaced_only_with_overwrite(cli, target):
    PHOTO.save("photo.png")
    PHOTO.save("other.png")
    before = Path(target).read_bytes()
    result = cli("cartoonize", "photo.png", "-o", target)
    assert (result.status, result.err) == (1, [f"celwright: {target}: already exists; pass --overwrite to replace it"])
    assert Path(target).read_bytes() == before
    assert cli("cartoonize", "photo.png", "-o", target, "--overwrite").status == 0
    assert Path(target).read_bytes() != before


def test_batch_continues_after_invalid_input(cli):
    Path("in/deep").mkdir(parents=True)
    Path("empty").mkdir()
    Path("in/a.jpg").write_text("no")
    for name in ("b.png", "b.gif", "deep/b.png", "._b.png", "old.cartoon.png"):
        PHOTO.save(f"in/{name}")
    result = cli("cartoonize", "in", "empty", "missing.png", "-o", "out")
    assert result.status == 1
    assert result.err[0] == "celwright: skipped 1 file: 1 named like an earlier result"
    assert [line.split(": ")[1] for line in result.err[1:]] == [str(Path("in/a.jpg")), "empty", "missing.png"]
    assert result.out == [
        str(Path("out", name)) for name in ("b.gif.cartoon.png", "b.cartoon.png", "deep/b.cartoon.png")
    ]


@given(
    st.lists(st.from_regex(r"(x/|y/)?(a|A|a-2)(\.cartoon)?\.(png|PNG|gif)", fullmatch=True), min_size=1, unique=True),
    st.sampled_from([None, "x/"]),
)
def test_output_paths_collide_with_no_output_or_input(names, output):
    jobs = plan_jobs([Path(name) for name in names], output, CARTOON_RULES).jobs
    targets = {str(job.target).lower() for job in jobs}
    assert len(targets) == len(jobs) >= sum(".cartoon" not in name for name in names)
    assert not targets & {str(job.source).lower() for job in jobs}


def test_repeated_glob_skips_earlier_outputs():
    [job] = plan_jobs([Path("a.cartoon.jpg"), Path("a.jpg")], None, CARTOON_RULES).jobs
    assert (job.source, job.target) == (Path("a.jpg"), Path("a.cartoon.jpg"))


@pytest.mark.parametrize(
    "flags",
    [
        *(["--ink", "3"], ["--strength", "nan"], ["--color=-1"], ["--scale", "big"], ["--scale", "0"]),
        *(["--tile", "5"], ["--threads", "0"], ["--device", "tpu"], ["--nonsense"]),
        *(["-o", "out.xyz"], ["--output=-"], ["photo.png", "-o", "out.png"]),
    ],
    ids=" ".join,
)
def test_usage_error_exits_2(cli, flags):
    PHOTO.save("photo.png")
    result = cli("cartoonize", "photo.png", *flags)
    assert (result.status, len(result.err), os.listdir()) == (2, 1, ["photo.png"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--style", "comik"], "comik: no such file or built-in style; the nearest style is comic"),
        (["--style", "gone.png"], "gone.png: No such file"),
        (["--style", "two\nlines.png"], "two\\nlines.png: "),
        (
            ["--model", "slow"],
            "slow: no such file, and not a shipped model (best, fast, lines-fast, lines-screentone, shape-best)",
        ),
        (["--model", "photo.png"], "photo.png: not a celwright model file"),
        (["--device", "cuda"], "CUDA is not available"),
        (["-o", "photo.png/out.png"], "photo.png/out.png: Not a directory"),
    ],
)
def test_failure_prints_one_error_line(cli, flags, message):
    PHOTO.save("photo.png")
    result = cli("cartoonize", "photo.png", *flags)
    assert (result.status, len(result.err), os.listdir()) == (1, 1, ["photo.png"])
    assert message in result.err[0]


@pytest.mark.parametrize(("error", "status"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt(), 130)])
def test_failed_write_keeps_the_old_file_and_no_partial(cli, monkeypatch, error, status):
    PHOTO.save("photo.png")
    Path("out.png").write_text("old")

    def save_partially(image, stream, *arguments, **options):
        stream.write(b"half")
        raise error

    monkeypatch.setattr(Image.Image, "save", save_partially)
    assert cli("cartoonize", "photo.png", "-o", "out.png", "--overwrite").status == status
    assert (sorted(os.listdir()), Path("out.png").read_text()) == (["out.png", "photo.png"], "old")


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_sigkill_while_writing_leaves_no_output(tmp_path):
    PHOTO.save(tmp_path / "photo.png")
    script = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); import celwright.__main__"
    killed = subprocess.run([sys.executable, "-c", script, "cartoonize", "photo.png"], cwd=tmp_path, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert not (tmp_path / "photo.cartoon.png").exists()


def test_main_help_lists_every_command(cli):
    listed = [line.split()[0] for line in cli("--help").out if line.startswith("  ") and "celwright " not in line[:18]]
    assert {"cartoonize", "lines", "draw", "dataset", "serve", "train", "export", "evaluate", "styles"} <= set(listed)
    assert all(cli(name, "--help").out[0].startswith(f"Usage: celwright {name}") for name in listed)


def test_styles_are_listed_with_the_default_first(cli):
    names = [line.split()[0] for line in cli("styles").out]
    assert len(names) >= 8
    assert np.array_equal(celwright.cartoonize(PHOTO), celwright.cartoonize(PHOTO, names[0]))


def test_missing_train_extra_prints_install_advice(cli, monkeypatch):
    monkeypatch.setattr("celwright.errors.find_spec", lambda name: None)
    result = cli("train", "fast")
    assert result.status == 1
    assert "[train]" in result.err[0]
