"""The one way to run the loop: it knows when to stop."""

from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.cancellation import THREAD_GROUP
from gamboost.boosting.descent import Descent
from gamboost.boosting.problem import Problem
from gamboost.boosting.progress import shown
from gamboost.boosting.strategy import Strategy
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate, Path
from gamboost.linalg.threads import numerics


class Run(NamedTuple):
    fit: Fit
    held_out_risk: Array  # per unit of weight, at the start and after each step
    strategy: Strategy  # at the start


@numerics()
def boost(
    problem: Problem,
    count: int,
    start: Estimate | None = None,
    *,
    held_out: Problem | None = None,
    patience: int | None = None,
    least_gain: float = 0.0,
    most_terms: int | None = None,
    among: range | None = None,
    progress: bool | None = False,
    plain: bool = False,
) -> Run:
    """Returns the fit after `count` steps, or fewer. `plain` takes no shortcut.

    It stops once `patience` steps in a row have not lowered the risk on the `held_out` rows by
    `least_gain`, or once `most_terms` terms are selected, `among` some or all.
    """
    expected = min(count, 10 * (most_terms or count))
    may_stop = bool(patience or most_terms)
    with THREAD_GROUP.get().setting_up:
        descent = Descent(problem, start, held_out, count, expected, may_stop, plain)
    taken, terms = [], set()
    risks, best = [descent.first_held_out_risk], 0
    for step, risk in shown(descent.steps(), count, "boosting", progress):
        taken.append(step)
        risks.append(risk)
        if among is None or step.term in among:
            terms.add(step.term)
        best = len(taken) if risk < risks[best] - least_gain else best
        if len(terms) == most_terms or len(taken) - best == patience:
            break
    path = Path(descent.start, descent.loss.risk, tuple(taken))
    fit = Fit(problem.structure, path, *descent.strengths.T)
    return Run(fit, np.array(risks if held_out else []), descent.strategy)


def held_out_risk(problem: Problem, count: int, held_out: Problem) -> Array:
    """The held-out risks of `boost`, found sooner without its fit. It is for `Workers` to call."""
    with THREAD_GROUP.get().setting_up:
        descent = Descent(problem, None, held_out, count, count, False, False)
        risks = descent.held_out_risks()
    return np.concatenate([[descent.first_held_out_risk], *risks])
