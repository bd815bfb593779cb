"""Time the drawing of meshes against rtsc's stated times, and print the table of docs/figures.md.

python -m benchmarks.mesh_speed MESH

MESH should be a scan or a sculpture of 66,876 triangles or more.
"""

import os
import subprocess
import sys
from functools import partial
from itertools import count
from timeit import timeit

import numpy as np
import trimesh

from benchmarks.timing import measure_command, print_table, time_interleaved
from celwright import MeshDrawer, draw_mesh
from celwright.mesh.options import RAW_KINDS

# rtsc's seconds in all and for each further view, by triangles, on a machine where MicroAST took 0.76 s.
RTSC = {113_856: (0.104, 0.023), 1_070_016: (0.806, 0.149)}
FROM_ARRAYS = """
import sys, time, numpy, celwright
mesh, options = tuple(numpy.load(sys.argv[1]).values()), {"raw": True, "subdivide": int(sys.argv[2]), "size": 512}
celwright.draw_mesh((mesh[0], mesh[1][:99]), **options).to_image()
start = time.perf_counter()
celwright.draw_mesh(mesh, **options).to_image()
print(f"{time.perf_counter() - start:.2f} s")
"""


def take_top_faces(mesh, triangles):
    """Return the vertices and the `triangles` highest faces, to cut any large mesh to a given size."""
    return np.array(mesh.vertices), np.array(mesh.faces)[np.argsort(-mesh.triangles_center[:, 1])[:triangles]]


def time_warm_draws(arrays, raw):
    options, turns = {"size": 512, "subdivide": 2, "raw": raw}, count(0, 40)
    drawer = MeshDrawer(arrays, **options)
    runners = {
        "first": lambda: draw_mesh(arrays, lines=RAW_KINDS, **options).to_image(),
        "further": lambda: drawer.draw(lines=RAW_KINDS, turn=next(turns)).to_image(),
    }
    return time_interleaved(runners).values()


def time_warm(mesh):
    from benchmarks.peers import make_peer_runner

    peer_seconds = time_interleaved({"peer": make_peer_runner("MicroAST", 1080, 1920)})["peer"]
    yield "MicroAST, 1920x1080", f"{peer_seconds:.2f} s", ""
    for triangles, stated in RTSC.items():
        for raw in (True, False):
            times = list(time_warm_draws(take_top_faces(mesh, triangles // 16), raw))
            ours = "; ".join(f"{seconds * 1000:.0f} ms" for seconds in times)
            ratios = "; ".join(f"{theirs / seconds:.1f}x rtsc" for theirs, seconds in zip(stated, times, strict=True))
            yield f"{triangles:,} triangles, {'`raw`' if raw else 'cleaned up'}", ours, ratios


def time_large_meshes(mesh, directory):
    points, faces = take_top_faces(mesh, 39_063)
    for input_level in range(5):
        np.savez(directory / "mesh.npz", points, faces)
        for levels in {0: (2, 3, 4), 2: (0,), 4: (0,)}.get(input_level, ()):
            output, _, peak = measure_command([sys.executable, "-c", FROM_ARRAYS, directory / "mesh.npz", str(levels)])
            yield f"{len(faces) * 4**levels:,} triangles, {levels} subdivisions", f"{output}, peak {peak}", ""
        points, faces = trimesh.remesh.subdivide(points, faces) if input_level < 4 else (points, faces)


def time_cold(path, directory):
    command = [sys.executable, "-m", "celwright", "draw", path, "-o", directory / "out.svg", "--overwrite", "--quiet"]
    run = partial(subprocess.run, command, check=True, env=os.environ | {"NUMBA_CACHE_DIR": str(directory)})
    for name in ("First command after installing", "A later command"):
        yield f"{name}, defaults, to SVG", f"{timeit(run, number=1):.1f} s", ""


def main(path):
    mesh = trimesh.load_mesh(path)
    print_table(lambda _: time_warm(mesh), partial(time_large_meshes, mesh), partial(time_cold, path))


if __name__ == "__main__":
    main(*sys.argv[1:])
