"""The page's HTTP API."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel

import celwright
from celwright.batch.executors import record_warnings
from celwright.cartoon.options import DEFAULT_SEGMENTER
from celwright.cartoon.outputs.segmentation import load_segmenter
from celwright.media.image_reader import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from celwright.media.video.detection import ANIMATION_SUFFIXES
from celwright.mesh.io.reader import MESH_SUFFIXES
from celwright.web import queries
from celwright.web.cartoons import CartoonRenderer
from celwright.web.drawings import LineRenderer, MeshRenderer
from celwright.web.guards import ConcurrencyLimiter, check_origin, translate_request_errors
from celwright.web.responses import PageFiles, add_warnings_header, make_file_response, make_image_response
from celwright.web.shapes import ShapeRenderer
from celwright.web.uploads import Upload, UploadStore, read_request_body
from celwright.web.videos import VideoJobs, VideoStatus, read_preview_frame

MAX_UPLOAD_BYTES = 200_000_000
MAX_CONCURRENCY = 4
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    403: {"description": "A foreign Host or Origin"},
    404: {"description": "An unknown or evicted id"},
    422: {"description": "An invalid option, or a file that cannot be used"},
    429: {"description": "Too many concurrent requests; retry"},
}
FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string"}}}}}


class CreatedResource(BaseModel):
    id: str


class Capabilities(BaseModel):
    version: str = celwright.__version__
    max_upload_bytes: int = MAX_UPLOAD_BYTES
    suffixes: dict[str, list[str]] = {
        "image": sorted(IMAGE_SUFFIXES),
        "mesh": [*MESH_SUFFIXES, ".zip"],
        "clip": sorted(VIDEO_SUFFIXES | ANIMATION_SUFFIXES),
    }


def create_app() -> FastAPI:
    store = UploadStore()
    cartoons, lines, meshes = CartoonRenderer(store), LineRenderer(store), MeshRenderer(store)
    shapes, videos = ShapeRenderer(store), VideoJobs(store)
    upload_limiter = ConcurrencyLimiter(MAX_CONCURRENCY, "uploads")
    image_limiter = ConcurrencyLimiter(MAX_CONCURRENCY, "images")
    download_limiter = ConcurrencyLimiter(1, "model downloads")

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        videos.cancel_all()

    # FastAPI's documentation pages would load their scripts from another site.
    app = FastAPI(docs_url=None, redoc_url=None, responses=ERROR_RESPONSES, lifespan=lifespan)
    app.title, app.version = "celwright", celwright.__version__
    app.middleware("http")(translate_request_errors)
    app.middleware("http")(check_origin)

    def run_renderer[Argument](render: Callable[[Argument], Response], argument: Argument) -> Response:
        with image_limiter, record_warnings() as messages:
            return add_warnings_header(render(argument), messages)

    @app.get("/api/capabilities")
    def get_capabilities() -> Capabilities:
        """The extensions of each kind of input, and the size limit of an upload."""
        return Capabilities()

    @app.get("/api/styles")
    def get_styles() -> dict[str, str]:
        """The built-in styles, the default first, each with a line on how it looks."""
        return celwright.styles()

    @app.post("/api/uploads", responses={413: {"description": "Too large"}}, openapi_extra=FILE_BODY)
    async def create_upload(
        request: Request, name: Annotated[str, Query(max_length=255)] = "upload"
    ) -> CreatedResource:
        """The body is the file. A mesh or a video needs its extension in `name`."""
        with upload_limiter:
            return CreatedResource(id=store.add(Upload(name, await read_request_body(request, MAX_UPLOAD_BYTES))))

    @app.get("/api/uploads/{id}/preview")
    def get_preview(id: str) -> Response:
        """An uploaded image as a JPEG, upright and at most 1200 pixels."""
        with image_limiter:
            return make_image_response(store.get(id, Upload).preview, "preview.jpg")

    @app.get("/api/uploads/{id}/frame")
    def get_frame(id: str) -> Response:
        """Check that an uploaded clip is complete, and return an early frame as a JPEG."""
        clip = store.get(id, Upload)
        return run_renderer(lambda name: make_image_response(read_preview_frame(clip), name), "frame.jpg")

    @app.post("/api/segmenter", status_code=204)
    def download_segmenter() -> None:
        """Download the stickers' segmentation model from Hugging Face. No other request opens a connection."""
        with download_limiter:
            load_segmenter(DEFAULT_SEGMENTER)

    @app.get("/api/cartoon", responses={409: {"description": "A sticker needs POST /api/segmenter first"}})
    def get_cartoon(query: Annotated[queries.CartoonQuery, Query()]) -> Response:
        """As `celwright cartoonize`."""
        return run_renderer(cartoons.render, query)

    @app.get("/api/lines")
    def get_lines(query: Annotated[queries.LinesQuery, Query()]) -> Response:
        """As `celwright lines`."""
        return run_renderer(lines.render, query)

    @app.get("/api/mesh")
    def get_mesh(query: Annotated[queries.MeshQuery, Query()]) -> Response:
        """As `celwright draw`."""
        return run_renderer(meshes.render, query)

    @app.get("/api/shape")
    def get_shape(query: Annotated[queries.ShapeQuery, Query()]) -> Response:
        """As `celwright shape`."""
        return run_renderer(shapes.render, query)

    @app.post("/api/videos")
    def start_video(query: Annotated[queries.VideoQuery, Query()]) -> CreatedResource:
        """Start converting a video or an animation."""
        return CreatedResource(id=videos.start(query))

    @app.get("/api/videos/{id}")
    def get_video_status(id: str) -> VideoStatus:
        return videos.get(id).status

    @app.delete("/api/videos/{id}", status_code=204)
    def cancel_video(id: str) -> None:
        videos.get(id).is_canceled = True

    @app.get("/api/videos/{id}/result", responses={409: {"description": "Not done"}})
    def get_video_result(id: str) -> Response:
        job = videos.get(id)
        if job.status.state != "done":
            raise HTTPException(409, job.status.error or "the video is not done yet")
        return add_warnings_header(make_file_response(job.contents, job.name), job.warnings)

    app.mount("/", PageFiles(directory=Path(__file__).parent / "page", html=True))
    return app
