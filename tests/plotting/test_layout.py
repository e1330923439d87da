"""The figures' quicker layout, against matplotlib's own."""

import io
from copy import deepcopy

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from tables import simulated

import gamboost as gb
from gamboost.plotting.artists import MeasuredOnce, ShownOnce


def picture(figure, **options):
    figure.savefig(file := io.BytesIO(), dpi=40, **options)
    pyplot.close(figure)
    file.seek(0)
    return pyplot.imread(file)


@pytest.mark.parametrize("options", [{}, {"bbox_inches": "tight"}], ids=["plain", "tight"])
def test_the_picture_is_that_of_matplotlibs_layout(options, monkeypatch):
    data = simulated(200).eval("v = 1e7 * v")
    model = gb.gamboost("y ~ x + v + bspatial(x, z, knots = 4) + g", data, mstop=200)
    quick = picture(deepcopy(model.plot()), **options)
    pyplot.close("all")
    monkeypatch.setattr(MeasuredOnce, "get_tightbbox", Axes.get_tightbbox)
    monkeypatch.setattr(ShownOnce, "draw", Figure.draw)
    plain = picture(model.plot(), **options)
    assert quick.shape == plain.shape
    assert np.mean(np.abs(quick - plain) > 0.2) < 1e-3 < np.mean(plain < 0.5)
