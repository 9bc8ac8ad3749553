"""What a series did a day and a week earlier, and so what to expect of it now.

"Day" and "week" are the short and the long season. They are a week and a year for daily rows, a year for rarer ones,
and `season` and 7 times that many rows if that is set. Seasons are found by time, so gaps do not shift them.
"""

import math
from typing import NamedTuple

import numpy as np

from evohtm.models.jit import Record, kernel, step
from evohtm.models.streams.extent import EXTENT, SLOW_ROWS, include

DAY = 86_400.0
WEEK, YEAR = 7 * DAY, 365.25 * DAY
ENTRIES = 2**15
"""The rows that are remembered. Dense rows are thinned, so that they span two long seasons."""
STEPS = 15
"""The usual time between rows is the median of so many."""
TRIES = 3
"""How many seasons back a row is looked for, if a gap hides the nearest."""
DAY_RATE, WEEK_RATE = 0.3, 0.5
"""A profile moves this far toward each new value."""
CLIP_ERRORS = 10
"""A value is clipped to so many mean errors from the expected one before a profile learns it."""
SETTLING_ROWS = 200
"""Until so many rows were compared, profiles follow freely, since they start from single values."""
LEVEL_ROWS, ERROR_ROWS = 500, 1000
NONE = -1

ENTRY = np.dtype([(name, "f8") for name in ("time", "value", "day", "week")])
"""A remembered row, with the short and the long profile at its time."""
CLOCK = np.dtype(
    [(name, "i8") for name in ("rows", "entries", "steps", "compared")]
    + [(name, "f8") for name in ("time", "step", "deviation", "level", "day_error", "week_error", "level_error")]
)
ROW = np.dtype(
    [(name, "f8") for name in ("value", "expected", "level", "span", "day_phase", "week_phase")]
    + [("first_season", "i8"), ("now", "f8", 4), ("ahead", "f8", 4)]
)
"""What later stages know of a row. `value` is cut if it is wild and estimated if it is missing. `now` and `ahead` hold
the values a day and a week before this row and before the one to forecast, then the two profiles; or else `value`.
`first_season` marks the first row that has one a season earlier. From there on, deviations are of another size."""


class Seasons(NamedTuple):
    season: int
    horizon: int
    entries: np.ndarray  # a ring
    steps: np.ndarray  # a ring of the latest times between rows
    extent: np.ndarray
    clock: np.ndarray

    @staticmethod
    def new(season: int, horizon: int) -> Seasons:
        return Seasons(
            season, horizon, np.zeros(ENTRIES, ENTRY), np.zeros(STEPS), np.zeros(1, EXTENT), np.zeros(1, CLOCK)
        )


@kernel
def observe(s: Seasons, times: np.ndarray, numbers: np.ndarray, rows: np.ndarray) -> None:
    """Fill in `rows` for the first column of `numbers`. Times are seconds since 1970, or NaN without dates."""
    clock, extent = s.clock[0], s.extent[0]
    for i, row in enumerate(rows):
        day, week = tick(s, times[i])
        row.day_phase = clock.time / day % 1 if day else np.nan
        row.week_phase = clock.time / week % 1 if day else np.nan
        value = numbers[i, 0]
        if not extent.rows:
            clock.level = value
        daily, weekly = earlier(s, 0, day), earlier(s, 0, week)
        day_profile = s.entries[daily].day if daily != NONE else clock.level
        week_profile = s.entries[weekly].week if weekly != NONE else day_profile
        row.first_season = daily != NONE and not clock.compared and not math.isnan(value)
        row.expected = blend(clock, day_profile, week_profile)
        row.value = row.expected + clock.deviation if math.isnan(value) else include(extent, value, SLOW_ROWS)
        row.level, row.span, clock.deviation = clock.level, extent.high - extent.low, row.value - row.expected
        recall(s, daily, weekly, row.value, row.now)
        if math.isnan(value):
            clock.deviation = clock.deviation if extent.rows else 0
        else:
            if daily != NONE:
                compare(clock, row.value, day_profile, week_profile)
                clipped = clip_outlier(clock, row.value, row.expected)
            else:
                day_profile = week_profile = clipped = row.value
            clock.level += (row.value - clock.level) / min(extent.rows, LEVEL_ROWS)
            remember(s, row.value, clipped, day_profile, week_profile, week)
        if s.horizon:
            lead = s.horizon * clock.step
            recall(s, earlier(s, lead, day), earlier(s, lead, week), row.value, row.ahead)


