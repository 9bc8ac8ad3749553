"""Drawing: a chart is data and a way to draw it, and becomes inline SVG or files for a paper."""

import contextlib
import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from evohtm.outputs import one_line, replacing, write_text
from evohtm.reporting.formats import as_csv

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for any eyes.
GREY = "#b8bec6"
MANY_POINTS = 500

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,
}
_SVG = "http://www.w3.org/2000/svg"


class Chart(NamedTuple):
    name: str
    title: str
    data: pd.DataFrame
    draw: Callable[[Axes], None]
    hovers: Sequence[str] = ()
    """Text for the artists whose gid is hover-0, hover-1 and so on."""
    size: tuple[float, float] = (4.4, 3.0)

    @contextlib.contextmanager
    def _drawn(self) -> Iterator[Figure]:
        """Lay the chart out once. A figure with a layout engine would be measured twice and drawn twice."""
        with _figure(self.size, None) as figure:
            self.draw(figure.add_subplot())
            TightLayoutEngine(pad=0.4).execute(figure)
            yield figure

    def inline_svg(self) -> str:
        """Return the chart as SVG for a page. Dense clouds of points become an image, which keeps it small."""
        with self._drawn() as figure:
            for points in figure.findobj(PathCollection):
                points.set_rasterized(len(points.get_offsets()) > MANY_POINTS)  # type: ignore[arg-type]
            figure.savefig(buffer := io.BytesIO(), format="svg", dpi=150, metadata=dict.fromkeys(_METADATA))
        root = ElementTree.fromstring(buffer.getvalue())
        for element in root.iter():
            element.tag = element.tag.removeprefix(f"{{{_SVG}}}")
            element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
            if hover := re.fullmatch(r"hover-(\d+)", element.get("id", "")):
                element.attrib = {"class": "point"}
                element.insert(0, title := ElementTree.Element("title"))
                title.text = self.hovers[int(hover[1])]
        root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": self.title}
        return ElementTree.tostring(root, encoding="unicode")

    def save(self, folder: Path) -> None:
        write_text(folder / f"{self.name}.csv", as_csv(self.data, typed=False))
        self.save_image(*(folder / f"{self.name}.{kind}" for kind in ("pdf", "svg")))

    def save_image(self, *paths: Path) -> None:
        """Write the chart to each path, in the format of its extension."""
        with self._drawn() as figure:
            for path in paths:
                with replacing(path) as draft:
                    figure.savefig(draft, format=path.suffix[1:].lower(), dpi=150)


_METADATA = ("Creator", "Date", "Format", "Type")


@contextlib.contextmanager
def _figure(size: tuple[float, float], layout: Literal["constrained"] | None) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The viewer's own fonts draw the text.
        yield Figure(size, layout=layout)


def label(text: Any) -> str:
    """Return users' text, fit for an axis."""
    line = one_line(str(text))
    return line if len(line) <= 30 else f"{line[:29]}…"


def legend_above(axes: Axes, columns: int = 4) -> None:
    """Put the legend where it can cover no data."""
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, columnspacing=1, handlelength=1, handletextpad=0.4
    )


def draw_curves(axes: Axes, columns: Mapping[str, Any]) -> None:
    """Draw fitted curves. The first column is x, the second the truth, and the rest are fits."""
    (_, x), (name, truth), *fits = columns.items()
    axes.plot(x, truth, color=GREY, linewidth=4, label=name)
    for name, fit in fits:
        axes.plot(x, fit, linewidth=1.1, label=name)


def stacked_curves(panels: Mapping[str, Mapping[str, Any]], path: Path) -> None:
    with _figure((9, 2 * len(panels)), "constrained") as figure, replacing(path) as draft:
        for axes, (title, columns) in zip(figure.subplots(len(panels), sharex=True), panels.items(), strict=True):
            draw_curves(axes, columns)
            axes.set(title=title, ylim=(-1.3, 1.3))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
        figure.savefig(draft, format="png", dpi=110)
