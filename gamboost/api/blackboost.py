"""`blackboost()`: one tree term on all variables of a formula."""

from collections.abc import Mapping
from dataclasses import replace

from gamboost.errors import FormulaError
from gamboost.families.base import Family
from gamboost.fit.fit import Recipe
from gamboost.formula.formula import Formula, sides
from gamboost.formula.linear import linear_plan
from gamboost.frame.expression import Call, names
from gamboost.frame.frame import Objects
from gamboost.frame.table import Data, Table
from gamboost.frame.weights import PerRow
from gamboost.learners.btree import btree
from gamboost.linalg.threads import numerics
from gamboost.model.model import Model
from gamboost.training.additive import additive_problem
from gamboost.training.call import entry
from gamboost.training.sample import roles_of, taken
from gamboost.training.settings import Settings, boost_control, is_given, merged, names_our_way
from gamboost.training.whole_fit import trained
from gamboost.trees.controls import Controls


@entry
@names_our_way
def blackboost(
    formula: str | Formula,
    data: Data,
    family: Family | None = None,
    *,
    tree_controls: Mapping[str, object] | None = None,
    mstop: int | None = None,
    nu: float = 0.1,
    weights: PerRow = None,
    offset: PerRow = None,
    objects: Objects | None = None,
    control: boost_control | None = None,
    progress: bool | None = None,
    validation: Data | None = None,
    patience: int = 50,
    descent: str = "auto",
    missing: str = "drop",
    reproduce: str | None = None,
) -> Model:
    """Boost conditional inference trees: a model with one `btree` on all the variables.

    `tree_controls` are those of `btree`, but `maxdepth` is 2, which allows interactions of two
    variables. The other arguments are those of `gamboost`.

    >>> model = gb.blackboost("DEXfat ~ age + waistcirc + hipcirc", bodyfat)
    >>> model.varimp("variable").to_frame()["share"].idxmax()
    'hipcirc'
    """
    settings = Settings(
        family, merged(mstop, nu, control), weights, offset, objects, progress, False,
        validation, patience, descent, None, missing, reproduce, is_given(mstop, control),
    )  # fmt: skip
    controls = Controls(maxdepth=2).changed(tree_controls)._asdict()
    with numerics():
        table = Table(data)
        parts, random = sides(formula, table).apart()
        others = taken(roles_of(parts, table, settings), table, [parts])
        others |= {name.name for piece in random for name in names(piece.args[1])}
        if not (variables := linear_plan(parts, list(table.positions), others).used):
            raise FormulaError("The formula has no variables.")
        term = btree(*variables, tree_controls=controls)
        parts = parts._replace(
            summands=(replace(term, call=Call("btree", tuple(variables))), *random)
        )
        problem = additive_problem([parts], table, settings)
        structure = replace(problem.structure, recipe=Recipe(options={"tree_controls": controls}))
        return Model(*trained(replace(problem, structure=structure), settings))
