"""Recipe schemas: the keys of each task's training configuration and their valid values."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.types import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_core import PydanticCustomError

Control = Annotated[float, Field(ge=0, le=2)]
DiscriminatorCrop = Annotated[int, Field(ge=64, le=256, multiple_of=16)]  # the multi-scale discriminator needs 64
WorkingSide = Annotated[int, Field(ge=64, le=4096)]
Chroma = Annotated[list[Annotated[float, Field(ge=-128, le=128)]], Field(min_length=2, max_length=2)]  # a* and b*
FourSizes = Annotated[list[PositiveInt], Field(min_length=4, max_length=4)]


class RecipeSection(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Architecture(RecipeSection):
    encoder: Literal["compact"]
    encoder_widths: FourSizes
    renderer_widths: FourSizes
    renderer_depths: FourSizes
    summary_width: PositiveInt
    padding: Literal["zeros", "reflect"]


class CartoonData(RecipeSection):
    photos: list[str]
    cartoons: list[str]
    cache: str
    crop: Annotated[int, Field(ge=32, le=256, multiple_of=16)]
    photos_per_batch: PositiveInt
    crops_per_photo: PositiveInt
    photos_per_reference: PositiveInt


class Losses(RecipeSection):
    @model_validator(mode="after")
    def check_any_weight_positive(self) -> Self:
        if not any(weight for _, weight in self):
            raise PydanticCustomError("no_loss", "at least one weight must be above 0")
        return self


class LossWeights(Losses):
    fill: NonNegativeFloat
    gradient: NonNegativeFloat
    hardness: NonNegativeFloat
    line_distance: NonNegativeFloat
    line_weight: NonNegativeFloat
    creases: NonNegativeFloat


class Schedule(RecipeSection):
    images: PositiveInt
    learning_rate: PositiveFloat
    warmup_images: NonNegativeInt
    decay_share: Annotated[float, Field(gt=0, le=1)]
    weight_decay: NonNegativeFloat
    checkpoint_images: PositiveInt
    seed: NonNegativeInt
    optimizer: Literal["muon", "adam"] = "muon"
    max_gradient_norm: NonNegativeFloat = 0  # 0: 1 with Muon, and no clipping with Adam


class StyleSource(RecipeSection):
    reference: str
    summary: str = ""
    strength: Control = 1
    ink: Control = 1
    color: Control = 1
    fit: bool = False
    grain: NonNegativeFloat | None = None
    tint: Annotated[list[Chroma], Field(min_length=6, max_length=6)] | None = None
    medium: dict[
        Literal["monochrome", "night", "screentone", "hatching", "wash"], Annotated[float, Field(ge=0, le=1)]
    ] = {}


class Mentor(RecipeSection):
    weights: str = ""
    share: Annotated[float, Field(ge=0, le=1)] = 0.5


class MentorWeights(RecipeSection):
    weights: str


class Recipe(RecipeSection):
    task: str  # a key of registry.TASKS
    if TYPE_CHECKING:  # subclasses declare these fields, since their order is the order of the stored keys
        network: RecipeSection
        data: RecipeSection
        train: Schedule


class CartoonRecipe(Recipe):
    task: Literal["cartoon"]
    working_side: WorkingSide = 600
    network: Architecture
    data: CartoonData
    mentor: Mentor = Mentor()
    loss: LossWeights
    train: Schedule
    styles: Annotated[dict[str, StyleSource], Field(min_length=1)]


class FaceData(RecipeSection):
    photos: list[str]
    cartoons: list[str]
    face_masks: str
    face_share: Annotated[float, Field(ge=0, le=1)]
    crop: DiscriminatorCrop
    batch: PositiveInt


class FacesRecipe(Recipe):
    task: Literal["faces"]
    working_side: WorkingSide
    network: Architecture
    data: FaceData
    mentor: MentorWeights
    loss: LossWeights
    train: Schedule
    styles: Annotated[dict[str, StyleSource], Field(min_length=1)]


class Tuning(RecipeSection):
    photos: PositiveInt
    color: Control
    discriminator_width: PositiveInt


class OwnStyleData(CartoonData):
    crop: DiscriminatorCrop


class OwnStyleLossWeights(LossWeights):
    adversarial: NonNegativeFloat


class OwnStyleRecipe(Recipe):
    task: Literal["own-style"]
    working_side: WorkingSide = 600
    network: Architecture
    tuning: Tuning
    data: OwnStyleData
    loss: OwnStyleLossWeights
    train: Schedule


class ArtistsArchitecture(RecipeSection):
    encoder_widths: FourSizes
    renderer_widths: FourSizes
    renderer_depths: FourSizes
    code_size: PositiveInt


class ArtistsMethod(RecipeSection):
    start_from: str = ""
    supervised_steps: NonNegativeInt
    fidelity_range: PositiveFloat
    average_images: PositiveInt
    code_samples: Annotated[int, Field(ge=8)]


class ArtistsData(FaceData):
    story_pattern: str


class ArtistsLossRatios(Losses):
    content: PositiveFloat
    face: NonNegativeFloat
    face_detail: NonNegativeFloat
    tone: NonNegativeFloat
    chroma: NonNegativeFloat
    variation: NonNegativeFloat
    fill_lines: NonNegativeFloat
    teacher_ink: NonNegativeFloat
    stray_ink: NonNegativeFloat
    adversarial_pixels: NonNegativeFloat
    adversarial_features: NonNegativeFloat


class ArtistsRecipe(Recipe):
    task: Literal["artists"]
    working_side: WorkingSide
    network: ArtistsArchitecture
    mentor: Mentor
    method: ArtistsMethod
    data: ArtistsData
    loss: ArtistsLossRatios
    train: Schedule
    styles: Annotated[dict[str, StyleSource], Field(min_length=1)]


class PaperArchitecture(RecipeSection):
    backbone: Literal["timm/vgg19.tv_in1k", "timm/vgg16.tv_in1k"]
    summary_width: PositiveInt
    renderer_widths: FourSizes
    discriminator_width: PositiveInt


class Method(RecipeSection):
    """Options that change no tensor shape, so that ablations can start from the same weights."""

    blend: Literal["soft", "adain"]
    scales: Literal[1, 4]
    adversarial_loss: Literal["log", "least-squares"]


class PaperData(RecipeSection):
    photos: list[str]
    cartoons: list[str]
    crop: DiscriminatorCrop
    batch: PositiveInt


class PaperLossWeights(Losses):
    content: NonNegativeFloat
    style: NonNegativeFloat
    reconstruction: NonNegativeFloat
    adversarial: NonNegativeFloat


class PaperRecipe(Recipe):
    task: Literal["cartoon-paper"]
    network: PaperArchitecture
    method: Method
    data: PaperData
    loss: PaperLossWeights
    train: Schedule


class LinesArchitecture(RecipeSection):
    generator: Literal["compact", "unet"]
    widths: Annotated[list[PositiveInt], Field(min_length=4, max_length=9)]
    outputs: Literal[1, 2]
    discriminator_width: PositiveInt


class LinesData(RecipeSection):
    pairs: list[str]
    cartoons: list[str]
    photos: list[str]
    portraits: list[str] = []
    labeler: str = ""
    cache: str
    held_out_folds: list[NonNegativeInt]
    held_out_paths: list[str]
    pictures: Literal["augmented", "whole", "faces"]
    crop: Annotated[int, Field(ge=32, le=1024, multiple_of=16)]
    batch: PositiveInt
    judged: PositiveInt


class LinesLossWeights(Losses):
    l1: NonNegativeFloat
    cross_entropy: NonNegativeFloat
    overlap: NonNegativeFloat
    adversarial: NonNegativeFloat


class Protocol(RecipeSection):
    folds: Annotated[int, Field(ge=2, le=1000)]
    tested_folds: PositiveInt
    epochs: Annotated[list[PositiveInt], Field(min_length=1)]


class LinesRecipe(Recipe):
    task: Literal["lines"]
    network: LinesArchitecture
    data: LinesData
    loss: LinesLossWeights
    train: Schedule
    protocol: Protocol = Protocol(folds=10, tested_folds=10, epochs=[200, 300, 400])


class ShapeArchitecture(RecipeSection):
    backbone: Literal["timm/resnet18.a1_in1k", ""]  # empty for random initial weights
    widths: Annotated[list[PositiveInt], Field(min_length=6, max_length=6)]


class ShapeData(RecipeSection):
    meshes: list[str]
    cartoons: list[str]
    photos: list[str]
    cache: str
    held_out_paths: list[str]
    characters: NonNegativeInt
    variants: PositiveInt
    views: PositiveInt
    batch: PositiveInt


class ShapeLossWeights(Losses):
    normals: NonNegativeFloat
    normal_gradients: NonNegativeFloat
    depth: NonNegativeFloat
    mask: NonNegativeFloat
    lines: NonNegativeFloat
    line_overlap: NonNegativeFloat


class ShapeRecipe(Recipe):
    task: Literal["shape"]
    working_side: Annotated[int, Field(ge=64, le=1024, multiple_of=64)]
    network: ShapeArchitecture
    data: ShapeData
    loss: ShapeLossWeights
    train: Schedule
