"""`celwright draw` and `celwright dataset`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from celwright.cli import flags
from celwright.cli.console import open_progress_bar, print_error, report_outcomes
from celwright.errors import UsageError, require_extra
from celwright.mesh.options import THRESHOLDED_KINDS, MeshDrawOptions, Shade, UpAxis, ViewName, parse_line_kinds


def draw(
    meshes: list[Path],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: Literal["png", "svg", "pdf"] | None = None,
    lines: str | None = None,
    shade: Shade = MeshDrawOptions.shade,
    controlnet: bool = False,
    view: ViewName | None = None,
    turn: float = MeshDrawOptions.turn,
    tilt: float = MeshDrawOptions.tilt,
    eye: flags.Coordinates = None,
    target: flags.Coordinates = None,
    fov: float | None = None,
    ortho: bool = False,
    up: UpAxis = MeshDrawOptions.up,
    size: str = str(MeshDrawOptions.size),
    turntable: int | None = None,
    subdivide: str = str(MeshDrawOptions.subdivide),
    feature_size: float | None = None,
    raw: bool = False,
    paper: flags.DrawingParams = flags.DEFAULT_DRAWING_PARAMS,
    batch: flags.BatchParams = flags.DEFAULT_BATCH_PARAMS,
) -> int:
    """Draw meshes as lines, with or without toon shading, or as normal or depth maps.

    Args:
        meshes: GLB, glTF, OBJ, PLY, STL or OFF files, or directories of them.
        output: An SVG, PDF or image file, or a directory. By default model.glb gives model.glb.lines.png beside it.
        format: The format of outputs that `--output` does not name; png by default.
        lines: Some of contours, suggestive-contours, ridges, valleys, apparent-ridges, boundaries, creases,
            intersections and markings, comma-separated, or `none`. The default depends on the mesh.
        shade: `toon` fills the drawing with the mesh's colors, in three tones, and `hatch` draws tone as strokes.
            `normals` draws camera-space normals, and `depth` 16-bit depth with near as white;
            both have no lines by default.
        controlnet: Write normals or depth as ControlNet expects them: x negated, and depth in 8 bits.
        view: Which side to look at; front by default.
        turn: Degrees to orbit around the up axis from that view.
        tilt: The camera's elevation in degrees.
        eye: The camera's position as X,Y,Z, instead of a view.
        target: The point to look at as X,Y,Z; by default the mesh's center.
        fov: The vertical field of view in degrees; 30 by default.
        ortho: Use an orthographic projection.
        up: The mesh's up axis.
        size: The image's size in pixels: the side of a square, or WxH such as 832x1216.
        turntable: Draw one revolution in this many frames, as a GIF (the default), WebP or video.
        subdivide: `auto`, or how many times to subdivide.
        feature_size: A length in the mesh's units. A larger one also draws lines of lower curvature.
        raw: The published definitions of the lines, with no cleanup and no automatic subdivision.
    """
    from celwright.batch.planner import ConversionRules, Job
    from celwright.cli.applicability import check_drawing_outputs
    from celwright.cli.batches import run_batch
    from celwright.media.geometry_maps import check_depth_suffix
    from celwright.media.image_writer import DRAWING_SUFFIXES
    from celwright.mesh.io.reader import MESH_SUFFIXES

    points = flags.parse_point("eye", eye), flags.parse_point("target", target)
    camera = view or MeshDrawOptions.view, turn, tilt, *points
    side = int(size) if size.isdecimal() else size  # batch records hash a square's side as a number
    values = side, subdivide, feature_size, raw, lines, shade, *camera, fov, ortho, up
    options = MeshDrawOptions(*values, controlnet=controlnet, turntable=turntable, **vars(paper))
    if view and eye is not None:
        raise UsageError(f"--view {view} has no effect with --eye, which sets the camera's position")
    if ortho and fov is not None and eye is None:
        raise UsageError("--fov has no effect with --ortho, unless --eye is given")
    if lines is not None or options.is_map:
        kinds = parse_line_kinds(lines or "none")
        if not kinds and shade != "hatch" and paper.width is not None:
            raise UsageError("--width has no effect when no lines are drawn; see --lines")
        if feature_size is not None and not set(kinds) & set(THRESHOLDED_KINDS):
            raise UsageError(f"--feature-size has no effect unless --lines has one of {', '.join(THRESHOLDED_KINDS)}")
    is_16_bit, output_tag = shade == "depth" and not (controlnet or turntable), "lines" if shade == "none" else shade
    if is_16_bit and format not in (None, "png"):
        raise UsageError(f"--format {format} cannot hold the 16 bits of --shade depth")
    conversion = ConversionRules("meshes", MESH_SUFFIXES, DRAWING_SUFFIXES, output_tag, f".{format or 'png'}")
    if turntable:
        if format:
            raise UsageError(f"--format {format} cannot hold the frames of --turntable")
        require_extra("video", ["av"], "--turntable")
        conversion = ConversionRules("meshes", MESH_SUFFIXES, (), output_tag, ".gif", makes_clips=True)

    def check_jobs(jobs: Sequence[Job]) -> None:
        check_drawing_outputs(jobs, format, paper.background)
        for job in jobs if is_16_bit else ():
            check_depth_suffix(job.target)

    return run_batch(options, conversion, meshes, output, batch, check_jobs)


def dataset(
    meshes: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    setting: Literal["paper", "plain", "varied", "ink"] = "paper",
    views: int | None = None,
    size: int = 512,
    subdivide: str | None = None,
    folds: int = 10,
    families: Path | None = None,
    seed: int = 0,
    batch: flags.BatchParams = flags.DEFAULT_BATCH_PARAMS,
) -> int:
    """Make pairs of toon images and line drawings, with normal, depth and mask maps, from meshes. Rerun it to resume.

    Args:
        meshes: A directory of meshes.
        output: The directory for the pairs and their manifest.
        setting: `paper` has the published lines from the front, side and back. `plain` has the defaults of `draw`, from
            random cameras. `varied` has random lights, palettes, tones, backgrounds and outlines too. `ink` takes SVG
            clip art instead of meshes, and pairs it with its dark strokes.
        views: How many pairs each mesh gives; by default 6 for `varied`, 2 for `ink` and otherwise 3.
        size: The side of the images, in pixels.
        subdivide: `auto` or a number; by default 2 for `paper` and otherwise `auto`.
        folds: How many folds the families are split into.
        families: A CSV file with the columns `file` and `family`; by default SOURCES.csv in the directory. Meshes that
            it does not list are grouped by the first word of their names.
        seed: Seeds the random scenes and the fold assignment.
    """
    from celwright.batch.executors import BatchExecutor
    from celwright.dataset.builder import DatasetBuilder
    from celwright.dataset.settings import Settings
    from celwright.parallel import get_thread_count

    flags.reject_empty_values(subdivide=subdivide)
    if setting == "ink" and subdivide is not None:
        raise UsageError("--subdivide has no effect with --setting ink, whose inputs are SVG files")
    settings = Settings.from_options(setting, views, size, subdivide, seed)
    builder = DatasetBuilder(meshes, output, settings, folds, families, batch.overwrite)
    if builder.skipped_summary and not batch.quiet:
        print_error(builder.skipped_summary)
    with open_progress_bar(batch.quiet) as show:
        outcomes = builder.run(BatchExecutor(get_thread_count(batch.threads), batch.scheduler))
        return report_outcomes(show, "drawing pairs", outcomes, len(builder.names) + 1, batch.quiet)
