from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from celwright.errors import CelwrightError
from celwright.training.recipe_files import load_recipe
from celwright.training.registry import TASKS, import_attribute

CUSTOM_RECIPE = 'base = "fast"\n[train]\nimages = 500\n[styles.mine]\nreference = "dessin animé.png"\n'


@pytest.mark.parametrize(
    "contents",
    [CUSTOM_RECIPE.encode(), CUSTOM_RECIPE.encode("utf-8-sig"), CUSTOM_RECIPE.replace("\n", "\r\n").encode()],
)
def test_recipe_file_overrides_only_its_keys(tmp_path, contents):
    (tmp_path / "own.toml").write_bytes(contents)
    custom, shipped = load_recipe(str(tmp_path / "own.toml")), load_recipe("fast")
    assert custom.train == shipped.train.model_copy(update={"images": 500})
    assert list(custom.styles) == [*shipped.styles, "mine"]
    assert custom.styles["mine"].reference == "dessin animé.png"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (CUSTOM_RECIPE.encode("utf-16"), "UTF-8"),
        (b"[train", "not TOML"),
        (b"", "task: field required"),
        (b"base = 3", "base"),
    ],
)
def test_invalid_file_error_names_path_and_cause(tmp_path, contents, message):
    (tmp_path / "own.toml").write_bytes(contents)
    with pytest.raises(CelwrightError, match=rf"own\.toml: .*{message}"):
        load_recipe(str(tmp_path / "own.toml"))


@given(st.integers(1, 10**12), st.floats(1e-9, 1))
def test_override_values_round_trip(images, rate):
    schedule = load_recipe("fast", [f"train.images={images}", f"train.learning_rate={rate!r}"]).train
    assert (schedule.images, schedule.learning_rate) == (images, rate)


@pytest.mark.parametrize("task", TASKS)
def test_registry_entry_resolves(task):
    spec = TASKS[task]
    fields = spec.recipe_class.model_fields
    assert get_args(fields["task"].annotation) == (task,)
    assert {"network", "data", "train"} <= fields.keys()
    assert set(spec.required_data) <= fields["data"].annotation.model_fields.keys()
    assert callable(import_attribute(spec.exporter)) and callable(import_attribute(spec.task_class).compute_updates)


SECTIONS = {name: section for name, section in load_recipe("fast").model_dump().items() if isinstance(section, dict)}
KEYS = [f"{name}.{key}" for name, section in SECTIONS.items() for key in section]


@given(st.sampled_from(KEYS) | st.text(), st.text() | st.floats().map(str) | st.lists(st.integers()).map(str))
def test_any_override_gives_serializable_recipe_or_error(key, value):
    try:
        recipe = load_recipe("fast", [f"{key}={value}"])
    except CelwrightError as error:
        assert str(error)
    else:
        assert type(recipe).model_validate_json(recipe.model_dump_json()) == recipe


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.lerning_rate=1", "the nearest is train.learning_rate"),
        ("train.images=0", "train.images: input should be greater than 0"),
        ("train.learning_rate=nan", "train.learning_rate"),
        ("data.crop=100", "multiple of 16"),
        ("train.images", "must be KEY=VALUE"),
        ("task=line", "task must be one of cartoon, faces, own-style, artists, cartoon-paper, lines"),
        ("loss={fill=0,gradient=0,hardness=0,line_distance=0,line_weight=0,creases=0}", "loss: at least one weight"),
    ],
)
def test_invalid_override_error_names_cause(override, message):
    with pytest.raises(CelwrightError, match=message):
        load_recipe("fast", [override])
