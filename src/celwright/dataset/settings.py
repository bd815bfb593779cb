"""The settings that determine a dataset's images. Stamps hash `repr(Settings)`, so its names must not change."""

from dataclasses import dataclass

from celwright.errors import UsageError
from celwright.mesh.options import MeshOptions

# The default view count, the maximum view count, and the default subdivision.
PRESETS = {"paper": (3, 3, "2"), "plain": (3, 1000, "auto"), "varied": (6, 1000, "auto"), "ink": (2, 1000, "auto")}


@dataclass(frozen=True)
class Settings:
    setting: str
    views: int
    size: int
    subdivide: str
    seed: int

    @classmethod
    def from_options(cls, setting: str, views: int | None, size: int, subdivide: str | None, seed: int) -> "Settings":
        """Validate the arguments, and replace None with the default of `setting`."""
        default_views, max_views, default_subdivide = PRESETS[setting]
        if views is not None and not 1 <= views <= max_views:
            raise UsageError(f"views must be from 1 to {max_views} in the {setting} setting, not {views}")
        if seed < 0:
            raise UsageError(f"seed must be at least 0, not {seed}")
        detail = MeshOptions(size, subdivide or default_subdivide)
        return cls(setting, views or default_views, size, str(detail.subdivide), seed)
