import pytest
from scenes import good, save

from midtone.research.training import validation


def tiles():
    for name in ("coffee", "astronaut", "chelsea", "rocket"):
        photo = good(name)
        for k, (top, left) in enumerate([(0, 0), (50, 60), (40, 125)]):
            yield f"{name}{k}", photo[top : top + 96, left : left + 100]


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for name, tile in tiles():
        save(folder / f"low/{name}.png", tile // 4), save(folder / f"high/{name}.png", tile)
    return folder


@pytest.fixture(scope="session")
def photos(pairs):
    return pairs / "high"


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(validation, "draw_losses", lambda history, folder: None)
