"""The options for a shoot do the same in a folder, in a bucket and through Ray."""

from io import BytesIO

from batches import photo
from scenes import gap, shown


def test_a_shoot_is_foretold_and_then_matched_and_reduced(site):
    for name, stops in (("a", -3), ("b", -1)):
        site.put(f"in/{name}.jpg", photo(stops=stops))
    arguments = "@in", "-o", "@out/", "--like", "@in/b.jpg", "--strength", 0, "--resize", 40
    dry = site.fix(*arguments, "--dry-run")
    assert (dry.counts, site.names()) == ({"planned": 2}, ["in/a.jpg", "in/b.jpg"])
    assert 1.5 < dry.results[0]["controls"]["exposure"] < 2.5
    assert site.fix(*arguments).counts == {"fixed": 2}
    first, second = (shown(BytesIO(site.get(f"out/{name}.jpg"))) for name in "ab")
    assert (first.shape[1], gap(first, second).mean() < 5) == (40, True)
