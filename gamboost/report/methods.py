"""The section that says what was done, in sentences for a paper."""

from collections.abc import Iterator

from gamboost.families.base import has_likelihood
from gamboost.fit.fit import Structure
from gamboost.inference.refit.smoothed import needs_smoothing
from gamboost.learners.brandom import RandomEffect
from gamboost.report import data, families, kinds, tuning
from gamboost.report.blocks import Blocks, Code, Heading, paragraph
from gamboost.report.scoring import Scoring
from gamboost.report.subject import Subject
from gamboost.report.wording import listing, shortened

_LONGEST_FORMULA = 800  # characters


def section(subject: Subject, scoring: Scoring) -> Blocks:
    yield Heading("Data and model")
    yield paragraph(*data.described(subject), *families.described(subject))
    yield paragraph(*_terms(subject))
    if formula := subject.model.formula:
        each = formula if isinstance(formula, dict) else {"": formula}
        lines = (
            f"{name}: " * bool(name) + shortened(x, _LONGEST_FORMULA) for name, x in each.items()
        )
        yield Code("\n".join(lines))
    yield Heading("Fitting and tuning")
    yield paragraph(*tuning.described(subject.fit))
    yield Heading("Intervals and tests")
    yield paragraph(*_inference(subject))
    yield Heading("Validation")
    yield paragraph(scoring.method)


def _terms(subject: Subject) -> Iterator[str]:
    whole = subject.fit.candidates or subject.structure
    each = [whole.of(k) for k in range(count)] if (count := len(whole.predictors)) > 1 else [whole]
    if len({tuple(_of_predictor(subject, own, "")) for own in each}) == 1:
        yield from _of_predictor(subject, each[0], " for each predictor" * (count > 1))
    else:
        for own, name in zip(each, whole.parameters, strict=True):
            yield from _of_predictor(subject, own, f" for {subject.look.text(name)}")
    yield from kinds.splines_in_words(whole)
    yield from kinds.trees_in_words(whole)
    if whole.random_terms:
        yield (
            "Random effects were normally distributed and not subject to selection. Their "
            "variances were estimated from the marginal likelihood"
            + ("." if whole.family.is_gaussian else ", in Laplace's approximation.")
        )


def _of_predictor(subject: Subject, structure: Structure, owner: str) -> Iterator[str]:
    look, by_kind, constrained = subject.look, dict[str, list[str]](), dict[str, list[str]]()
    for terms, name in kinds.items(structure, look):
        by_kind.setdefault(kinds.kind_of(structure, terms[0]), []).append(name)
        if not structure.linear and (shape := kinds.constraint_of(structure.terms[terms[0]], look)):
            constrained.setdefault(shape, []).append(name)
    each = [_effects(kind, names) for kind, names in by_kind.items()]
    yield f"The candidate terms{owner} were: {'; '.join(each) or 'none but an intercept'}."
    for shape, names in constrained.items():
        effects = "effects of {} were" if len(names) > 1 else "effect of {} was"
        yield (
            f"The {effects.format(listing(map(_bracketed, names)))} constrained to be "
            f"{shape}{owner}."
        )
    bases = (structure.terms[term] for term in structure.random_terms)
    if random := [kinds.random_effect(x, look) for x in bases if isinstance(x, RandomEffect)]:
        yield f"The model{owner} also had {'; and '.join(random)}."


def _effects(kind: str, names: list[str]) -> str:
    noun = f"a {kind}" if len(names) == 1 else f"{kind}s"
    return f"{noun} of {listing(map(_bracketed, names))}"


def _bracketed(name: str) -> str:
    """So that a term of two variables reads as one item of a list."""
    return f"({name})" if ", " in name.partition("(")[0] else name


def _inference(subject: Subject) -> Iterator[str]:
    if (refit := subject.refit) is None or refit.covariance is None:
        yield f"No intervals or tests are given. {subject.why_no_intervals}"
        return
    family, kinds = refit.structure.family, refit.structure.terms.kinds
    is_smoothed = family.is_separable or needs_smoothing(family)
    method = (
        "penalised likelihood"
        if has_likelihood(family) or family.is_gaussian
        else "minimising the penalised loss"
    )
    if subject.fit.covariance:
        yield f"The terms were fitted by {method}."
    else:
        yield (
            "Boosted estimates are shrunken, so contrasts, confidence bands and tests come from a "
            f"refit of the candidate terms by {method}, which does not depend on the tuning."
        )
    if "smooth" in kinds:
        yield "Smoothing parameters were chosen by restricted maximum likelihood (REML)."
    if halves := refit.covariance.splits:
        yield (
            "There were too many terms to fit them all at once, so boosting selected terms on one "
            "half of the observations and the other half refitted them. Estimates are means over "
            f"{halves} such halves, and their intervals can be too short if many terms matter. "
            "P-values were pooled over random halves (Meinshausen, Meier and Bühlmann 2009)."
        )
    else:
        yield (
            "The refit held all candidate terms, whether or not boosting had selected them. Each "
            "variable was tested by a Wald test of all its terms, and p-values were adjusted for "
            "the number of variables by Holm's method"
            + (", and for that of quantiles by Bonferroni's." if family.is_separable else ".")
        )
    if family.link_scale_of(0):
        firth = ", and applies Firth's correction whenever events are few"
        yield (
            "As a routine safeguard against infinite estimates, the refit puts a weak prior "
            f"on the coefficients{firth * family.has_fixed_variance}."
        )
    if is_smoothed:
        yield (
            "The loss was smoothed over a narrow window, and standard errors are sandwich "
            "estimates."
        )
    given = ", given the random effects" * bool(refit.structure.random_terms)
    yield f"Intervals are pointwise, at the 95% level, and assume independent observations{given}."
    if any(choice.kind == "search" for choice in subject.fit.choices):
        yield "They do not allow for the automatic search that chose the candidate terms."
