"""How a model was boosted and how far, in sentences, and the warnings that this calls for."""

from collections.abc import Iterator, Sequence

import numpy as np

from gamboost.fit.fit import Choice, Fit
from gamboost.report.wording import counted, listing
from gamboost.resampling.cvrisk import near_the_end
from gamboost.resampling.splits import Split

_CRITERIA = {"corrected": "corrected AIC", "classical": "AIC", "gMDL": "gMDL criterion"}
_SHRINKAGE = (
    "The model was tuned by empirical Bayes: each term was shrunken under a prior that was "
    "estimated from all terms together, which decided whether the term entered and how flexible "
    "it was."
)
_STILL_GAINING = 0.01  # of the whole fall in risk, in the last tenth of the steps


def described(fit: Fit) -> Iterator[str]:
    if fit.covariance:
        yield (
            "The estimates are those of the penalised refit that is described next, and not of "
            "boosting."
        )
        return
    yield from _boosting(fit)
    if not fit.choices:
        yield "The saved model does not record how the number of iterations was chosen."
    stop = last_stop(fit)
    if fit.structure.shrinkage and (stop is None or stop.kind != "tune"):
        yield _SHRINKAGE
    for choice in fit.choices:
        if choice is stop or choice.kind == "deselect":
            yield from _choice(choice, fit)
        else:  # it served only the deselection that follows
            yield _first_fit(choice)


def last_stop(fit: Fit) -> Choice | None:
    """How the model's own number of iterations was found, unless an older file does not say."""
    return next((choice for choice in reversed(fit.choices) if choice.kind != "deselect"), None)


def _first_fit(choice: Choice) -> str:
    way = "a given" if choice.kind == "given" else "a tuned"
    return f"A first fit had {way} number of iterations ({sum(choice.mstops):,})."


def _boosting(fit: Fit) -> Iterator[str]:
    structure = fit.structure
    yield (
        "The model was fitted by component-wise gradient boosting, which updates one term in each "
        "iteration, so that terms can stay out of the model and estimates are shrunken towards "
        "zero."
    )
    lengths = listing(f"{predictor.nu:g}" for predictor in structure.predictors)
    steps = "Fisher scoring steps" if structure.descent == "fisher" else "gradient steps"
    yield f"The fit has {counted(len(fit.path), 'iteration')}, with {steps} of length {lengths}."
    if len(structure.predictors) > 1:
        each = listing(
            f"{n:,} for {x}" for x, n in zip(structure.parameters, fit.path.mstops, strict=True)
        )
        way = "were updated in turn" if structure.is_cyclic else "competed for each update"
        yield f"The predictors {way} ({each})."
    if structure.balance is not None:
        yield "The terms' gains were balanced, so that on noise each is selected equally often."
    if structure.conventions.name:
        yield f"The conventions of the R package {structure.conventions.name} were followed."


def _choice(choice: Choice, fit: Fit) -> Iterator[str]:
    options, chosen = choice.options, "The number of iterations was chosen"
    if choice is not fit.choices[0]:
        chosen = "The final number of iterations was then chosen"
    match choice.kind:
        case "given":
            yield (
                "The number of iterations was set by the analyst or left at its default: the "
                "model records no tuning of it."
            )
        case "validation":
            yield f"{chosen} by early stopping, at the least loss on a separate validation table."
        case "cvrisk":
            yield f"{chosen} to minimise the held-out loss in {_resampling(choice)}."
        case "aic":
            is_usual = options["method"] != "classical" or options["k"] == 2
            penalty = (
                "" if is_usual else f", with a penalty of {options['k']:.3g} per degree of freedom"
            )
            yield f"{chosen} to minimise the {_CRITERIA[options['method']]}{penalty}."
        case "tune":
            yield from _tuned(choice, fit)
        case "search":
            yield (
                "The terms, their flexibility and the number of iterations were chosen by an "
                "automatic search, which kept each refinement only if it lowered the held-out "
                "loss."
            )
        case "deselect":
            yield (
                f"Terms that brought less than {100 * options['threshold']:g}% of the reduction in "
                "loss were then removed, and the others were boosted again for as many iterations "
                "(deselection; Strömer et al. 2022)."
            )


def _resampling(choice: Choice) -> str:
    whole = ", with groups of observations kept whole" * bool(choice.options["grouped"])
    if not (splits := choice.rows):  # a file does not hold them
        return f"resampling{whole}"
    if is_partition(splits):
        return f"{len(splits)}-fold cross-validation{whole}"
    common = np.max([split.weights for split in splits], axis=0)
    is_bootstrap = any((x.weights > 0)[x.weights < common].any() for x in splits)
    return counted(len(splits), "bootstrap sample" if is_bootstrap else "training sample") + whole


def is_partition(splits: Sequence[Split]) -> bool:
    """Is each row held out once? Those of weight 0 may be held out always."""
    is_fitted = np.any([split.weights > 0 for split in splits], axis=0)
    return len(splits) > 1 and bool(
        (np.sum([x.scored for x in splits], axis=0)[is_fitted] == 1).all()
    )


def _tuned(choice: Choice, fit: Fit) -> Iterator[str]:
    factor, folds = fit.structure.shrinkage, choice.options["folds"]
    held_out = f"the held-out loss in {counted(folds, 'fold')}"
    held_out += " that the analyst supplied" * bool(choice.options["given"])
    if not factor:
        yield f"The number of iterations was chosen to minimise {held_out}."
    else:
        yield _SHRINKAGE
        if not folds:
            yield "Boosting ran until the estimates had settled, and no resampling was needed."
        else:
            more = f", and it was raised as if the noise had {factor:g} times its variance"
            yield f"The amount of shrinkage was chosen by {held_out}{more * (factor != 1)}."


def cautions(fit: Fit) -> Iterator[str]:
    if (stop := last_stop(fit)) is None or fit.covariance:
        return
    risk = fit.path.risk
    if not len(fit.path):
        yield "The model has no iterations, so it holds no fixed effect of any covariate."
    elif stop.kind == "given":
        recent = risk[len(risk) * 9 // 10 - 1] - risk[-1]
        is_early = recent > _STILL_GAINING * (risk[0] - risk[-1])
        yield "No tuning of the number of iterations is recorded" + (
            ", and the fit was still improving when it stopped. It may have stopped too early, "
            "which makes the boosted effects too small."
            if is_early
            else ", so the boosted model may fit the data too closely or not closely enough."
        )
    elif "cap" in stop.options and near_the_end(max(stop.mstops), stop.options["cap"]):
        yield (
            "The chosen number of iterations is at or near the largest that was tried. The fit "
            "may have stopped too early, which makes the boosted effects too small."
        )
