"""Guards around every request: the origin check, security headers, error responses and concurrency limits."""

import re
import threading
from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from celwright.errors import translate_exception

LOCAL_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?", re.IGNORECASE)
CONTENT_SECURITY_POLICY = ("default-src 'self'", "img-src 'self' blob:", "media-src blob:", "frame-ancestors 'none'")
SECURITY_HEADERS = {
    "Content-Security-Policy": "; ".join(CONTENT_SECURITY_POLICY),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # otherwise the browser caches images on disk
}


async def check_origin(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    """Reject a foreign Host (DNS rebinding) or Origin (cross-site request), and add the security headers."""
    host = request.headers.get("host", "")
    if not LOCAL_HOST_PATTERN.fullmatch(host) or request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return JSONResponse({"detail": "celwright answers only its own page, at 127.0.0.1 or localhost"}, 403)
    response = await call_next(request)
    response.headers.update(SECURITY_HEADERS)
    return response


async def translate_request_errors(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    """A middleware, because Starlette raises again after a handler for `Exception`, which logs a traceback."""
    try:
        return await call_next(request)
    except ClientDisconnect:
        return Response(status_code=400)  # a canceled upload; the client never reads this
    except Exception as error:
        # A name from inside a file may hold surrogates, which UTF-8 cannot encode.
        return JSONResponse({"detail": str(translate_exception(error)).encode(errors="replace").decode()}, 422)


class ConcurrencyLimiter:
    """A semaphore that responds with 429 instead of blocking."""

    def __init__(self, limit: int, noun: str) -> None:
        self._semaphore, self._message = threading.Semaphore(limit), f"too many {noun} at once; the limit is {limit}"

    def acquire(self) -> None:
        if not self._semaphore.acquire(blocking=False):
            raise HTTPException(429, self._message, {"Retry-After": "1"})

    def release(self, *exception_info: object) -> None:
        self._semaphore.release()

    __enter__, __exit__ = acquire, release
