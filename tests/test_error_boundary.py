"""Libraries' exceptions, warnings and closed streams, in the command, on a cluster and in the server."""

import errno
import io
import json
import mimetypes
import os
import socket
import sys
import threading
from pathlib import Path

import pytest

from celwright.batch.executors import BatchExecutor
from celwright.cli.console import escape_controls
from tests.test_batch_outputs import CARTOONIZE, DATASET, TETRAHEDRON, write_images


class PanicException(BaseException):
    """As a Rust extension raises."""


class ClosedWindowsPipe(io.StringIO):
    def write(self, text):
        raise OSError(errno.EINVAL, "Invalid argument")


def raise_key_error(*args, **kwargs):
    raise KeyError("tones")


def raise_own_warning(message):
    """Warn as a module of the package does."""
    import celwright.errors

    code = compile("import warnings; warnings.warn(message)", celwright.errors.__file__, "exec")
    exec(code, {"__name__": "celwright.errors", "message": message})


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("error_type", [ValueError, StopIteration, SystemExit, PanicException])
def test_library_exception_fails_only_its_input(cli, monkeypatch, error_type, threads):
    def convert(source, target, **options):
        if source.name == "a.png":
            raise error_type("two\nlines")

    write_images("in/a.png", "in/b.png")
    monkeypatch.setattr("celwright.batch.converter_spec.ConverterSpec.get_converter", lambda *_: convert)
    assert vars(cli(*CARTOONIZE[:-1], threads)) == {
        "status": 1,
        "out": [str(Path("out/b.cartoon.png"))],
        "err": [f"celwright: {Path('in/a.png')}: unexpected {error_type.__name__} (two lines)"],
    }


def test_library_exception_outside_a_batch_is_one_line(cli, monkeypatch):
    monkeypatch.setattr("celwright.styles", raise_key_error)
    assert vars(cli("styles")) == {"status": 1, "out": [], "err": ["celwright: unexpected KeyError ('tones')"]}


def test_dataset_lists_inputs_that_raised(cli, monkeypatch):
    Path("in").mkdir()
    for name in ("a.off", "b.off"):
        Path("in", name).write_text(TETRAHEDRON)
    monkeypatch.setattr("celwright.dataset.builder.MeshDrawer", raise_key_error)
    assert cli(*DATASET).err == [f"celwright: {name}.off: unexpected KeyError ('tones')" for name in "ab"]
    assert json.loads(Path("out/manifest.json").read_text())["failed"] == ["a.off", "b.off"]


def test_cluster_returns_exceptions_and_warnings():
    from distributed import LocalCluster

    def work(item):
        if item == "bad":
            raise ValueError(threading.Lock())  # cannot be pickled
        raise_own_warning(f"{item}: no texture")
        return item

    options = {
        "processes": False,
        "n_workers": 1,
        "dashboard_address": "127.0.0.1:0",
        "protocol": "tcp",
        "host": "127.0.0.1",
    }
    with LocalCluster(**options) as cluster, pytest.warns(UserWarning, match="good: no texture") as caught:
        failure, result = BatchExecutor(1, cluster.scheduler_address).run(work, ["bad", "good"])
    assert (str(failure).startswith("bad: unexpected ValueError"), result) == (True, "good")
    assert [Path(warning.filename).name for warning in caught if "no texture" in str(warning.message)] == [
        "executors.py"
    ]


def test_each_warning_is_one_escaped_line(cli, monkeypatch):
    def convert(*args, **kwargs):
        raise_own_warning("a\n\x1b[2Jb")

    write_images("in/a.png", "in/b.png")
    monkeypatch.setattr("celwright.batch.converter_spec.ConverterSpec.get_converter", lambda *_: convert)
    result = cli(*CARTOONIZE)
    assert (result.status, result.err) == (0, [r"celwright: warning: a\n\x1b[2Jb"] * 2)


@pytest.mark.skipif(os.name == "nt", reason="file names cannot hold control characters")
@pytest.mark.parametrize(("is_terminal", "expected"), [(True, r"\x1b[2J\n"), (False, "\x1b[2J\n")], ids=["tty", "pipe"])
def test_output_path_is_escaped_only_on_a_terminal(cli, monkeypatch, is_terminal, expected):
    write_images("in/\x1b[2J\n.png")
    monkeypatch.setattr(sys, "stdout", stream := io.StringIO())
    stream.isatty = lambda: is_terminal
    assert cli(*CARTOONIZE).status == 0
    assert stream.getvalue() == f"out/{expected}.cartoon.png\n"


def test_escaping_keeps_ordinary_text():
    assert escape_controls("\x9b\u202e\udc9b\r") == r"\x9b\u202e\udc9b\r"
    assert escape_controls(name := "写真\u3000é 9.41\u202fAM\u200c.png") == name


@pytest.mark.parametrize("stream", [ClosedWindowsPipe(), None], ids=["EINVAL", "no stream"])
def test_batch_finishes_with_closed_streams(cli, monkeypatch, stream):
    write_images("in/b.png", "in/c.png")
    Path("in/a.png").touch()
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "stderr", stream)
    assert (cli(*CARTOONIZE).status, len(list(Path("out").glob("*.png")))) == (1, 2)


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["lines", "--help"], ["styles"]], ids=" ".join)
def test_closed_windows_pipe_is_no_error(cli, monkeypatch, arguments):
    monkeypatch.setattr(sys, "stdout", ClosedWindowsPipe())
    assert vars(cli(*arguments)) == {"status": 0, "out": [], "err": []}


def test_canceled_upload_logs_nothing(in_process_client):
    with socket.create_connection(("127.0.0.1", in_process_client.base_url.port)) as connection:
        headers = "Host: localhost\r\nContent-Length: 1000\r\nExpect: 100-continue"
        connection.sendall(f"POST /api/uploads HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert b" 100 " in connection.recv(100)  # the handler is reading the body
        connection.sendall(b"half")
    assert in_process_client.post("/api/uploads", content=b"whole").status_code == 200


@pytest.mark.parametrize(
    ("function", "prefix"),
    [("celwright.web.uploads.read_image", "a.png: "), ("celwright.web.drawings.LineOptions", "")],
)
def test_library_exception_is_a_json_response(in_process_client, monkeypatch, function, prefix):
    monkeypatch.setattr(function, raise_key_error)
    upload_id = in_process_client.post("/api/uploads?name=a.png", content=b"x").json()["id"]
    response = in_process_client.get("/api/lines", params={"cartoon": upload_id})
    assert (response.status_code, response.json()) == (422, {"detail": f"{prefix}unexpected KeyError ('tones')"})


def test_media_types_ignore_the_system_registry(in_process_client, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".html", ".svg"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    expected = {"/": "text/html", "/main.js": "text/javascript", "/page.css": "text/css", "/icon.svg": "image/svg+xml"}
    assert {
        path: in_process_client.get(path).headers["content-type"].partition(";")[0] for path in expected
    } == expected
