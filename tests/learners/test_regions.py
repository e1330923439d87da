"""`bmrf` on a map. All regions are made up."""

import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from tables import simulated, squares

import gamboost as gb

NEIGHBOURS = {"a": ["b", "c"], "b": ["a", "d"], "c": ["a", "d"], "d": ["b", "c"]}


def fit(bnd, data=None, term="bmrf(g, bnd = bnd, df = 2)"):
    return gb.gamboost(f"y ~ {term}", simulated() if data is None else data, objects={"bnd": bnd})


def turned():
    """With borders whose points differ, and agree only up to rounding."""
    shapes = squares().geometry.segmentize(np.array([0.3, 0.17, 1, 0.41]))
    return shapes.rotate(31, origin=(0, 0)).scale(1e3, 1e3, origin=(0, 0)).translate(4e6, 5e6)


@pytest.mark.parametrize(
    "bnd",
    [squares(), squares().reset_index(names="g")[::-1], turned(), pd.concat([squares()] * 2)],
    ids=["index", "column", "rounded", "parts"],
)
def test_neighbours_share_a_border_and_not_just_a_corner(bnd):
    assert_allclose(fit(bnd).fitted(), fit(NEIGHBOURS).fitted())


def test_the_effect_is_drawn_on_all_regions_from_a_file_too(tmp_path):
    data = simulated().assign(g=lambda table: table["g"].cat.codes + 10)
    bnd = squares([15, 14, 13, 12, 11, 10]).set_crs(4326).translate(0, 58.5)
    model = gb.gamboost(gb.Formula("y", [gb.bmrf("g", bnd=bnd, df=2)]), data)
    model.save(tmp_path / "model")
    for shown in model, gb.load(tmp_path / "model"):
        (ax,) = shown.plot().axes
        (shapes,) = ax.collections
        assert_allclose(shapes.get_array(), model.predict({"g": bnd.index}) - model.offset)
        assert_array_equal(
            [x.vertices.min(axis=0) for x in shapes.get_paths()], bnd.bounds.iloc[:, :2]
        )
        assert ax.get_aspect() == pytest.approx(2)


def test_a_map_for_each_level_and_each_end_of_a_band():
    model = fit(
        squares(), simulated().astype({"o": str}), "bmrf(factor(g), bnd = bnd, df = 5, by = o)"
    )
    assert len(model.plot().axes) == 5
    assert len(fit(squares()).confint(B=3, B_mstop=0, seed=1).plot().axes) == 3


def test_an_island_and_an_unknown_region_are_named():
    bnd = squares()
    bnd.loc["d", "geometry"] = shapely.box(5, 5, 6, 6)
    with pytest.warns(gb.GamboostWarning, match="island 'd' has no neighbour"):
        fit(bnd, term="bmrf(g, bnd = bnd, df = 3)")
    with pytest.raises(ValueError, match=r"lacks the region 'd' of 'g'.*its index"):
        fit(squares("abc"))
    with pytest.raises(ValueError, match="level 'e', which the model does not know"):
        fit(squares()).predict({"g": ["e"]})
    with pytest.raises(ValueError, match="must hold polygons"):
        fit(squares().centroid)
