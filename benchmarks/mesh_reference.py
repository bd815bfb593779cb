"""Compare `--raw` with rtsc's curvatures and drawings, and print the table of docs/figures.md.

python -m benchmarks.mesh_reference DIRECTORY

Each subdirectory contains mesh.ply, curvature.npz, view.json and a PNG for each kind of line.
"""

import sys
from pathlib import Path

from celwright.mesh.options import RAW_KINDS
from support.rtsc import compare_with_rtsc


def main(directory):
    print("| Mesh | k1 | k2 |", " | ".join(RAW_KINDS), "|\n|---" + "|---:" * 8 + "|")
    for view in sorted(Path(directory).glob("*/view.json")):
        correlations, scores = compare_with_rtsc(view.parent)
        cells = " | ".join(f"{value:.3f}" for value in (*correlations, *scores.values()))
        print(f"| {view.parent.name} | {cells} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
