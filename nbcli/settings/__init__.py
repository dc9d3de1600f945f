"""Every setting, declared once.

Flags, spec keys, estimator keywords, the JSON Schema and the reference page all come from here.
"""

from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta, field

ModelName = Literal[
    "auto", "nb", "spode", "tan", "aode", "kdb", "grouped", "bn", "qda",
    "multinomial", "bernoulli", "complement", "scorecard",
]  # fmt: skip
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[int, Meta(ge=1)]
Fraction = Annotated[float, Meta(gt=0, lt=1)]
Names = tuple[str, ...]

DATA, MODEL, COLUMNS, FILE, CELLS = "Data", "Model", "Columns", "Reading a file", "Reading cells"
DECISION, TEXT, EM, RUN, COMPARE, GATES = "Decisions", "Text", "EM", "Running", "Comparing", "Gates"
PROMISE, HOLDOUT = "Choosing a threshold", "Holding rows out"
LISTING, EVALUATING, SQL = "Listing rows", "Evaluating", "Databases and queries"


def _doc(group: str, metavar: str, description: str) -> Meta:
    return Meta(description=description, extra={"group": group, "metavar": metavar})


# fmt: off
class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What to learn, from which columns, and how."""

    data: Annotated[Names, _doc(DATA, "FILE",
        "The training files or patterns, relative to the spec, or a database's URL.")] = ()

    table: Annotated[str | None, _doc(SQL, "NAME",
        "The table or view to read from the database, such as loans or sales.loans.")] = None
    query: Annotated[str | None, _doc(SQL, "SQL",
        "A SELECT to run on the database. With no DATA, DuckDB runs it on the files that it "
        "names.")] = None

    model: Annotated[ModelName, _doc(MODEL, "NAME",
        "The classifier.")] = "auto"
    alpha: Annotated[Amount, _doc(MODEL, "NUMBER",
        "Pseudo-count in every table: 1 is Laplace, 0 is maximum likelihood.")] = 1.0
    prior_alpha: Annotated[Amount | None, _doc(MODEL, "NUMBER",
        "Pseudo-count of each class. Default: alpha.")] = None
    smoothing: Annotated[Literal["additive", "backoff"], _doc(MODEL, "NAME",
        "Add pseudo-counts, or back off to the table with one parent fewer.")] = "additive"
    pseudo_counts: Annotated[dict[str, Amount | dict[str, Amount]] | None, _doc(MODEL, "YAML",
        "Dirichlet pseudo-counts in place of alpha, by column or by column and value, "
        "such as {wind: 2, sky: {sun: 3}}. "
        "Under the target's name they are the classes'.")] = None
    values: Annotated[dict[str, Names] | None, _doc(MODEL, "YAML",
        'Values that are possible though never seen, such as {sky: ["snow"]}. A list of all '
        'of a column\'s values also gives their order.')] = None
    numeric: Annotated[Literal["gaussian", "mdl", "quantile", "width", "mdl+quantile"] | None,
        _doc(MODEL, "NAME", "How numbers are modelled. Default: gaussian in nb, "
        "mdl+quantile in the models with parents.")] = None
    bins: Annotated[Annotated[int, Meta(ge=2, le=1000)] | None, _doc(MODEL, "N",
        "How many quantile or equal-width bins. Default: 5. In a scorecard, the most bins of a "
        "feature. Default: 10.")] = None
    cuts: Annotated[dict[str, tuple[float, ...]] | None, _doc(MODEL, "YAML",
        "Your own cut points, as plain numbers, such as {age: [30, 50]}. For a date, give its "
        "serial number in a spreadsheet. Models with equal cuts can merge.")] = None
    variance: Annotated[Literal["mle", "unbiased"] | None, _doc(MODEL, "NAME",
        "Divide a Gaussian's squares by n or by n - 1. Default: mle.")] = None
    shrinkage: Annotated[Share | None, _doc(MODEL, "NUMBER",
        "qda: how far each covariance moves to the pooled variances, from 0 to 1. "
        "Default: more for smaller classes.")] = None
    parent: Annotated[str | None, _doc(MODEL, "COL",
        "spode: the superparent, as cv (the default), mi or a column.")] = None
    root: Annotated[str | None, _doc(MODEL, "COL",
        "tan: the root. Default: the most informative feature.")] = None
    min_count: Annotated[Amount | None, _doc(MODEL, "N",
        "aode: how often a value must be seen to act as a parent. Default: 1.")] = None
    k: Annotated[Annotated[int, Meta(ge=0, le=12)] | None, _doc(MODEL, "N",
        "kdb and bn: the most parents of a feature, besides the class. Default: 2.")] = None
    groups: Annotated[tuple[Names, ...] | None, _doc(MODEL, "YAML",
        "grouped: columns that depend on each other, such as a,b. Default: learned.")] = None
    edges: Annotated[tuple[tuple[str, str], ...] | None, _doc(MODEL, "YAML",
        "bn: pairs of parent and child, such as 'a -> b'. Default: learned.")] = None
    pairs: Annotated[Annotated[int, Meta(ge=0, le=100)] | None, _doc(MODEL, "N",
        "scorecard: how many tables of two features to add. Default: 0.")] = None
    points: Annotated[dict[Literal["base", "odds", "double"], Amount] | None, _doc(MODEL, "YAML",
        "scorecard: base points are odds of so many to 1 against --class, and double more points "
        "double them, such as {base: 600, odds: 50, double: 20}, which is the default.")] = None
    monotone: Annotated[dict[str, Literal["up", "down"]] | None, _doc(MODEL, "YAML",
        "auto and scorecard: columns along which the probability of --class only goes up or only "
        "down, such as {income: down, debt: up}.")] = None
    calibrate: Annotated[bool, _doc(MODEL, "",
        "Fit a temperature on held-out scores.")] = False
    seed: Annotated[Annotated[int, Meta(ge=0)], _doc(MODEL, "N",
        "Seeds the folds, samples and restarts.")] = 0

    target: Annotated[str | None, _doc(COLUMNS, "COL",
        "The column to predict. Default: the last.")] = None
    categorical: Annotated[Names, _doc(COLUMNS, "COL",
        "Columns whose values are categories, as typed.")] = ()
    continuous: Annotated[Names, _doc(COLUMNS, "COL",
        "Columns whose values are numbers or dates.")] = ()
    text: Annotated[Names, _doc(COLUMNS, "COL",
        "Columns of free text.")] = ()
    choices: Annotated[Names, _doc(COLUMNS, "COL",
        "Columns whose cells each hold a set of choices, such as Email;Phone;Post.")] = ()
    ignore: Annotated[Names, _doc(COLUMNS, "COL",
        "Columns to leave out.")] = ()
    keep: Annotated[Names, _doc(COLUMNS, "COL",
        "Columns to copy into the predictions. In training they are no features.")] = ()
    weight: Annotated[str | None, _doc(COLUMNS, "COL",
        "A column of row weights.")] = None

    delimiter: Annotated[str | None, _doc(FILE, "CHAR",
        "The character between cells, or tab, or space for runs of spaces. "
        "Default: detected.")] = None
    quote: Annotated[str, _doc(FILE, "CHAR",
        "The character around a cell that holds the delimiter, or none.")] = '"'
    escape: Annotated[str | None, _doc(FILE, "CHAR",
        "The character that escapes a quote, such as a backslash. "
        "Default: the quote is doubled.")] = None
    sheet: Annotated[str | None, _doc(FILE, "NAME",
        "A workbook's sheet, by name or by number from 1. "
        "Default: the first that holds a table.")] = None
    skip_rows: Annotated[Names, _doc(FILE, "LINES",
        "Lines to leave out, counted from 1 as an editor shows them, "
        "such as 1 or 2-3 or 1,4. With none, no row is taken for units, totals or a footer.")] = ()
    skip_footer: Annotated[Annotated[int, Meta(ge=0, le=1_000_000)], _doc(FILE, "N",
        "How many lines that are not empty to leave out at the end.")] = 0
    decimal: Annotated[Literal[".", ","] | None, _doc(FILE, "MARK",
        "The decimal mark. Default: detected.")] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, _doc(FILE, "ORDER",
        "Whether 03/04/25 has the day, the month or the year first. Default: detected.")] = None
    encoding: Annotated[str, _doc(FILE, "NAME",
        "The text encoding, such as windows-1252 or utf-16.")] = "utf-8"
    no_header: Annotated[bool, _doc(FILE, "",
        "The first row is data. The columns are column_1, column_2 and so on.")] = False
    missing: Annotated[Names, _doc(CELLS, "TEXT",
        "More marks of a missing value, besides an empty cell and ?.")] = ()
    case_sensitive: Annotated[bool, _doc(CELLS, "",
        "Keep names, values and words apart that differ in letter case.")] = False

    priors: Annotated[dict[str, Amount] | Literal["uniform"] | None, _doc(DECISION, "YAML",
        "The real share of each class, when the training sample is biased: "
        "uniform, or such as {yes: 0.9, no: 0.1}.")] = None
    costs: Annotated[dict[str, dict[str, float]] | None, _doc(DECISION, "YAML",
        "Losses by true class, then by decision, such as {no: {yes: 5}}. "
        "Unnamed mistakes cost 1, and '*' is every true class that is not named.")] = None
    threshold: Annotated[dict[str, Share] | None, _doc(DECISION, "CLASS=P",
        "Decide this class where its probability is at least this, such as yes=0.3.")] = None
    unsure: Annotated[str | None, _doc(DECISION, "WORD",
        "The decision for the rows that --max-error leaves open. Default: unsure.")] = None

    min_precision: Annotated[dict[str, Share] | None, _doc(PROMISE, "CLASS=P",
        "Choose and store the threshold that selects the most rows with this precision, "
        "such as yes=0.8.")] = None
    min_recall: Annotated[dict[str, Share] | None, _doc(PROMISE, "CLASS=P",
        "Choose and store the threshold that selects the fewest rows with this recall, "
        "such as yes=0.9.")] = None
    max_error: Annotated[Fraction | None, _doc(PROMISE, "SHARE",
        "Decide only where at most this share of the decisions is wrong, such as 0.02.")] = None

    holdout: Annotated[Fraction | None, _doc(HOLDOUT, "SHARE",
        "Report the metrics on this share of the rows, held out, such as 0.2. "
        "Then train on all.")] = None

    reasons: Annotated[Annotated[int, Meta(ge=1, le=100)] | None, _doc(LISTING, "N",
        "Add this many reasons to each row, strongest first.")] = None
    top: Annotated[Positive | Annotated[float, Meta(gt=0, le=1)] | None, _doc(LISTING, "N|P%",
        "Take only the rows likeliest to be of --class: a number, or a share such as 5%.")] = None
    class_: Annotated[str | None, _doc(LISTING, "CLASS",
        "The class of interest, which points, directions, --top, --reasons and reports are about. "
        "train stores it. Default: the rarer.")] = field(
        default=None, name="class")

    by: Annotated[Names, _doc(EVALUATING, "COL",
        "Also give the metrics for each value of this column.")] = ()
    against: Annotated[str | None, _doc(EVALUATING, "MODEL",
        "Another model file, to compare with on the same rows.")] = None
    fail_if_worse: Annotated[bool, _doc(EVALUATING, "",
        "Exit with status 3 if the model is clearly worse than that of --against.")] = False

    ngrams: Annotated[Annotated[int, Meta(ge=1, le=5)], _doc(TEXT, "N",
        "Count runs of up to this many words.")] = 1
    char_ngrams: Annotated[Annotated[int, Meta(ge=1, le=8)] | None, _doc(TEXT, "N",
        "Count runs of this many characters in place of words.")] = None
    min_frequency: Annotated[Positive, _doc(TEXT, "N",
        "Use only the words that are in at least this many rows.")] = 1
    max_words: Annotated[Positive | None, _doc(TEXT, "N",
        "Use only this many words of each column, those in the most rows.")] = None
    tfidf: Annotated[bool, _doc(TEXT, "",
        "Weigh words by TF-IDF in place of counts.")] = False

    em: Annotated[bool, _doc(EM, "",
        "Learn from rows with no label, and from missing cells.")] = False
    classes: Annotated[Annotated[int, Meta(ge=2, le=100)] | None, _doc(EM, "N",
        "Find this many latent classes in a table with no labels.")] = None
    em_restarts: Annotated[Positive, _doc(EM, "N",
        "How many runs to take the best of.")] = 5
    em_iterations: Annotated[Positive, _doc(EM, "N",
        "The most steps in a run.")] = 200
    em_tolerance: Annotated[Amount, _doc(EM, "NUMBER",
        "A run ends when a step gains less than this, in nats a row.")] = 1e-6
    unlabelled_weight: Annotated[Amount, _doc(EM, "NUMBER",
        "The weight of a row with no label.")] = 1.0

    jobs: Annotated[Annotated[int, Meta(ge=-1, le=1024)] | None, _doc(RUN, "N",
        "How many cores to use. Default: all.")] = None
    scheduler: Annotated[str | None, _doc(RUN, "ADDRESS",
        "Work on a Dask cluster: local, or a scheduler's address.")] = None

    models: Annotated[Names, _doc(COMPARE, "NAMES",
        "Models or variants to compare, with commas between. Default: the spec's variants, "
        "else nb, spode, tan, aode and auto, beside the majority class.")] = ()
    variants: Annotated[dict[str, dict[str, Any]] | None, _doc(COMPARE, "YAML",
        "Named sets of settings to compare.")] = None
    cv: Annotated[Annotated[int, Meta(ge=2)] | Literal["loo"], _doc(COMPARE, "N",
        "How many folds, or loo to leave one row out at a time.")] = 10
    repeats: Annotated[Annotated[int, Meta(ge=1, le=1000)], _doc(COMPARE, "N",
        "How many times to draw the folds.")] = 1
    fold_column: Annotated[str | None, _doc(COMPARE, "COL",
        "A column that assigns the folds.")] = None
    group_column: Annotated[str | None, _doc(COMPARE, "COL",
        "Rows that share this column's value stay in one fold. Default: a column that is found to "
        "name entities. none says that new rows come from the same entities.")] = None
    time_column: Annotated[str | None, _doc(COMPARE, "COL",
        "Fold in this column's order, always training on the past.")] = None
    metric: Annotated[str | None, _doc(COMPARE, "NAME",
        "What ranks the models. Default: cost under costs, coverage under max_error, recall under "
        "min_precision, precision under min_recall, else accuracy. For --against: cost, else "
        "log_loss.")] = None
    fail_under: Annotated[Names, _doc(GATES, "METRIC=N",
        "Exit with status 3 if the metric is below this, "
        "such as accuracy=0.9 or recall:yes=0.8.")] = ()
    fail_over: Annotated[Names, _doc(GATES, "METRIC=N",
        "Exit with status 3 if the metric is above this, "
        "such as log_loss=0.4, or psi=0.25 for drift.")] = ()

    @property
    def grouping(self) -> str | None:
        """The column that `group_column` names, which the word none does not."""
        return None if (self.group_column or "").lower() == "none" else self.group_column
# fmt: on


class Declared(NamedTuple):
    """One setting's declaration."""

    name: str
    type: Any
    default: Any
    group: str
    metavar: str
    description: str

    @property
    def choices(self) -> list[str]:
        """The fixed words that the setting takes, if it has any."""
        leaves = _leaves(self.type)
        return [leaf for leaf in leaves if isinstance(leaf, str)]

    @property
    def takes_numbers(self) -> bool:
        """Whether any part of the setting's value is a number."""
        return any(leaf in (int, float) for leaf in _leaves(self.type))

    @property
    def repeatable(self) -> bool:
        """Whether the setting is a list, whose flag may come more than once."""
        return self.type == Names or self.name in ("groups", "edges")


