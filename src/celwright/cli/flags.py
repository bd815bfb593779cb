"""Groups of flags that several commands take."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from celwright.errors import UsageError
from celwright.strokes.options import DrawingOptions

Coordinates = Annotated[str | None, Parameter(allow_leading_hyphen=True)]  # a coordinate may be negative


def parse_point(name: str, text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise UsageError(f"{name} must be three numbers such as 1,0.5,-2, not {text!r}") from None


def reject_empty_values(**values: str | None) -> None:
    """An empty value, as from an unset shell variable, would otherwise select the flag's default."""
    for name, value in values.items():
        if value == "":
            raise UsageError(f"--{name} needs a value, not an empty string")


@Parameter(name="*")
@dataclass(frozen=True)
class BatchParams:
    """
    Args:
        threads: The number of CPU cores to use; all by default.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        overwrite: Replace outputs that exist.
        quiet: Print only errors.
    """

    threads: int | None = None
    scheduler: str | None = None
    overwrite: bool = False
    quiet: bool = False

    def __post_init__(self) -> None:
        reject_empty_values(scheduler=self.scheduler)
        if self.scheduler and self.threads is not None:
            raise UsageError("--threads has no effect with --scheduler; pass --nthreads to `dask worker` instead")


DrawingParams = Annotated[DrawingOptions, Parameter(name="*")]
DEFAULT_BATCH_PARAMS, DEFAULT_DRAWING_PARAMS = BatchParams(), DrawingOptions()
