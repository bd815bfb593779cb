"""Split the corpus of the model card into training, validation and test directories.

python -m benchmarks.split_data CORPUS OUT

CORPUS holds photos/ and cartoons/, each with a SOURCES.csv that gives every file's license.
"""

import csv
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

TEST_PORTRAITS = {f"interfaces_{number:03}" for number in range(12, 100, 3)}
TEST_REFERENCES = (
    "anime/sylvie_green_giggle",
    "pepper_carrot/e19p07_2",
    "clean_line/asp_0237_04",
    "bold_ink/asp_0222_02",
    "outlined_cel/asp_0202_04",
    "flat_vector/asp_0087_08",
)
TEST_STORIES = ("sylvie", "e19p", "asp_0237", "asp_0222", "asp_0202", "asp_0087")
UNSEEN_STYLES = ("picture_book", "ink_and_paint")


def assign_photo_split(file: Path, license_name: str) -> str:
    if file.parent.name == "scenes" or file.stem in TEST_PORTRAITS:
        return "test"
    return "validation" if "-SA" in license_name else "train"  # share-alike work stays out of the weights


def assign_cartoon_split(file: Path, license_name: str) -> str:
    if file.stem.startswith(TEST_STORIES):
        return "test"
    return "validation" if file.parent.name in UNSEEN_STYLES or "-SA" in license_name else "train"


def read_sources(directory: Path) -> Iterator[dict[str, str]]:
    with (directory / "SOURCES.csv").open(encoding="utf-8", newline="") as stream:
        yield from csv.DictReader(stream)


def main(corpus: Path, output_directory: Path) -> None:
    for kind, split in (("photos", assign_photo_split), ("cartoons", assign_cartoon_split)):
        for row in read_sources(corpus / kind):
            target = output_directory / split(Path(row["file"]), row["licence"]) / kind / row["file"]
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(corpus / kind / row["file"], target)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
