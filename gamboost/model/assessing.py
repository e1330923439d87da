"""A model's calls about its fit to the training rows."""

from typing import Self

from gamboost.effects import prediction
from gamboost.effects.coefficients import Labelled
from gamboost.effects.parts import Part, tabled
from gamboost.errors import number
from gamboost.families.family import has_own_loss
from gamboost.inference.aic import Criterion, aic
from gamboost.inference.hat import Hat
from gamboost.linalg.threads import numerics
from gamboost.model.core import Core


class Assessing(Core):
    @numerics()
    def residuals(self, *, parameter: str | None = None) -> Labelled:
        """The negative gradient, as in mboost: y − f for Gaussian.

        >>> np.allclose(model.fitted() + model.residuals(), bodyfat["DEXfat"])
        True
        """
        loss, index = self._trained().loss(self._fit.path.end), self._rows(None).index

        def read(part: Part) -> Labelled:
            return prediction.per_row_values(self._structure, loss.ngradient(part.position), index)

        return tabled(self._fit, parameter, None, read)

    @numerics()
    def aic(self, method: str | None = None, *, df: str = "trace", k: float = 2) -> Criterion[Self]:
        """Choose mstop by "corrected" (the default for Gaussian), "gMDL" or "classical" AIC.

        `df` is the "trace" of the hat matrix or, for glmboost, "actset": the number of
        coefficients so far. The classical AIC charges `k` for each.

        >>> model.aic().mstop
        45
        """
        return aic(self._fit, self._trained(), method, df, number("k", k), self.__getitem__)

    @numerics()
    def hatvalues(self) -> Labelled:
        """The diagonal of the boosting hat matrix, whose sum is the model's df.

        >>> round(float(model.hatvalues().sum()), 1)
        7.4
        """
        _, diagonal = Hat(self._fit, self._trained()).traces_and_diagonal(True)
        return prediction.per_row_values(self._structure, diagonal, self._rows(None).index)

    def loglik(self) -> float:
        """The log-likelihood at mstop, for a family that has one.

        >>> round(model.loglik())
        -194
        """
        problem, risk = self._trained(), float(self._fit.path.risk[-1])
        if has_own_loss(self.family):
            raise ValueError(f"The loss of {self.family!r} is not known to be a log-likelihood.")
        return self.family.log_likelihood(problem.y, problem.weights, risk)
