"""Whether a fit of fixed length stopped far too early."""

import numpy as np

from gamboost.boosting.boost import boost
from gamboost.boosting.problem import Problem
from gamboost.errors import warn
from gamboost.fit.fit import Fit

_FURTHER = 5  # times mstop
_LEAST_ROWS = 60


def check_stop(fit: Fit, problem: Problem) -> None:
    """Overfitting lowers the training risk too, so held-out rows decide."""
    risk, mstop = fit.path.risk, len(fit.path)
    is_falling = risk[int(0.9 * mstop)] - risk[-1] > 0.003 * abs(risk[-1])
    if not is_falling or abs(risk[-1]) < 0.01 * abs(risk[0]) or len(problem.y) < _LEAST_ROWS:
        return
    held = np.random.default_rng(0).permutation(len(problem.y)) % 3 == 0
    fitted, scored = problem.reweighted(problem.weights * ~held), problem.restricted(held)
    losses = boost(fitted, _FURTHER * mstop, held_out=scored, patience=mstop).held_out_risk
    if losses.argmin() > mstop and losses.min() < losses[mstop] - 0.15 * abs(losses[mstop]):
        warn(
            f"mstop = {mstop} stops far too early: on held-out rows the loss falls from "
            f"{losses[mstop]:.3g} to {losses.min():.3g} by iteration {losses.argmin()}. Raise "
            "mstop or nu, or use GAMBoostRegressorCV or GAMBoostClassifierCV, which tune both."
        )
