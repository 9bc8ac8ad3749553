"""Rules between parameters, such as "low_rate <= high_rate". They are parsed, and never passed to `eval`."""

import ast
import functools
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from evohtm.inputs import unknown

MAX_LENGTH = 500

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CONSTANTS = {"true": True, "false": False}

Formula = Callable[[Mapping[str, np.ndarray]], Any]


class Rule:
    """A condition on the parameters that are `known`. `names` holds those that it mentions."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        self.text, self.known, self.names = text, known, set[str]()
        try:
            if len(text) > MAX_LENGTH:
                raise ValueError(f"it is longer than {MAX_LENGTH} characters")
            self.tree = ast.parse(text.strip(), mode="eval").body
            if isinstance(self.tree, ast.BinOp | ast.Constant):
                raise ValueError("it compares nothing")
            self._formula(self.tree)
        except (SyntaxError, ValueError, OverflowError) as error:
            raise ValueError(f"search.rules: {text!r:.80}: {getattr(error, 'msg', error)}") from None

    def holds(self, columns: Mapping[str, list[Any]]) -> np.ndarray:
        """Return whether the rule holds in each row of these columns of values."""
        arrays = {name: _array(columns[name]) for name in self.names}
        try:
            with np.errstate(all="ignore"):
                return np.asarray(self._formula(self.tree)(arrays), bool)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise ValueError(f"search.rules: {self.text!r}: {error}") from None

    def _formula(self, node: ast.expr) -> Formula:
        match node:
            case ast.Constant(value):
                return lambda _: _array([value])
            case ast.Name(name) if name in _CONSTANTS and name not in self.known:
                return self._formula(ast.Constant(_CONSTANTS[name]))
            case ast.Name() | ast.Attribute() | ast.Subscript():  # Such as encoder.shape[0].
                if (name := ast.unparse(node)) not in self.known:
                    raise ValueError(unknown("parameter", name, self.known))
                self.names.add(name)
                return operator.itemgetter(name)
            case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]) if type(symbol) in _OPERATORS:
                return self._apply(_OPERATORS[type(symbol)], left, right)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return self._apply(_OPERATORS[type(sign)], operand)
            case ast.BoolOp(word, operands):
                return self._apply(lambda *values: functools.reduce(_OPERATORS[type(word)], values), *operands)
            case ast.Compare(left, [first, *others], [middle, *rest]) if others:  # a < b < c
                parts: list[ast.expr] = [ast.Compare(left, [first], [middle]), ast.Compare(middle, others, rest)]
                return self._formula(ast.BoolOp(ast.And(), parts))
        raise ValueError("a rule takes only names, numbers, strings, arithmetic, comparisons, and, or and not")

    def _apply(self, function: Callable[..., Any], *operands: ast.expr) -> Formula:
        formulas = [self._formula(operand) for operand in operands]
        arithmetic = function in (operator.mul, operator.pow)  # On text or Python's integers these have no bound.
        return lambda arrays: function(*(f(arrays).astype(float) if arithmetic else f(arrays) for f in formulas))


def _array(values: list[Any]) -> np.ndarray:
    numeric = all(isinstance(value, int | float) for value in values)
    return np.fromiter(values, float if numeric else object, len(values))
