import pytest

import midtone
from midtone.networks.registry import build
from midtone.research.training.ablation import TABLES
from midtone.research.training.recipe import RECIPES, parse_changes, read_recipe, read_toml
from midtone.research.training.step import schedule_factor


@pytest.mark.parametrize("name", [path.stem for path in RECIPES.glob("*.toml")])
def test_every_recipe_names_a_network_that_builds(name):
    recipe = read_recipe(name)
    assert sum(value.numel() for value in build(recipe.network, recipe.settings).parameters()) > 40_000


@pytest.mark.parametrize(
    "card",
    [card for fusing in (False, True) for card in midtone.list_models(fusing) if card.training.recipe],
    ids=lambda card: card.name,
)
def test_every_trained_model_has_a_recipe_for_its_network(card):
    recipe = read_recipe(card.name)
    build(recipe.network, card.settings if recipe.start else recipe.settings).load_state_dict(
        midtone.load_module(card.name).state_dict()
    )
    assert card.training.recipe["network"] == recipe.network


@pytest.mark.parametrize("name", [path.stem for path in TABLES.glob("*.toml")])
def test_the_rows_of_a_table_are_all_different_recipes(name):
    table = read_toml(name, TABLES, "table")
    recipes = [read_recipe(table["recipe"], row.get("changes", {})) for row in table["rows"]]
    assert len({repr(recipe) for recipe in recipes}) == len(recipes) > 2


def test_any_setting_can_be_changed_and_the_rest_stay():
    changes = parse_changes(["optimiser.rate=1e-3", "optimiser.schedule=cosine", "settings.width=32", "seed=7"])
    recipe = read_recipe("fourllie-released", changes)
    assert (recipe.optimiser.rate, recipe.optimiser.schedule, recipe.optimiser.steps) == (1e-3, "cosine", 100_000)
    assert (recipe.settings["width"], recipe.settings["skips"], recipe.seed) == (32, True, 7)


def test_a_recipe_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "mine.toml").write_bytes('\ufeffbase = "swift-tone"\r\n[data]\r\nbatch = 5\r\n'.encode())
    assert read_recipe(str(path)) == read_recipe("swift-tone", {"data": {"batch": 5}})


@pytest.mark.parametrize(
    ("change", "cause"),
    [("data.bach=4", "bach"), ("data.batch=0", "data.batch"), ("data.crop=50", "32"), ("x", "KEY=")],
)
def test_a_bad_setting_is_named(change, cause):
    with pytest.raises(midtone.MidtoneError, match=cause):
        read_recipe("swift", parse_changes([change]))


def test_the_released_schedule_halves_every_quarter():
    settings = read_recipe("fourllie-released").optimiser
    assert [schedule_factor(step, settings) for step in (0, 24_999, 25_000, 99_999)] == [1, 1, 0.5, 0.125]
