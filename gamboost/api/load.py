"""`load()`: a saved model, with or without its training rows."""

import os

import numpy as np

from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import marginal_loss
from gamboost.errors import some
from gamboost.families.base import Family
from gamboost.files import archive
from gamboost.files.fingerprint import differences
from gamboost.fit.fit import Fit
from gamboost.frame.frame import Objects
from gamboost.frame.matrix import Observations
from gamboost.frame.weights import PerRow
from gamboost.linalg.threads import numerics
from gamboost.model.model import LSSModel, Model
from gamboost.resampling.parallel import Workers
from gamboost.training.sample import later_problem


def load(
    path: str | os.PathLike[str],
    data: Observations | None = None,
    *,
    weights: PerRow = None,
    offset: PerRow = None,
    objects: Objects | None = None,
    family: Family | None = None,
) -> Model:
    """Open a model that `Model.save` wrote. Nothing in the file is unpickled or evaluated.

    Without data it predicts, plots, reports, and goes back to earlier iterations.

    Parameters
    ----------
    data
        The training table, or (X, y), to go on boosting and to resample. Other data is refused.
    weights, offset
        With `data`: the arrays, if the model was fitted with arrays and not with columns.
    objects
        Your own functions, if the model uses them, and objects with a value per row.
    family
        Your own family. It supplies only its code: its parameters come from the file. The
        exception is the `ipcw` of `Cindex`, which has a value per row.

    Examples
    --------
    >>> model.save(folder / "bodyfat.gamboost")
    >>> gb.load(folder / "bodyfat.gamboost", bodyfat)[200].mstop
    200
    """
    fit, summary = archive.read(path, family, objects or {})
    kind = LSSModel if len(fit.structure.predictors) > 1 else Model
    if data is None:
        return kind(fit, None, Workers(), summary)
    roles = fit.structure.roles
    if (roles.given_weights and weights is None) or (roles.given_offset and offset is None):
        raise ValueError("The model was fitted with an array as weights or offset. Give it again.")
    problem = later_problem(fit.structure, data, weights, offset, objects or {}, None)
    if not _reproduces(fit, problem):
        raise ValueError("This is not the data that the model was fitted to: the risk differs.")
    if changed := differences(summary, fit.structure, problem.sample.frame, problem.y):
        raise ValueError(f"This is not the data that the model was fitted to: see {some(changed)}.")
    return kind(fit, problem, Workers())


@numerics()
def _reproduces(fit: Fit, problem: Problem) -> bool:
    """Do these rows give the risk that the fit ended with?"""
    if len(problem.y) != fit.structure.size:
        return False
    end, risk = fit.path.end, fit.path.risk
    problem = problem.in_bag()
    if fit.spreads:  # whose mode is found anew, and only so exactly
        return abs(marginal_loss(problem, end).risk - risk[-1]) < 1e-2
    plain = problem.bind(plain=True).at(problem.predictors(end), end.nuisance)
    # The loop's own loss may add to that, where a scale has all but vanished.
    losses = [plain, problem.loss(end)] if len(plain.f) > 1 else [plain]
    tolerance = 1e-8 * np.abs(risk).max()
    if any(abs(loss.risk - risk[-1]) <= tolerance for loss in losses):
        return True
    # A loss such as AUC's jumps at a tie, which rounding may have broken either way.
    rounding = 1e-12 * np.abs(plain.f[0]).max()
    downhill = np.sign(plain.ngradient()).ravel()
    best, worst = (plain.moved(0, x, downhill).risk for x in (rounding, -rounding))
    return bool(best - tolerance <= risk[-1] <= worst + tolerance)