@step
def tick(s: Seasons, time: float) -> tuple[float, float]:
    """Move the clock on, never back, and return the short and the long season. Without either they are 0."""
    clock = s.clock[0]
    clock.rows += 1
    if s.season or math.isnan(time):
        clock.time, clock.step = clock.rows, 1
        return s.season, 7 * s.season
    if clock.rows > 1 and time > clock.time:
        s.steps[clock.steps % STEPS] = time - clock.time
        clock.steps += 1
        if time - clock.time != clock.step:
            clock.step = median(s.steps[: min(clock.steps, STEPS)])
    clock.time = max(clock.time, time) if clock.rows > 1 else time
    return (DAY, WEEK) if clock.step <= DAY / 2 else (WEEK, 52 * WEEK) if clock.step <= WEEK / 2 else (YEAR, 2 * YEAR)


@step
def median(values: np.ndarray) -> float:
    """Return the middle value, or the lower of the two."""
    middle = np.inf
    for value in values:
        at_most = 0
        for other in values:
            at_most += other <= value
        middle = min(middle, value) if 2 * at_most >= len(values) else middle
    return middle


@step
def earlier(s: Seasons, lead: float, season: float) -> int:
    """Return the latest entry that lies whole seasons before the time `lead` from now, or NONE."""
    clock = s.clock[0]
    if not season or not clock.entries:
        return NONE
    first, tolerance = max(1, math.ceil(lead / season - 1e-9)), max(0.6 * clock.step, season / 2000)
    for seasons in range(first, first + TRIES):
        time, low, high = clock.time + lead - seasons * season, max(0, clock.entries - ENTRIES), clock.entries - 1
        while low < high:
            middle = (low + high) >> 1
            before = s.entries[middle % ENTRIES].time + s.entries[(middle + 1) % ENTRIES].time < 2 * time
            low, high = (middle + 1, high) if before else (low, middle)
        if abs(s.entries[low % ENTRIES].time - time) <= tolerance:
            return low % ENTRIES
    return NONE


@step
def recall(s: Seasons, daily: int, weekly: int, value: float, found: np.ndarray) -> None:
    found[0], found[2] = (s.entries[daily].value, s.entries[daily].day) if daily != NONE else (value, value)
    found[1], found[3] = (s.entries[weekly].value, s.entries[weekly].week) if weekly != NONE else (found[0], found[2])


@step
def blend(clock: Record, day_profile: float, week_profile: float) -> float:
    """Return a mean of the two profiles and the level, in which the one that has erred least counts most."""
    least = least_error(clock)
    day, week, level = trust(least, clock.day_error), trust(least, clock.week_error), trust(least, clock.level_error)
    return day_profile + (week * (week_profile - day_profile) + level * (clock.level - day_profile)) / (
        day + week + level
    )


@step
def least_error(clock: Record) -> float:
    return min(clock.day_error, clock.week_error, clock.level_error)


@step
def clip_outlier(clock: Record, value: float, expected: float) -> float:
    """Return the value that the profiles learn: near the expected one, or a spike would echo a season later."""
    reach = CLIP_ERRORS * least_error(clock)
    return min(max(value, expected - reach), expected + reach) if clock.compared > SETTLING_ROWS else value


@step
def trust(least: float, error: float) -> float:
    return (least / error) ** 4 if error > least else 1.0


@step
def compare(clock: Record, value: float, day_profile: float, week_profile: float) -> None:
    """Update the mean errors of the profiles and the level."""
    clock.compared += 1
    rate = 1 / min(clock.compared, ERROR_ROWS)
    clock.day_error += rate * (abs(value - day_profile) - clock.day_error)
    clock.week_error += rate * (abs(value - week_profile) - clock.week_error)
    clock.level_error += rate * (abs(value - clock.level) - clock.level_error)


@step
def remember(s: Seasons, value: float, clipped: float, day_profile: float, week_profile: float, week: float) -> None:
    clock = s.clock[0]
    if week and (not clock.entries or clock.time - s.entries[(clock.entries - 1) % ENTRIES].time > 2 * week / ENTRIES):
        entry = s.entries[clock.entries % ENTRIES]
        entry.time, entry.value = clock.time, value
        entry.day = day_profile + DAY_RATE * (clipped - day_profile)
        entry.week = week_profile + WEEK_RATE * (clipped - week_profile)
        clock.entries += 1
