"""Values as people read them."""

import math
from typing import Any

from evohtm.trial import Estimate


def show(value: Any, digits: int = 5) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def show_estimate(mean: float, stderr: float | None) -> str:
    """A mean with its error, both to the error's second digit."""
    if not stderr or stderr < 1e-9 * abs(mean):
        return show(mean) + (" ± 0" if stderr is not None else "")
    decimals = 1 - math.floor(math.log10(stderr))
    return f"{mean:.{decimals}f} ± {stderr:.{decimals}f}" if 0 <= decimals <= 8 else f"{mean:.4g} ± {stderr:.2g}"


def cells(estimate: Estimate) -> dict[str, str]:
    return {name: show_estimate(mean, estimate.stderr[name]) for name, mean in estimate.mean.items()}
