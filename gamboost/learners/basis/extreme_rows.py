"""A term's extreme rows, by which a constraint is carried into a product with that term.

Any row of the term is a weighted mean of its corners. So a shape that holds at each corner holds
wherever the term's variables stay within their training range.
"""

from functools import reduce

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.frame import Frame
from gamboost.learners.basis import encoders
from gamboost.learners.basis.basis import MOST_COLUMNS, Basis


def corners(basis: Basis, frame: Frame) -> Array:
    """As rows that act on the coefficients."""
    found = _of(basis.encoder, frame)
    found = found if basis.transform is None else found @ basis.transform
    if found.shape[1] == 1 and found.min() < 0 < found.max():
        raise ValueError(
            "The other term changes its sign, so only a flat curve would keep its shape. Give it "
            "an intercept, or constrain a varying coefficient with bmono(x, by = z)."
        )
    return np.unique(found[found.any(axis=1)], axis=0)


def _of(encoder: encoders.Encoder, frame: Frame) -> Array:
    match encoder:
        case encoders.BSplines():
            return np.eye(encoder.spline.width)
        case encoders.Indicators():
            return np.eye(len(encoder.levels))[:, encoder.skip_first :]
        case encoders.Fixed():
            return encoder.matrix
        case encoders.Intercept() | encoders.Zero():
            return encoder.rows(frame).values[:1]
        case encoders.Numbers():
            return reduce(_beside, (np.c_[[x.min(), x.max()]] for x in encoder.matrix(frame).T))
        case encoders.Centred():
            return _of(encoder.parts[0], frame) - encoder.means
        case encoders.Beside():
            return reduce(_beside, (_of(part, frame) for part in encoder.parts))
        case encoders.Product():
            return reduce(np.kron, (_of(part, frame) for part in encoder.parts))
    raise ValueError("A constraint cannot be held across such a term. For space, use bspatial().")


def _beside(left: Array, right: Array) -> Array:
    if len(left) * len(right) > MOST_COLUMNS:
        raise ValueError("A constraint cannot be held across so many variables or levels.")
    return np.hstack([np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))])
