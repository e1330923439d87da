"""Each family in words: what kind of regression it is, and what its predictors stand for."""

from collections.abc import Iterator
from typing import NamedTuple

from gamboost.effects.scales import ratio_of
from gamboost.effects.which import Part
from gamboost.errors import is_built_in
from gamboost.families.base import Family, has_likelihood
from gamboost.fit.fit import Structure
from gamboost.frame.columns import label
from gamboost.report.subject import Subject
from gamboost.report.wording import capitalised, listing, number


class Words(NamedTuple):
    """The texts may name the family's attributes, as in "{0.tau}"."""

    model: str
    predictors: tuple[str, ...]  # what each is the link of
    nuisance: tuple[str, ...] = ()


_MEAN, _LOG_TIME, _ZERO = "the mean", "the location of the log time", "the probability of a zero"
_EXTRA, _UNINFLATED = "the probability of an extra zero", "the mean without extra zeros"
_SCORE = "a score that is higher where a success is more likely"
_UNTRUNCATED, _INVERSE_SIZE = "the mean before truncation", "the dispersion"
_AFT, _LOG_SCALE = "accelerated failure time model", "the scale of the log time"
_THETA = "the dispersion parameter theta (the variance is mean + mean²/theta)"
WORDS = {
    "Gaussian": Words("a Gaussian model (squared error loss)", (_MEAN,)),
    "Laplace": Words("median regression (absolute error loss)", ("the median",)),
    "Huber": Words(
        "robust regression (Huber's loss)", ("a robust mean",), ("the loss's threshold",)
    ),
    "QuantReg": Words("quantile regression (check loss)", ("the {0.tau:g} quantile",)),
    "Quantiles": Words("quantile regression (check loss) at several levels", ()),
    "ExpectReg": Words("expectile regression", ("the {0.tau:g} expectile",)),
    "GammaReg": Words("a gamma model", (_MEAN,), ("the shape",)),
    "Tweedie": Words("a Tweedie model", (_MEAN,), ("the dispersion", "the power")),
    "RCG": Words(
        "a model of the ratio of correlated gammas",
        ("a score that is higher for smaller shares",),
        ("the shape", "the correlation"),
    ),
    "Poisson": Words("a Poisson model", (_MEAN,)),
    "NBinomial": Words("a negative binomial model", (_MEAN,), (_THETA,)),
    "Hurdle": Words("a zero-truncated negative binomial model", (_UNTRUNCATED,), (_INVERSE_SIZE,)),
    "Binomial": Words("a binomial model", ("the probability of a success",)),
    "AdaExp": Words(
        "a classifier under AdaBoost's exponential loss", ("the probability of a success",)
    ),
    "AUC": Words("a classifier that maximises a smoothed area under the ROC curve", (_SCORE,)),
    "PropOdds": Words("a proportional odds model", ("the probability of a higher class",)),
    "Multinomial": Words(
        "a multinomial logit model", ("the log odds of each class against the last",)
    ),
    "CoxPH": Words("Cox's proportional hazards model", ("the log of the relative hazard",)),
    "Weibull": Words(f"a Weibull {_AFT}", (_LOG_TIME,), (_LOG_SCALE,)),
    "Loglog": Words(f"a log-logistic {_AFT}", (_LOG_TIME,), (_LOG_SCALE,)),
    "Lognormal": Words(f"a log-normal {_AFT}", (_LOG_TIME,), (_LOG_SCALE,)),
    "Gehan": Words(f"an {_AFT} under Gehan's rank loss", (_LOG_TIME,)),
    "Cindex": Words(
        "a model that maximises a smoothed concordance index",
        ("a score that is higher for longer survival",),
    ),
    "GaussianLSS": Words("a Gaussian model", (_MEAN, "the standard deviation")),
    "StudentTLSS": Words(
        "a Student's t model", ("the location", "the scale", "the degrees of freedom")
    ),
    "GammaLSS": Words("a gamma model", (_MEAN, "the shape")),
    "BetaLSS": Words("a beta model", (_MEAN, "the precision")),
    "BCTLSS": Words(
        "a Box–Cox t model",
        (
            "the approximate median",
            "the relative spread",
            "the Box–Cox power",
            "the degrees of freedom",
        ),
    ),
    "ZAGALSS": Words(
        "a zero-adjusted gamma model",
        ("the mean of the positive amounts", "their coefficient of variation", _ZERO),
    ),
    "BetaBinomialLSS": Words(
        "a beta-binomial model", ("the probability of a success", "the overdispersion")
    ),
    "NBinomialLSS": Words("a negative binomial model", (_MEAN, "the dispersion parameter theta")),
    "ZIPoLSS": Words("a zero-inflated Poisson model", (_UNINFLATED, _EXTRA)),
    "ZINBLSS": Words(
        "a zero-inflated negative binomial model", (_UNINFLATED, _INVERSE_SIZE, _EXTRA)
    ),
    "HurdleLSS": Words("a negative binomial hurdle model", (_UNTRUNCATED, _INVERSE_SIZE, _ZERO)),
    "WeibullLSS": Words(f"a Weibull {_AFT}", (_LOG_TIME, _LOG_SCALE)),
    "LogLogLSS": Words(f"a log-logistic {_AFT}", (_LOG_TIME, _LOG_SCALE)),
    "LogNormalLSS": Words(f"a log-normal {_AFT}", (_LOG_TIME, _LOG_SCALE)),
    **dict.fromkeys(["FromSciPy", "FromSciPyLSS"], Words("a distribution from SciPy, {0!r}", ())),
}


