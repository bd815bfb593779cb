"""A mesh that is uploaded as a ZIP, with its material libraries, buffers and textures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from celwright.errors import CelwrightError, translate_errors
from celwright.media.directories import scan_directory
from celwright.mesh.io.reader import MESH_SUFFIXES
from celwright.web.uploads import Upload

MAX_EXTRACTED_BYTES, MAX_EXTRACTED_FILES = 500_000_000, 2000


class ArchiveExtractor:
    """Extracts any number of ZIP files into one directory, within one size limit."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._byte_count, self._file_count = directory, 0, 0

    def extract(self, path: Path) -> None:
        with translate_errors(path, "not a ZIP file, or damaged", Exception), ZipFile(path) as archive:
            members = archive.infolist()
            self._byte_count += sum(member.file_size for member in members)
            self._file_count += len(members)
            if self._byte_count > MAX_EXTRACTED_BYTES or self._file_count > MAX_EXTRACTED_FILES:
                limit = f"{MAX_EXTRACTED_BYTES / 1e6:g} MB or {MAX_EXTRACTED_FILES} files"
                raise CelwrightError(f"{path}: its contents are over the limit of {limit}; the CLI has no such limit")
            # zipfile bounds the memory of only these two methods.
            if any(
                member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members
            ):
                raise CelwrightError(f"{path}: is encrypted, or not compressed with Deflate; extract it first")
            archive.extractall(self._directory)  # which removes drives, roots and "..", and creates no links


@contextmanager
def open_mesh_upload(upload: Upload) -> Iterator[Path]:
    """Yield the path of the mesh in a private directory, which holds nothing but the files of `upload`."""
    with upload.write_temporary_file() as path:
        yield extract_mesh(path) if path.suffix == ".zip" else path


def extract_mesh(archive: Path) -> Path:
    """Extract `archive` beside itself, and return the path of the least nested, then the largest, mesh."""
    root, contents = archive.parent, archive.with_name(".contents")  # no link has this name: hidden files are skipped
    extractor = ArchiveExtractor(contents)
    extractor.extract(archive)
    # The page sends a ZIP inside another when the user adds files to it.
    for inner in scan_directory(contents, {".zip"}).files:
        extractor.extract(inner)
    meshes, other_files, _ = scan_directory(contents, MESH_SUFFIXES)
    if not meshes:
        raise CelwrightError(f"{archive}: holds no mesh file ({', '.join(MESH_SUFFIXES)}), so nothing can be drawn")
    mesh = min(meshes, key=lambda path: (len(path.parts), -path.stat().st_size))
    if len(meshes) > 1:
        warnings.warn(f"{mesh.name} is drawn, of {len(meshes)} meshes; open one alone to draw it", stacklevel=1)
    # Readers look only in the mesh's directory and below, and fall back to a bare file name.
    for file in (mesh, *other_files):
        if file.is_relative_to(mesh.parent):
            link_file(file, root / file.relative_to(mesh.parent))
    for file in other_files:
        link_file(file, root / file.name)
    return root / mesh.name


def link_file(source: Path, link: Path) -> None:
    if not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(source)
