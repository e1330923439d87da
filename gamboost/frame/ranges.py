"""`first:last`: neighbouring columns of a wide table, which are read as one matrix."""

from collections.abc import Collection

from gamboost.errors import FormulaError
from gamboost.frame.expression import Call, Expression, Name, title
from gamboost.frame.frame import unknown_name


class ColumnRange(Name):
    """Only training looks at the order of the columns. New data gives them by their names."""

    def parts(self, columns: Collection[str]) -> list[str]:
        """The names from the first to the last, or none if a column has the range's own name."""
        if self.name in columns:
            return []
        order, text = list(columns), self.name
        # A column's name may hold a colon too, as a time of day does.
        splits = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == ":"]
        ends = max(splits, key=lambda pair: sum(end in columns for end in pair))
        for end in ends:
            if end not in columns:
                raise unknown_name(Name(end, self.place), order)
        first, last = map(order.index, ends)
        if first >= last:
            message = f"{ends[0]!r} must stand before {ends[1]!r} in the table."
            raise FormulaError(message, self.place)
        return order[first : last + 1]


def as_range(variable: Expression) -> Expression:
    """The range that a:b or "a:b" stands for, and any other variable as it is."""
    if isinstance(variable, Call) and variable.function == ":":
        return ColumnRange(":".join(map(title, variable.args)), variable.place)
    if isinstance(variable, Name) and ":" in variable.name:
        return ColumnRange(variable.name, variable.place)
    return variable
