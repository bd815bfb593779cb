"""HTTP responses for images, drawings, videos and the page's files."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.staticfiles import StaticFiles

from celwright.media.image import ImageData
from celwright.media.image_writer import encode_image
from celwright.web.uploads import open_private_directory

MEDIA_TYPES = {"png": "image/png", "jpg": "image/jpeg", "svg": "image/svg+xml", "mp4": "video/mp4", "gif": "image/gif"}
MEDIA_TYPES |= {"webp": "image/webp", "webm": "video/webm", "pdf": "application/pdf"}
TEXT_SUBTYPES = {"html": "html", "css": "css", "js": "javascript", "txt": "plain"}
MEDIA_TYPES |= {suffix: f"text/{subtype}; charset=utf-8" for suffix, subtype in TEXT_SUBTYPES.items()}
WARNINGS_HEADER = "Celwright-Warnings"
MAX_WARNINGS, MAX_WARNING_LENGTH = 20, 300  # clients limit the size of headers


def get_media_type(name: str) -> str:
    return MEDIA_TYPES.get(name.rpartition(".")[2], "application/octet-stream")


class PageFiles(StaticFiles):
    """Starlette takes media types from the Windows registry or /etc/mime.types, where they may be wrong."""

    def file_response(self, full_path: Any, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        response.headers["Content-Type"] = get_media_type(str(full_path))
        return response


def make_file_response(contents: bytes, name: str) -> Response:
    disposition = f"inline; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    return Response(contents, 200, {"Content-Disposition": disposition}, get_media_type(name))


def make_image_response(image: ImageData, name: str) -> Response:
    encode_image(image, stream := io.BytesIO(), Path(name))
    return make_file_response(stream.getvalue(), name)


def make_saved_response(save: Callable[[Path], object], name: str) -> Response:
    """Respond with the file that `save` writes, in the format of the extension of `name`."""
    with open_private_directory(name, f"result.{name.rpartition('.')[2]}") as path:
        save(path)
        return make_file_response(path.read_bytes(), name)


def add_warnings_header(response: Response, messages: list[str]) -> Response:
    """List `messages` as an ASCII JSON array, so that no file name can break the header."""
    unique = [message[:MAX_WARNING_LENGTH] for message in dict.fromkeys(messages)]
    if len(unique) > MAX_WARNINGS:
        unique[MAX_WARNINGS:] = [f"{len(unique) - MAX_WARNINGS} more warnings are not listed"]
    if unique:
        response.headers[WARNINGS_HEADER] = json.dumps(unique)
    return response
