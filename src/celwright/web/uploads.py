"""In-memory storage of uploads and finished videos, under unguessable ids."""

import os
import re
import secrets
import threading
import warnings
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Protocol

from fastapi import HTTPException, Request

from celwright.array_types import UInt8Array
from celwright.batch.executors import record_warnings
from celwright.errors import CelwrightError, translate_exception
from celwright.imgproc.ops import rescale_image
from celwright.media.image import ImageData
from celwright.media.image_reader import read_image

PREVIEW_SIDE, DRAFT_SIDE = 1200, 800
MAX_STORE_BYTES, MAX_STORE_ITEMS = 1_000_000_000, 64


def generate_id() -> str:
    return secrets.token_urlsafe(16)


def make_thumbnail(image: ImageData, side: int) -> ImageData:
    factor = min(side / max(image.rgb.shape[:2]), 1)
    alpha = None if image.alpha is None else rescale_image(image.alpha, factor)
    return replace(image, rgb=rescale_image(image.inpaint_transparent(), factor), alpha=alpha)


@contextmanager
def open_private_directory(name: str, file_name: str) -> Iterator[Path]:
    """Yield the path `file_name` in a new temporary directory. Errors and warnings call it `name`."""

    def hide_paths(message: object) -> str:
        return str(message).replace(str(path), name).replace(f"{path.parent}{os.sep}", "")

    with TemporaryDirectory(prefix="celwright-") as directory, record_warnings() as messages:
        path = Path(directory, file_name).resolve()
        try:
            yield path
        except BaseException as error:
            failure = translate_exception(error, name)
            raise type(failure)(hide_paths(failure)) from None
    for message in messages:
        warnings.warn(hide_paths(message), stacklevel=1)


@dataclass(eq=False)
class Upload:
    name: str  # for messages and download names, never used as a path
    contents: bytes

    @contextmanager
    def write_temporary_file(self) -> Iterator[Path]:
        """Yield the upload as a file, alone in a private directory so that it can reference no other file."""
        suffix = re.search(r"\.[a-z0-9-]{1,6}\Z", self.name.lower())
        with open_private_directory(self.name, f"upload{suffix[0] if suffix else ''}") as path:
            path.write_bytes(self.contents)
            yield path

    def read_image(self) -> ImageData:
        with self.write_temporary_file() as path:
            return read_image(path)

    @cached_property
    def preview(self) -> ImageData:
        return make_thumbnail(self.read_image(), PREVIEW_SIDE)

    def read_reference(self) -> UInt8Array:
        if self.preview.alpha is not None and not self.preview.alpha.any():
            raise CelwrightError(f"{self.name}: is fully transparent, so it has no style to follow")
        return self.preview.to_array()

    def make_result_name(self, ending: str) -> str:
        return f"{PureWindowsPath(self.name).stem}.{ending}"


async def read_request_body(request: Request, max_bytes: int) -> bytes:
    size_error = HTTPException(413, f"the file is over the limit of {max_bytes / 1e6:g} MB; the CLI has no such limit")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise size_error
    contents = bytearray()
    async for chunk in request.stream():
        contents += chunk
        if len(contents) > max_bytes:
            raise size_error
    return bytes(contents)


class StoredItem(Protocol):
    contents: bytes


class UploadStore:
    """An LRU cache, bounded by MAX_STORE_ITEMS and MAX_STORE_BYTES."""

    def __init__(self) -> None:
        self._items: OrderedDict[str, StoredItem] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, item: StoredItem, key: str | None = None) -> str:
        key = key or generate_id()
        with self._lock:
            self._items[key] = item
            items = self._items.values()
            while len(items) > MAX_STORE_ITEMS or sum(len(stored.contents) for stored in items) > MAX_STORE_BYTES:
                self._items.popitem(last=False)
        return key

    def get[Item](self, key: str, item_type: type[Item]) -> Item:
        with self._lock:
            if not isinstance(item := self._items.get(key), item_type):
                raise HTTPException(404, "the upload was not found or has been evicted; upload it again")
            self._items.move_to_end(key)
            return item
