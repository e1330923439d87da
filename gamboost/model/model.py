"""The fitted model. Each of its parts checks the arguments of some calls, and hands the work on."""

import os
from dataclasses import replace
from typing import Self

from gamboost.effects.partial.tables import complete_summary
from gamboost.files import archive
from gamboost.files.fingerprint import fingerprint
from gamboost.model.assessing import Assessing
from gamboost.model.predicting import Predicting
from gamboost.model.reading import Reading
from gamboost.model.resampled import Resampled
from gamboost.model.revising import Revising
from gamboost.resampling.parallel import Workers


class Model(Predicting, Reading, Assessing, Resampled, Revising):
    """What `gamboost`, `glmboost` and `load` return. No call ever changes a model.

    `model[m]` is a new model at iteration m, shorter or longer. `which` picks terms by 0-based
    position, by label, by a variable's or a base-learner's name, or by a list of these. "" is all.
    `parameter` picks one predictor of an `LSSModel`.

    >>> model = gb.gamboost("DEXfat ~ age + hipcirc", bodyfat)
    >>> model[20].mstop, model[500].mstop, model.mstop
    (20, 500, 100)
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without its training rows, to one file. `load` reads it.

        >>> model.save(folder / "bodyfat.gamboost")
        """
        bare = self._without_rows()
        archive.write(path, bare._fit, bare._summary)

    def _without_rows(self) -> Self:
        """The model as a file holds it."""
        summary = self._summary
        if problem := self._problem:
            summary = replace(
                complete_summary(self._fit, problem.sample),
                fingerprint=fingerprint(self._structure, problem.sample.frame, problem.y),
                total_weight=self._total_weight(),
            )
        return type(self)(self._fit.without_rows(), None, Workers(), summary.without_rows())
