"""The result of `compare`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from nbcli.cells.arrow import strings, to_arrow
from nbcli.evaluation.compare import Comparison, Result
from nbcli.evaluation.metrics import METRICS, REFERRAL_METRICS, described
from nbcli.evaluation.significance import Lead
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, Line, figure
from nbcli.render.evaluations import heading, shown_metrics, shown_value
from nbcli.support.errors import counted, shown
from nbcli.tables.table import ParsedTable


def _fields(result: Result) -> dict[str, Any]:
    """Give a model's metrics and their spreads. The released CSV columns keep their places."""
    names = [name for name in METRICS if name in result.metrics and name not in REFERRAL_METRICS]
    fields: dict[str, Any] = {"model": result.name}
    for part in names, [name for name in result.metrics if name not in names]:
        fields |= {name: result.metrics[name] for name in part}
        fields |= {f"{name}_std": result.spread(name) for name in part}
    return fields


def _entity_fields(found: Comparison, result: Result) -> dict[str, Any]:
    """Name the entity, if one made the folds, with a model's metrics on rows of known ones."""
    known = found.known.get(result.name)
    fields = known and {"rows": sum(map(len, known.parts)), **_fields(known)}
    return {"entity": {"column": found.entity, "known": fields}} if found.entity else {}


def comparison_fields(found: Comparison) -> dict[str, Any]:
    """Give the models from best to worst, and the test of the first one's lead."""
    names = dict(zip(("leader", "runner_up"), (result.name for result in found.results)))
    models = [_fields(result) | _entity_fields(found, result) for result in found.results]
    return {
        "rows": found.n_rows,
        "folds": found.n_folds,
        "repeats": len(found.scheme.plans),
        "metric": found.metric,
        "best": found.best.name,
        "models": models,
        "lead": found.lead and names | found.lead._asdict(),
        "skipped": found.skipped,
        "gates": [gate.record() for gate in found.verdicts],
        **_entity_fields(found, found.best),
    }


def comparison_csv(found: Comparison) -> bytes:
    """Give one line to each model."""
    lines = {result.name: _fields(result) for result in found.results}
    for name, known in found.known.items():
        lines[name]["entity"] = found.entity
        lines[name] |= {f"known_{metric}": value for metric, value in known.metrics.items()}
    return machine.csv_records(list(lines.values()))


def _verdict(found: Comparison, test: Lead) -> str:
    """Say whether the first model's lead is more than noise."""
    first, second = found.results[:2]
    lead = abs(first.metrics[found.metric] - second.metrics[found.metric])
    title = described(found.metric).title
    if lead < 1e-12:
        return f"{first.name} and {second.name} tie on {title}. Ties are ranked by log loss."
    judgement = "more than noise" if test.significant else "within noise"
    p_value = f"p = {test.p_value:.3f}" if test.p_value >= 0.001 else "p < 0.001"
    return (
        f"{first.name} leads {second.name} by {figure(lead)} in {title}, which is {judgement} "
        f"({p_value}, corrected paired t-test)."
    )


def comparison_blocks(found: Comparison) -> Iterator[Block]:
    """Show the ranking, with each figure's spread between folds. Only a clear winner is bold."""
    metrics, rows = shown_metrics(found.best.metrics, found.policy, found.metric), []
    for result in found.results:
        style = "bold" if result is found.best and found.has_clear_winner else ""
        row: Line = [Cell(result.name, style)]
        for metric in metrics:
            spread = result.spread(metric)
            below = "" if metric == "seconds" or np.isnan(spread) else f"±{figure(spread, 3)}"
            row.append(Cell(shown_value(metric, result.metrics[metric]), style, below))
        rows.append(row)
    header, repeats = ["model", *map(heading, metrics)], len(found.scheme.plans)
    title = f"{counted(found.n_rows, 'row')} in {counted(found.n_folds, 'fold')}"
    title += f", {found.scheme.name}" + f", {repeats} times" * (repeats > 1)
    ranked_by = described(found.metric).title
    footer = f"Ranked by {ranked_by}. Pooled over all folds, ± their standard deviation."
    if found.unranked:
        footer += f" {found.unranked} does not keep the promise, so it comes last."
    yield Grid(header, "t", rows, title=title, footer=footer)
    if found.lead is not None:
        yield Cell(_verdict(found, found.lead))
    if found.entity is not None and found.known:
        known = [found.known[result.name] for result in found.results if result.name in found.known]
        rows = [[r.name, *(shown_value(m, r.metrics[m]) for m in metrics[:-1])] for r in known]
        footer = f"The ranking above is for rows whose {shown(found.entity)} the model never saw."
        title = "On further rows of known entities"
        yield Grid(header[:-1], "t", rows, title=title, footer=footer)
    yield from (Cell(f"{name} is left out. {why}") for name, why in found.skipped.items())


def out_of_fold(found: Comparison, table: ParsedTable, carried: list[str]) -> Iterator[bytes]:
    """Give, as CSV, each model's prediction for each tested row, with the carried columns."""
    kept = {name: pa.concat_arrays([b.text(name) for b in table.batches()]) for name in carried}
    policy, plans = found.policy, found.scheme.plans
    each = (
        np.broadcast_arrays(i, plan.folds[plan.tested], plan.tested) for i, plan in enumerate(plans)
    )
    repeats, folds, index = map(np.concatenate, zip(*each))
    names = ["model", "repeat", "fold", "row", *kept, "actual", "prediction"]
    yield machine.csv_header([*names, *(f"p_{name}" for name in policy.classes)])
    order = np.lexsort((index, repeats))
    labels = machine.csv_text(strings(list(policy.decisions)))
    for result in found.results:
        name = machine.csv_text(strings([result.name]))[0].as_py()
        for part in np.array_split(order, len(order) // 100_000 + 1):
            rows, taken = result.predictions[part], to_arrow(index[part])
            columns = [name, *(machine.numbers(x[part] + 1) for x in (repeats, folds, index))]
            columns += [machine.csv_text(cells.take(taken)) for cells in kept.values()]
            columns += [labels.take(to_arrow(codes)) for codes in (rows.labels, rows.decisions)]
            yield machine.csv_lines([*columns, *map(machine.numbers, rows.posteriors.T)])
