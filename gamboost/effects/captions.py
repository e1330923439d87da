"""Terms in a reader's words: by their variables, and by their kind where that is not enough."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gamboost.fit.fit import Structure
from gamboost.learners.basis.signal import signal_of
from gamboost.plotting.look import Caption


def captions(structure: Structure, groups: Mapping[str, Sequence[int]]) -> dict[str, Caption]:
    """A caption for each sum of terms, by label. Where words cannot tell two apart, labels do."""
    if structure.linear:
        return {label: Caption(label) for label in groups}
    found = {label: _caption(structure, label, terms) for label, terms in groups.items()}
    for label in _ambiguous(found):
        kinds = set(structure.terms.kinds[list(groups[label])].tolist())
        found[label] = found[label]._replace(kind=kinds.pop() if len(kinds) == 1 else "")
    return found | {label: Caption(label) for label in _ambiguous(found)}


def of_terms(structure: Structure) -> dict[str, Caption]:
    """The caption of each term by its label. glmboost's labels need none."""
    labels = [] if structure.linear else structure.labels
    return captions(structure, {label: [term] for term, label in enumerate(labels)})


def _caption(structure: Structure, label: str, terms: Sequence[int]) -> Caption:
    basis = structure.terms[terms[0]]
    several = len(structure.predictors) > 1
    by = structure.scope.column_names([basis.by] if basis.by else [])
    columns = [name for name in structure.columns(terms) if name not in by]
    parameter = structure.parameters[structure.parameter_of(terms[0])] if several else ""
    if len(columns) > 4 and signal_of(basis.encoder):
        columns = [f"{columns[0]} to {columns[-1]}"]
    if len(columns) > 4:
        return Caption(label, ("trees",) * (basis.kind == "tree"), parameter=parameter)
    return Caption(label, tuple(columns or by), tuple(by if columns else ()), "", parameter)


def _ambiguous(found: Mapping[str, Caption]) -> list[str]:
    """The labels of the captions that read like another."""
    counts = Counter(caption[1:] for caption in found.values())
    return [label for label, caption in found.items() if counts[caption[1:]] > 1]
