"""The temporal memory in plain Python, as docs/streams.md states it.

Where the rules leave a choice, it follows the kernel's, once it has checked that the rules allow it.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from evohtm.models.memory.state import UNITS


@dataclass
class Segment:
    cell: int
    used: int
    synapses: dict = field(default_factory=dict)


def segments_of(memory):
    """Each segment's cell, and its permanences by source."""
    kept = memory.contents()
    tables = zip(kept["owners"]["cell"], kept["sources"], kept["permanences"], strict=True)
    return [(int(cell), dict(zip(s[p > 0].tolist(), p[p > 0].tolist(), strict=True))) for cell, s, p in tables]


class Memory:
    def __init__(self, parameters):
        self.p, self.segments, self.active, self.winners, self.time = parameters, [], set(), set(), 0
        self.events = Counter()

    def units(self, name):
        return round(getattr(self.p, name) * UNITS)

    def count(self, segment, least=1):
        return sum(cell in self.active and permanence >= least for cell, permanence in segment.synapses.items())

    def column(self, segment):
        return segment.cell // self.p.cells_per_column

    def active_segments(self):
        connected = self.units("connected_permanence")
        return [s for s in self.segments if self.count(s, connected) >= self.p.activation_threshold]

    def step(self, columns, kernel):
        """Take the step that `kernel` has just taken, and return the raw anomaly."""
        p, theirs, predicting = self.p, segments_of(kernel), self.active_segments()
        matching = [s for s in self.segments if self.count(s) >= p.min_threshold]
        active, winners, learners, bursting, self.time = set(), set(), [], 0, self.time + 1
        for column in columns:
            if own := [s for s in predicting if self.column(s) == column]:  # 1
                active |= {s.cell for s in own}
                self.events["predicted"] += 1
            else:  # 2
                cells, bursting = range(column * p.cells_per_column, (column + 1) * p.cells_per_column), bursting + 1
                active |= set(cells)
                own = sorted((s for s in matching if self.column(s) == column), key=lambda s: -self.count(s))[:1]
                if not own:
                    [winner] = set(cells) & set(kernel.winner_cells.tolist())
                    sizes = Counter(s.cell for s in self.segments)
                    assert sizes[winner] == min(sizes[cell] for cell in cells)
                    winners.add(winner)
                    own = [self.new_segment(winner)] if self.winners else []
            winners |= {s.cell for s in own}
            learners += own
        for number, segment in enumerate(self.segments):
            if any(segment is learner for learner in learners):  # 3
                self.adapt(segment, self.units("permanence_inc"), -self.units("permanence_dec"))
                self.grow(segment, theirs[number][1])
                segment.used = self.time
            elif any(segment is s for s in matching) and self.column(segment) not in columns:  # 4
                self.adapt(segment, -self.units("predicted_dec"), 0)
                self.events["punished"] += 1
        self.active, self.winners = active, winners
        return bursting / max(1, len(columns))  # 6

    def new_segment(self, cell):
        own = [s for s in self.segments if s.cell == cell]
        if len(own) < self.p.max_segments:
            self.segments.append(segment := Segment(cell, self.time))
        else:  # 5
            (segment := min(own, key=lambda s: s.used)).synapses.clear()
            self.events["recycled"] += 1
        return segment

    def adapt(self, segment, for_active, for_others):
        changed = {
            c: min(UNITS, v + (for_active if c in self.active else for_others)) for c, v in segment.synapses.items()
        }
        segment.synapses = {cell: permanence for cell, permanence in changed.items() if permanence > 0}  # 5
        self.events["died"] += len(changed) - len(segment.synapses)

    def grow(self, segment, theirs):
        candidates = self.winners - set(segment.synapses)
        wanted = np.clip(self.p.new_synapses - self.count(segment), 0, len(candidates))
        grown, removed = set(theirs) - set(segment.synapses), set(segment.synapses) - set(theirs)
        assert grown <= candidates
        assert len(grown) == wanted
        others = sorted(v for cell, v in segment.synapses.items() if cell not in self.active)
        excess = max(0, len(segment.synapses) + wanted - self.p.max_synapses)
        assert not removed & self.active
        assert sorted(segment.synapses.pop(cell) for cell in removed) == others[:excess]  # 5
        segment.synapses |= dict.fromkeys(grown, self.units("initial_permanence"))
        self.events["made room"] += excess
