from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from samples import EXTENSIONS, write, write_dng
from scenes import dark, noisy

import midtone


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, pixels = tmp_path_factory.mktemp("whole"), noisy(dark())
    paths = [write(folder / f"a.{extension}", pixels) for extension in EXTENSIONS] + [
        write_dng(folder / "a.dng", pixels)
    ]
    first, second = Image.fromarray(pixels), Image.fromarray(pixels[::-1])
    for extension in ("tif", "gif", "webp", "png"):
        first.save(path := folder / f"pages.{extension}", save_all=True, append_images=[second])
        paths.append(path)
    first.save(path := folder / "tiled.heic", tile_size=64)  # as phones store them
    paths.append(path)
    return {path.name: path.read_bytes() for path in paths}


NAMES = [f"a.{extension}" for extension in (*EXTENSIONS, "dng")] + [f"pages.{e}" for e in ("tif", "gif", "webp", "png")]
NAMES.append("tiled.heic")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.95])
def test_a_truncated_file_is_an_error_with_no_output(tmp_path, originals, name, share):
    (source := tmp_path / name).write_bytes(originals[name][: max(12, int(share * len(originals[name])))])
    with pytest.raises(midtone.MidtoneError, match=r"damaged|not a picture"):
        midtone.fix_file(source)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.gif"])
def test_a_stretch_of_garbage_is_an_error_where_the_format_can_tell(tmp_path, originals, name):
    data = bytearray(originals[name])
    data[len(data) // 2 : len(data) // 2 + 1000] = np.random.default_rng(0).bytes(1000)
    (source := tmp_path / name).write_bytes(data)
    with pytest.raises(midtone.MidtoneError, match="damaged"):
        midtone.fix_file(source)


@settings(max_examples=200)
@given(st.sampled_from(NAMES), st.integers(0, 10_000))
def test_a_corrupted_header_gives_a_whole_result_or_a_clear_error(tmp_path_factory, originals, name, seed):
    random, data = np.random.default_rng(seed), np.frombuffer(originals[name], np.uint8).copy()
    data[random.integers(0, 400, 3)] = random.integers(0, 256, 3)
    (source := tmp_path_factory.mktemp("spoilt") / name).write_bytes(data.tobytes())
    expected = [source]
    with suppress(midtone.MidtoneError):
        expected.append(midtone.fix_file(source, denoise=0, max_megapixels=2).destination)
    assert sorted(source.parent.iterdir()) == sorted(expected)
