"""A real `celwright serve` and a browser, to be timed or tested."""

import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import uvicorn
from playwright.sync_api import sync_playwright

from celwright.web.server import InterruptibleServer
from support.command import CELWRIGHT_COMMAND

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def open_browser_page():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_page()


@contextmanager
def run_server(temp_directory):
    command, environment = [*CELWRIGHT_COMMAND, "serve", "--port", "0"], {"TMPDIR": str(temp_directory)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            yield SimpleNamespace(address=process.stdout.readline().strip(), process=process, temporary=temp_directory)
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def run_in_process_server(port=0):
    """Yield the address of a server in a thread of this process, which tests can patch."""
    from celwright.web.app import create_app

    server = InterruptibleServer(uvicorn.Config(create_app(), log_config=None, log_level="warning"))
    listener = socket.create_server(("127.0.0.1", port))
    thread = threading.Thread(target=server.run, args=([listener],))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()
