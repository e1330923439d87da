"""How long a step is. The loop and the compiled driver both ask here."""

from collections.abc import Callable
from typing import TypeVar

from gamboost.families.loss import highest_after
from gamboost.jit.compile import inlined

LEAP = 3.0  # a row's move on a log or logit scale, beyond which a step is checked
State = TypeVar("State")


@inlined
def step_length(
    risk_after: Callable[[State, float], float], state: State, nu: float, risk: float, halves: bool
) -> tuple[float, float]:
    """Returns the longest of nu, nu/2, … that does not raise the `risk`, and the risk after it.

    `risk_after(state, length)` tries a step. Its last call is for the length that is returned.
    """
    length, highest = nu, highest_after(risk)
    while True:
        after = risk_after(state, length)
        if after <= highest or not (halves and length):
            return length, after
        length /= 2