def _leaves(annotation: Any) -> list[Any]:
    parts = get_args(annotation)
    return [leaf for part in parts for leaf in _leaves(part)] if parts else [annotation]


@cache
def declared() -> dict[str, Declared]:
    """Give every setting by name, in the order of declaration."""
    found, defaults = {}, Settings()
    for name, annotation in Settings.__annotations__.items():
        kind, *bounds, meta = get_args(annotation)
        kind = Annotated[kind, *bounds] if bounds else kind
        found[name] = Declared(
            name, kind, getattr(defaults, name), description=meta.description, **meta.extra
        )
    return found


def in_groups(*groups: str) -> list[str]:
    """Name the settings in these groups."""
    return [name for name, setting in declared().items() if setting.group in groups]


FOLDING = ["fold_column", "group_column", "time_column"]
LEARNING = [*in_groups(MODEL, COLUMNS, FILE, CELLS, DECISION, PROMISE, TEXT, EM, RUN), "class_"]
TRAINING = [*LEARNING, *in_groups(HOLDOUT), *FOLDING]  # also the estimator's keywords
KEPT_IN_MODEL = ["data", *(name for name in TRAINING if name not in in_groups(RUN))]
COMPARING = [*in_groups(COMPARE, GATES), *LEARNING]
INHERITED = in_groups(COLUMNS, FILE, CELLS, COMPARE)  # what compare takes from the last model
DECIDING = in_groups(DECISION, PROMISE)
READING = [*in_groups(FILE), "missing"]  # a model's own types and case rule hold for every file
# A model file holds None for these defaults, since only some families have the setting.
IMPLIED: dict[str, Any] = {"bins": 5, "variance": "mle", "parent": "cv", "min_count": 1.0, "k": 2}


def spec_key(name: str) -> str:
    """Give a setting's key in a spec, where Python's reserved words need no underscore."""
    return name.removesuffix("_")


def flag(name: str) -> str:
    """Give a setting's flag."""
    return "--" + spec_key(name).replace("_", "-")


def changed(settings: Settings, names: list[str] | None = None) -> dict[str, Any]:
    """Give the settings that differ from their defaults, among these names or among all."""
    values = {name: getattr(settings, name) for name in (declared() if names is None else names)}
    return {name: value for name, value in values.items() if value != declared()[name].default}


def replaced(settings: Settings, **values: Any) -> Settings:
    """Copy the settings with these values, which are already of the right types."""
    return msgspec.structs.replace(settings, **values)


def without(settings: Settings, names: Iterable[str]) -> Settings:
    """Copy the settings with these back at their defaults."""
    return replaced(settings, **{name: declared()[name].default for name in names})