def words_of(family: Family) -> Words:
    kind = type(family)
    if is_built_in(kind):
        return WORDS[kind.__name__]
    loss = "likelihood" if has_likelihood(family) else "loss function"
    return Words(f"a {loss} that the analyst defined ({kind.__name__})", ())


def described(subject: Subject) -> Iterator[str]:
    """The family, its links and its further parameters, in sentences."""
    family, structure, text = subject.model.family, subject.structure, subject.look.text
    words = words_of(family)
    name = "" if structure.from_matrix else f", {subject.response},"
    yield f"The response{name} was analysed with {words.model.format(family)}."
    levels = [text(label(level)) for level in structure.levels]
    if family.responds_by_class:
        yield f"Its classes were, in this order, {listing(levels)}."
    elif len(levels) == 2:
        yield f"The outcome “{levels[1]}” counted as a success, and “{levels[0]}” as a failure."
    targets = [target(structure, k) for k in range(len(structure.predictors))]
    if len(targets) > 1:
        yield f"A separate predictor described each of these: {'; '.join(targets)}."
    else:
        yield f"The predictor described {targets[0]}."
    if family.is_separable:
        yield "Each quantile was fitted on its own, and predictions were sorted so as not to cross."
    if family.has_baseline:
        ties = getattr(family, "ties", None) or family.conventions.ties
        yield f"Tied times were handled by {ties.capitalize()}'s method."
    if strata := structure.roles.strata:
        names = listing(map(text, structure.scope.column_names([strata])))
        yield f"Each stratum of {names} had its own baseline hazard."
    values = subject.fit.path.end.nuisance.tolist()
    if words.nuisance and values:
        pairs = zip(words.nuisance, values, strict=False)
        each = listing(f"{name} was {number(x)}" for name, x in pairs)
        yield f"In {subject.estimator}, {each}."


def ratios_in_words(structure: Structure, part: Part) -> str:
    """As in "Hazard ratios", with what they are of if the name does not say so."""
    name = ratio_of(part.structure.family)[0].partition(" of ")[0]
    what = target(structure, part.position, with_link=False)
    if name == "ratio":
        return f"Ratios of {what}"
    return f"{capitalised(name)}s" + f" for {what}" * (len(structure.predictors) > 1)


def target(structure: Structure, k: int, with_link: bool = True) -> str:
    """What one predictor describes, with its link."""
    family, name = structure.family, structure.parameters[k]
    known, is_single = words_of(family).predictors, len(structure.predictors) == 1
    if family.is_separable:
        return f"the {name} quantile"
    if known:
        what = known[k].format(family) + f" ({name})" * (not is_single)
    elif arguments := [x for x, link in getattr(family, "arguments", ()) if isinstance(link, str)]:
        what = f"the parameter {arguments[0] if is_single else name}"
    else:
        what = "the quantity that it estimates" if is_single else f"the parameter {name}"
    link = family.link_scale if is_single else structure.of(k).family.link
    is_said = link in ("", "identity", "log-hazard", "log-time") or family.per_class
    return what if is_said or not with_link else f"{what}, with a {link} link"
