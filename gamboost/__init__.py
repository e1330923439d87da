"""Component-wise gradient boosting of structured additive models: mboost for data frames.

The names in `__all__`, and those of `extend` and `gamboost.sklearn`, are public. The examples
call each table of `datasets` by its name, and `model` is a fit to `bodyfat`.
"""

from gamboost import datasets, extend
from gamboost.api.blackboost import blackboost
from gamboost.api.gamboost import gamboost
from gamboost.api.glmboost import glmboost
from gamboost.api.load import load
from gamboost.api.lss import gamboostLSS, glmboostLSS
from gamboost.assessment.diagnostics import Diagnostics
from gamboost.assessment.evaluation import Evaluation
from gamboost.effects.explanation.result import Contributions, Explanation
from gamboost.effects.summaries.coefficients import Paths
from gamboost.effects.summaries.importance import Importance
from gamboost.effects.summaries.summary import Summary
from gamboost.effects.summaries.variance_components import VarianceComponents
from gamboost.errors import FormulaError, GamboostWarning
from gamboost.families.base import Family
from gamboost.families.binary import AUC, AdaExp, Binomial
from gamboost.families.categorical import Multinomial, PropOdds
from gamboost.families.continuous import ExpectReg, Gaussian, Huber
from gamboost.families.counts import Hurdle, NBinomial, Poisson
from gamboost.families.from_scipy.family import as_families
from gamboost.families.lss.beta_binomial import BetaBinomialLSS
from gamboost.families.lss.box_cox import BCTLSS
from gamboost.families.lss.continuous import BetaLSS, GammaLSS, GaussianLSS, StudentTLSS
from gamboost.families.lss.counts import ZINBLSS, HurdleLSS, NBinomialLSS, ZIPoLSS
from gamboost.families.lss.survival import LogLogLSS, LogNormalLSS, WeibullLSS
from gamboost.families.lss.zeros import ZAGALSS
from gamboost.families.positive import RCG, GammaReg
from gamboost.families.quantiles import Laplace, QuantReg
from gamboost.families.survival.cox import CoxPH
from gamboost.families.survival.parametric import Loglog, Lognormal, Weibull
from gamboost.families.survival.ranks import Cindex, Gehan, IPCweights
from gamboost.families.tweedie.family import Tweedie
from gamboost.formula.formula import Formula
from gamboost.inference.aic import Criterion
from gamboost.inference.anova import Anova
from gamboost.inference.confint import Bands, Intervals
from gamboost.inference.contrast import Contrast
from gamboost.inference.distribution import Distribution
from gamboost.inference.error_bounds import StabselParameters, stabsel_parameters
from gamboost.inference.interactions import Interactions
from gamboost.inference.stabsel import Stability
from gamboost.inference.step import StepView
from gamboost.inference.survfit import SurvivalCurves
from gamboost.learners.bbs import bbs, bspatial
from gamboost.learners.bdecomp import bdecomp
from gamboost.learners.bmono import bmono
from gamboost.learners.bmrf import bmrf
from gamboost.learners.bols import bols
from gamboost.learners.brad import brad
from gamboost.learners.brandom import brandom
from gamboost.learners.bsignal import bsignal
from gamboost.learners.bstick import bstick
from gamboost.learners.btree import btree
from gamboost.learners.buser import buser
from gamboost.model.model import LSSModel, Model
from gamboost.plotting.maps import plot_map
from gamboost.resampling.cvrisk import CVRisk
from gamboost.resampling.cyclic import CyclicRisk
from gamboost.resampling.folds import Folds, cv, spatial_blocks
from gamboost.training.settings import boost_control
from gamboost.trees.controls import ctree_control
from gamboost.version import __version__ as __version__

mboost, mboostLSS = gamboost, gamboostLSS  # as many scripts call them

__all__ = [  # noqa: RUF022
    "gamboost", "mboost", "glmboost", "Model", "Formula", "boost_control", "load", "datasets",
    "extend", "cv", "spatial_blocks", "FormulaError", "GamboostWarning",
    "bbs", "bdecomp", "bmono", "bmrf", "bols", "brandom", "bspatial", "buser",
    "brad", "bsignal", "bstick", "btree", "blackboost", "ctree_control",
    "IPCweights", "stabsel_parameters", "StabselParameters",
    "Family", "Gaussian", "Laplace", "Huber", "QuantReg", "ExpectReg", "GammaReg", "RCG",
    "Tweedie",
    "Binomial", "AdaExp", "AUC", "Multinomial", "PropOdds", "Poisson", "NBinomial", "Hurdle",
    "CoxPH", "Weibull", "Loglog", "Lognormal", "Gehan", "Cindex",
    "gamboostLSS", "glmboostLSS", "LSSModel", "GaussianLSS", "StudentTLSS", "GammaLSS", "BetaLSS",
    "NBinomialLSS", "ZIPoLSS", "ZINBLSS", "HurdleLSS", "LogNormalLSS", "LogLogLSS", "WeibullLSS",
    "BetaBinomialLSS", "ZAGALSS", "BCTLSS", "as_families", "mboostLSS",
    "Summary", "Importance", "VarianceComponents",
    "Paths", "Contributions", "Explanation",
    "StepView", "Folds", "CVRisk", "Criterion",
    "Stability", "Bands", "Intervals", "SurvivalCurves", "CyclicRisk", "Distribution",
    "Evaluation", "Diagnostics", "Interactions", "Contrast", "Anova", "plot_map",
]  # fmt: skip
