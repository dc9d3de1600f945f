"""The pages of `drift` and `check`. Their tables are the ones that the terminal shows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbcli.auditing.findings import Audit
from nbcli.core.arrays import ranking
from nbcli.drift.comparison import Drift
from nbcli.drift.shift import DRIFTED_PSI, Shift
from nbcli.render.audit import count_grid, finding_grids, summary
from nbcli.render.blocks import figure, footnotes, left_out
from nbcli.render.drift import feature_grid, prediction_title, verdict
from nbcli.render.report import marks
from nbcli.render.report.document import Section, document
from nbcli.render.report.marks import BLUE, GREY, ORANGE, PALE, Chart, Key, drawing, named, quoted

MAX_BARS = 22  # of one chart
MIN_CHARTED_COLUMNS, MAX_CHARTED_COLUMNS = 4, 12
MAX_TABLE_ROWS = 40


@drawing()
def drift_page(drift: Drift, failures: Sequence[str]) -> str:
    """Show the ranking of the columns, what moved in the first few, and the predictions."""
    charted = sorted(drift.features, key=lambda shift: not shift.drifted)
    charted = charted[: np.clip(len(drift.drifted), MIN_CHARTED_COLUMNS, MAX_CHARTED_COLUMNS)]
    moves = [_shares_chart(s, f"{named(s.name)}: PSI {figure(s.psi, 3)}") for s in charted]
    sections = [
        Section("Columns", [_psi_chart(drift)]),
        Section("What moved", moves),
        Section("Predictions", [_shares_chart(drift.prediction, prediction_title(drift))]),
        Section("Every column", [feature_grid(drift, show_all=True)]),
    ]
    lead = [*verdict(drift, failures), *footnotes(drift.notes)]
    return document(f"Drift of {quoted(drift.source)}", lead, sections)


def audit_page(audit: Audit) -> str:
    """Show the count of each kind of fault, and the findings."""
    grids = finding_grids(audit, MAX_TABLE_ROWS, "the command prints them with --all")
    sections = [Section("Found", [count_grid(audit)])]
    sections += [Section(grid.title, [replace(grid, title="")]) for grid in grids]
    lead = [summary(audit), *footnotes(audit.notes)]
    return document(f"Check of {quoted(audit.source)}", lead, sections)


def _psi_chart(drift: Drift) -> Chart:
    """Draw each of the first columns' PSI."""
    shifts = drift.features[:MAX_BARS]
    names, psi = [shift.name for shift in shifts], [shift.psi for shift in shifts]
    colours = [ORANGE if shift.drifted else PALE for shift in shifts]
    keys = [Key("drifted", ORANGE), Key("not drifted", PALE)]
    axes = marks.lines(names, [figure(value, 3) for value in psi], "PSI")
    marks.bars(axes, np.zeros(len(psi)), np.array(psi), colours)
    axes.axvline(DRIFTED_PSI, color=GREY, linewidth=1, linestyle=(0, (3, 3)))
    axes.set_xlim(0, 1.05 * max(*psi, DRIFTED_PSI))
    caption = (
        f"A column has drifted if its PSI reaches the dashed line at {DRIFTED_PSI}, and is more "
        "than chance gives with so many rows. "
    )
    caption += left_out(len(drift.features) - len(shifts), "column", "they moved less")
    return Chart("How far each column moved", axes, caption, keys)


def _shares_chart(shift: Shift, title: str) -> Chart:
    """Draw each cell's share in training and now. Of too many cells, those that moved most."""
    before, after = 100 * shift.shares
    used = np.flatnonzero(before + after > 0)
    kept = np.sort(used[ranking(np.abs(after - before)[used])[:MAX_BARS]])
    texts = [f"{before[i]:.1f} → {after[i]:.1f}" for i in kept]
    axes = marks.lines([shift.bins[i] for i in kept], texts, "% of the rows")
    colour, lines = ORANGE if shift.drifted else BLUE, np.arange(len(kept))
    axes.barh(lines - 0.19, before[kept], 0.36, color=PALE)
    axes.barh(lines + 0.19, after[kept], 0.36, color=colour)
    caption = f"The largest gain: {shift.change}."
    if len(kept) < len(used):
        caption += f" These {len(kept)} of {len(used):,} moved most."
    return Chart(title, axes, caption, [Key("training", PALE), Key("now", colour)])
