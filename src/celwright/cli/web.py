"""`celwright serve`."""

import logging
import socket

from celwright.cli.console import print_result
from celwright.errors import UsageError, require_extra, translate_errors

ADDRESS = "127.0.0.1"


def serve(*, port: int = 8150) -> None:
    """Serve the web page, on the loopback interface only.

    Args:
        port: The port to listen on; 0 for any free port.
    """
    if not 0 <= port < 2**16:
        raise UsageError(f"port must be from 0 to 65535, not {port}")
    require_extra("web", ["fastapi", "uvicorn", "av"])
    import uvicorn

    from celwright.web.app import create_app
    from celwright.web.server import InterruptibleServer

    with translate_errors(f"port {port}", "cannot be used"):
        listener = socket.create_server((ADDRESS, port))
    # asyncio logs clients that disconnect, and uvicorn's own log handlers would print tracebacks.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    server = InterruptibleServer(uvicorn.Config(create_app(), log_config=None, log_level="warning"))
    print_result(f"http://{ADDRESS}:{listener.getsockname()[1]}/")
    server.run([listener])
