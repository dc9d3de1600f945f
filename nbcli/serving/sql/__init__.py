"""A model as one SELECT, which gives what `predict` gives, or NULL where it cannot."""

from collections.abc import Sequence

from nbcli.explaining.fields import kept_names
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.serving.sql.decision import decided
from nbcli.serving.sql.dialects import DIALECTS, number
from nbcli.serving.sql.inputs import Inputs
from nbcli.serving.sql.operations import EXPORTED, Operations
from nbcli.serving.sql.query import Query, TooLarge, total
from nbcli.support.errors import SpecError, listed, shown
from nbcli.support.messages import notice

EFFORTS = 1_000, 200, 40, 0  # spent on missing parents: the first that fits is taken
_ELSEWHERE = "A --model scorecard can be exported, and nbcli serve runs any model."


def to_sql(
    model: TrainedModel,
    policy: Policy,
    dialect_name: str,
    table: str,
    kept: Sequence[str] = (),
    more_marks: tuple[str, ...] = (),
) -> str:
    """Write the query that scores a table, with its `kept` columns first. Notices say which rows
    get NULL. `more_marks` of a missing value come on top of the model's."""
    dialect = DIALECTS[dialect_name]
    if obstacle := _obstacle(model, [*policy.decisions, *kept]):
        raise SpecError(f"The model cannot be written as SQL: {obstacle}.", _ELSEWHERE)
    source = dialect.table(table)
    for effort in EFFORTS:
        operations = Operations(model, Inputs(Query(dialect), model, more_marks), effort)
        try:
            sql = operations.query.select(source, _outputs(model, policy, operations, kept))
        except TooLarge as error:
            obstacle = str(error)
        else:
            _say_what_is_null(model, operations)
            return sql
    hint = f"Leave out the columns with the most values with --ignore. {_ELSEWHERE}"
    raise SpecError(f"The model is too large for {dialect.title}: {obstacle}.", hint)


def _obstacle(model: TrainedModel, names: Sequence[str]) -> str | None:
    """Say why no SQL can score the model, if none can."""
    if model.is_ensemble:
        return f"{model.settings.model} is a weighted sum of many networks, densities and trees"
    if texts := [shown(column.name) for column in model.schema.features if column.type == "text"]:
        return f"it reads the words of {listed(texts, 3)}, which SQL cannot split as nbcli does"
    if not all(isinstance(factor, EXPORTED) for factor in model.network.factors):
        return f"{model.settings.model} is not made of tables and independent Gaussians"
    if name := next((name for name in (*names, *model.schema.names) if "\0" in name), None):
        return f"the name {shown(name)} has a NUL character"
    return None


def _outputs(
    model: TrainedModel, policy: Policy, operations: Operations, kept: Sequence[str]
) -> list[tuple[str, str]]:
    """Give the name and the SQL of each column of the result."""
    network, query, inputs = model.network, operations.query, operations.inputs
    carried = [inputs.read("kept", name) for name in kept]
    scale = "" if network.scale == 1 else f"{number(network.scale)} * "
    card, factors = model.points, network.factors
    sums = operations.points(factors, card.scale) if card else operations.sums(factors)
    scores = [f"{number(prior)} + {scale}{terms}" for prior, terms in zip(network.log_prior, sums)]
    columns = decided(query, scores, network.log_prior, policy, card.scale if card else None)
    is_exact = query.let("exact", total(inputs.conditions, "AND", "TRUE"))
    names = kept_names(kept, [name for name, _ in columns])
    guarded = [(name, f"CASE WHEN {is_exact} THEN {sql} END") for name, sql in columns]
    return [*zip(names, carried), *guarded]


def _say_what_is_null(model: TrainedModel, operations: Operations) -> None:
    used = [model.schema.features[j] for j in sorted(operations.inputs.used)]
    causes = {
        "is spelled in a way that nbcli might match to a known value and SQL cannot, such as "
        "with doubled spaces, accented capitals or leading zeros": [
            column for column in used if column.type == "category"
        ],
        "is infinite, or is not a plain number or date": [
            column for column in used if column.type != "category"
        ],
        "has a time zone, since the model reads local times": [
            column for column in used if column.zones
        ],
        "is missing or unseen, where summing it out would make the query too large": [
            model.schema.features[j] for j in sorted(operations.required)
        ],
    }
    for cause, columns in causes.items():
        if columns:
            names = listed([shown(column.name) for column in columns], 5)
            notice(f"A row gets NULL where a value of {names} {cause}.")
