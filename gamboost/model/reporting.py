"""A model's report."""

import os

from numpy.typing import ArrayLike

from gamboost.files.replacing import replacing
from gamboost.frame.matrix import Covariates
from gamboost.frame.table import Data
from gamboost.frame.weights import PerRow
from gamboost.linalg.threads import numerics
from gamboost.model.assessing import Assessing
from gamboost.model.revising import Revising
from gamboost.plotting.look import Labels, Look
from gamboost.report.page import page
from gamboost.report.subject import Options, Subject
from gamboost.report.wording import with_yes_and_no
from gamboost.resampling.row_values import Coordinates
from gamboost.resampling.schemes import Seed, generator
from gamboost.resampling.splits import GivenFolds


class Reporting(Assessing, Revising):
    @numerics()
    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        labels: Labels = None,
        newdata: Data | tuple[Covariates, ArrayLike] | None = None,
        folds: GivenFolds | None = None,
        times: ArrayLike | None = None,
        coordinates: Coordinates | None = None,
        time: PerRow = None,
        seed: Seed = 0,
    ) -> None:
        """Write one HTML file that describes the model to someone who does not know this package.

        It has the methods in words, the terms, contrasts, effects, importance, scores out of
        sample, diagnostics and versions. What does not apply is left out with a reason. The file
        needs no network, and shows no single row.

        Parameters
        ----------
        title
            The heading. By default it names the response.
        labels
            The texts to show for columns, levels, terms and parameters, as in `plot`.
        newdata, folds, times
            As in `evaluate`. By default the model is cross-validated, and tuned again in each fold.
        coordinates, time
            As in `diagnose`, for the residuals' autocorrelation in space and in time.
        seed
            For the folds and the residuals. The same call writes the same file.

        Examples
        --------
        >>> model.report(folder / "bodyfat.html", labels={"DEXfat": "Body fat (kg)"})
        >>> "<h1>A model of Body fat (kg)</h1>" in (folder / "bodyfat.html").read_text("utf-8")
        True
        """
        if not isinstance(title, str | None):
            raise ValueError(f"title must be text, not {title!r}.")
        if newdata is not None and folds is not None:
            raise ValueError("Give newdata or folds, not both.")
        if any(x is not None for x in (folds, coordinates, time)):
            self._trained()
        generator(seed)  # which checks it, before the long work
        options = Options(title, newdata, folds, times, coordinates, time, seed)
        look = with_yes_and_no(Look.of(labels, None, {}))
        with replacing(path) as file:  # first, so that a wrong path fails at once
            file.write(page(Subject(self, look, options)).encode())
