"""The HTTP server of `celwright serve`."""

import socket

import uvicorn


class InterruptibleServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Abort open connections first: uvicorn would wait indefinitely for a stalled upload or download."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)
