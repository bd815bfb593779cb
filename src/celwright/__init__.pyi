from .cartoon.api import Cartoonizer as Cartoonizer
from .cartoon.api import cartoonize as cartoonize
from .cartoon.api import styles as styles
from .errors import CelwrightError as CelwrightError
from .errors import UsageError as UsageError
from .imgproc.lighting import Lighting as Lighting
from .lines.api import LineExtractor as LineExtractor
from .lines.api import extract_lines as extract_lines
from .mesh.api import MeshDrawer as MeshDrawer
from .mesh.api import draw_mesh as draw_mesh
from .mesh.turntable import Turntable as Turntable
from .shape.api import Shape as Shape
from .shape.api import estimate_shape as estimate_shape
from .strokes.drawing import Drawing as Drawing

__version__: str
