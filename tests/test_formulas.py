"""The fast code against plain loops and arithmetic."""

import itertools
import math

import numpy as np
import oracle
import pandas as pd
import pytest
from scipy import stats
from tables import categories, mixed, posteriors, saved, xor

from nbcli.core import histogram, pairs
from nbcli.core.rows import Domain, Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.models import left_out
from nbcli.scorer import missing_parents, mixture

TRAIN = categories(60, gaps=0.1)
TEST = categories(8, seed=1, gaps=0.35)
TEST.loc[0, "f1"] = "never seen"
ROWS, QUERIES = oracle.records(TRAIN), oracle.records(TEST)
CLASSES = ["c0", "c1", "c2"]


def joints(cli, flags, train=TRAIN, test=TEST):
    cli(f"train {saved(train)} {flags}")
    rows = cli(f"predict model.joblib {saved(test, 'test.csv')} --scores").rows
    return np.exp([[float(row[f"log_{c}"]) for c in sorted(set(train.y))] for row in rows])


def described(cli, frame, flags):
    cli(f"train {saved(frame)} {flags}")
    return cli("explain model.joblib --format json").json


@pytest.mark.parametrize("alpha", [1, 0.3, 0])
@pytest.mark.parametrize(
    ("flags", "parents"),
    [
        ("--model nb", {}),
        ("--model spode --parent f2", oracle.star(ROWS, "f2")),
        ("--model tan", oracle.chow_liu(ROWS)),
        ("--model bn --edges 'f3 -> f1 -> f0 -> f2'", {"f1": ["f3"], "f0": ["f1"], "f2": ["f0"]}),
    ],
)
def test_one_parent_networks_sum_gaps_out_exactly(cli, monkeypatch, flags, parents, alpha):
    monkeypatch.setattr(missing_parents, "MIN_SHARED_CELLS", 0 if alpha == 1 else 10**9)
    expected = [
        [oracle.network_joint(ROWS, q, c, parents, alpha) for c in CLASSES] for q in QUERIES
    ]
    found = joints(cli, f"{flags} --alpha {alpha}", test=pd.concat([TEST] * 2))
    assert found == pytest.approx(np.array(expected * 2), rel=1e-10)


@pytest.mark.parametrize(("alpha", "min_count"), [(1, 1), (0.5, 20), (0, 1), (1, 999)])
@pytest.mark.parametrize(("pack_rows", "smallest"), [(1, 1e-280), (10**9, 1e-280), (1, 0.01)])
def test_aode_is_the_mean_of_its_usable_members(
    cli, monkeypatch, alpha, min_count, pack_rows, smallest
):
    monkeypatch.setattr(mixture, "CACHE_CELLS", 1000)
    monkeypatch.setattr(mixture, "MIN_ROWS_PER_CODE", pack_rows)
    monkeypatch.setattr(mixture, "SMALLEST_PRODUCT", smallest)
    expected = [[oracle.aode_joint(ROWS, q, c, alpha, min_count) for c in CLASSES] for q in QUERIES]
    flags = f"--model aode --alpha {alpha} --min-count {min_count}"
    found = joints(cli, flags, test=pd.concat([TEST] * 150))  # enough rows for columns to be packed
    assert found == pytest.approx(np.tile(expected, (150, 1)), rel=1e-10)


@pytest.mark.parametrize("product_cost", [0, 1e9])
@pytest.mark.parametrize("weighted", [False, True])
def test_both_ways_of_counting_pairs(monkeypatch, product_cost, weighted):
    monkeypatch.setattr(pairs, "PRODUCT_COST", product_cost)
    monkeypatch.setattr(pairs, "PRODUCT_LINES", 8)
    monkeypatch.setattr(pairs, "INDICATOR_CELLS", 1000)
    rng, sizes = np.random.default_rng(0), (2, 3, 1, 20, 4, 2, 2, 5)
    columns = tuple(rng.integers(-(j % 2), size, 400, np.int8) for j, size in enumerate(sizes))
    rows = Rows(columns, rng.integers(3, size=400), rng.random(400) if weighted else None)
    found = pairs.Pairs.count(rows, range(8), Domain(3, ("discrete",) * 8, sizes))

    for i, j in itertools.permutations(range(8), 2):
        expected = np.zeros((sizes[i], sizes[j], 3))
        for x, z, c, weight in zip(columns[i], columns[j], rows.labels, rows.mass):
            expected[x, z, c] += weight * (x >= 0 and z >= 0)
        assert found.table(i, j) == pytest.approx(expected)


def test_deeper_networks_multiply_their_tables(cli):
    test, parents = categories(5, seed=2), {"f3": ("f0", "f1", "f2"), "f2": ("f0", "f1")}
    queries = oracle.records(test)
    expected = [[oracle.network_joint(ROWS, q, c, parents, 1) for c in CLASSES] for q in queries]
    flags = "--model bn --edges '{f0: [f2, f3], f1: [f2, f3], f2: f3}'"
    assert joints(cli, flags, test=test) == pytest.approx(np.array(expected), rel=1e-10)


def test_a_deep_table_drops_a_missing_parent(cli):
    cli(f"train {saved(TRAIN)} --model bn --edges '[[f0, f2], [f1, f2]]'")
    terms = cli("explain model.joblib --set f1=b --set f2=a --format json").json["rows"][0]["terms"]
    expected = {
        c: math.log(oracle.conditional(ROWS, "f2", "a", {"y": c, "f1": "b"}, 1)) for c in CLASSES
    }
    assert next(t["log"] for t in terms if t["name"] == "f2") == pytest.approx(expected)


def test_a_group_is_one_feature_of_all_combinations(cli):
    train, test = categories(200), categories(6, seed=2)

    def fused(frame):
        return frame.assign(f0=frame.f0 + frame.f2).drop(columns="f2")

    assert fused(train).f0.nunique() == 2 * 4
    expected = joints(cli, "--model nb", fused(train), fused(test))
    assert joints(cli, "--model grouped --groups f0,f2", train, test) == pytest.approx(expected)


@pytest.mark.parametrize("multiplied_size", [0, 99])
def test_each_parent_has_the_loss_of_training_without_each_row(monkeypatch, multiplied_size):
    monkeypatch.setattr(left_out, "MAX_MULTIPLIED_SIZE", multiplied_size)
    frame = categories(45, seed=3)
    *columns, labels = (frame[name].astype("category").cat.codes.to_numpy() for name in frame)
    sizes, features = (2, 3, 4, 2), (0, 1, 2, 3)
    rows, plan = Rows(tuple(columns), labels), CountingPlan(singles=features, pairs=features)
    counted = Statistics.count(rows, Domain(3, ("discrete",) * 4, sizes), plan)
    smoothing = Smoothing(np.ones(3), {j: np.ones(size) for j, size in enumerate(sizes)})

    records = oracle.records(frame)
    expected = [oracle.left_out_log_loss(records, oracle.star(records, f"f{j}")) for j in features]
    losses = left_out.ParentTrial(rows, counted, smoothing).losses(features)
    assert losses * 45 == pytest.approx(expected)


def test_spode_chooses_the_parent_of_least_left_out_loss(cli):
    frame = categories(45, seed=3)
    rows = oracle.records(frame)
    best = min(
        oracle.features(rows), key=lambda f: oracle.left_out_log_loss(rows, oracle.star(rows, f))
    )
    telling = max(oracle.features(rows), key=lambda f: oracle.information(rows, f, "y"))

    assert {parent for parent, _ in described(cli, frame, "--model spode")["edges"]} == {best}
    assert {p for p, _ in described(cli, frame, "--model spode --parent mi")["edges"]} == {telling}


def test_information_and_edge_strengths(cli):
    for model in ("tan", "kdb --k 1"):
        found = described(cli, TRAIN, f"--model {model}")
        for feature in found["features"]:
            assert feature["information"] == pytest.approx(
                oracle.information(ROWS, feature["name"], "y")
            )
        expected = [oracle.information(ROWS, *edge, "y") for edge in found["edges"]]
        assert len(expected) == 3
        assert found["edge_strengths"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("flags", "parents"),
    [
        ("--model nb", {}),
        ("--model spode --parent f0", {"f1": ["f0"], "f2": ["f0"]}),
        ("--model bn --edges 'f0 -> f2, f1 -> f2'", {"f2": ["f0", "f1"]}),
    ],
)
def test_back_off_takes_the_strength_of_best_left_out_likelihood(cli, flags, parents):
    train, test = categories(50, columns=3), categories(4, seed=5, columns=3)
    rows = oracle.records(train)
    given = {f: ["y", *parents.get(f, [])] for f in oracle.features(rows)}
    strengths = {f: oracle.best_strength(rows, f, above) for f, above in given.items()}

    def joint(row):
        tables = (
            oracle.backed_off(rows, f, row[f], {p: row[p] for p in above}, strengths[f])
            for f, above in given.items()
        )
        return oracle.prior(rows, row["y"], 1) * math.prod(tables)

    expected = [[joint(q | {"y": c}) for c in CLASSES] for q in oracle.records(test)]
    assert joints(cli, f"{flags} --smoothing backoff", train, test) == pytest.approx(
        np.array(expected)
    )


@pytest.mark.parametrize("model", ["grouped", "bn", "kdb", "tan"])
def test_searches_find_a_pair_that_matters_only_together(cli, model):
    edges = described(cli, xor(), f"--model {model}")["edges"]
    assert ["left", "right"] in map(sorted, edges)
    assert len(edges) == 1 or model in ("kdb", "tan")
    test = saved(xor(seed=1), "test.csv")
    assert cli(f"evaluate model.joblib {test} --format json").json["accuracy"] == 1


def test_gaussians_with_a_floor_and_a_pooled_variance(cli):
    train = pd.DataFrame({"x": [1.5, 2.5, 6.5, 4.5, 4.5, 9.5], "y": list("aaabbc")})
    # a has variance 14/3. b has none, so the floor holds: the median gap is 2, and 2²/12 = 1/3.
    # c has one value and takes the pooled variance, 14/6.
    spread = np.sqrt([14 / 3, 1 / 3, 14 / 6])
    expected = np.array([4, 3, 2]) / 9 * stats.norm.pdf(5, [3.5, 4.5, 9.5], spread)
    found = joints(cli, "--model nb", train, pd.DataFrame({"x": [5]}))
    assert found[0] == pytest.approx(expected)


@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_qda_marginalises_gaps(cli, shrinkage):
    train = mixed()[["size", "mass", "y"]].assign(z=np.random.default_rng(0).normal(size=150))
    train = train[["size", "mass", "z", "y"]]
    test = pd.DataFrame({"size": [8.5, None, 9], "mass": [21, 19, None], "z": [0.2, -1, None]})
    groups = [group.drop(columns="y").to_numpy() for _, group in train.groupby("y")]
    pooled = np.diag(sum(len(group) * group.var(axis=0) for group in groups) / 150)

    def joint(x, group):
        has, covariance = (
            ~np.isnan(x),
            (1 - shrinkage) * np.cov(group.T, bias=True) + shrinkage * pooled,
        )
        normal = stats.multivariate_normal(group.mean(axis=0)[has], covariance[np.ix_(has, has)])
        return (len(group) + 1) / 153 * normal.pdf(x[has])

    expected = np.array([[joint(x, group) for group in groups] for x in test.to_numpy(float)])
    assert joints(cli, f"--model qda --shrinkage {shrinkage}", train, test) == pytest.approx(
        expected
    )


def test_qda_takes_collinear_columns_and_tiny_classes(cli):
    frame = mixed().assign(double=lambda table: table["size"] * 2)
    frame.loc[0, "y"] = "rare"
    found = posteriors(cli, frame, frame, "--model qda")
    assert (found.argmax(axis=1)[1:] == frame.y[1:].str[1].astype(int)).mean() > 0.6


@pytest.mark.parametrize(
    ("flags", "cuts"),
    [
        ("--numeric width --bins 3", [1 + 39 / 3, 1 + 2 * 39 / 3]),
        ("--numeric quantile --bins 4", [10.5, 20.5, 30.5]),
        ("--numeric mdl", [13.5]),
        ("--numeric mdl+quantile", [8.5, 13.5, 16.5, 24.5, 32.5]),
        ("--cuts '{x: [30, 2]}'", [2, 30]),
    ],
)
def test_cut_points(cli, flags, cuts):
    frame = pd.DataFrame({"x": range(1, 41), "y": ["low"] * 13 + ["high"] * 27})
    found = described(cli, frame, f"--model nb --continuous x {flags}")
    assert found["features"][0]["cuts"] == pytest.approx(cuts)


def test_a_value_on_a_cut_goes_to_the_lower_bin(cli):
    train = pd.DataFrame({"x": [0.1, 0.1, 0.2, 0.2, 0.7, 0.7], "y": list("aabbcc")})
    found = posteriors(cli, train, pd.DataFrame({"x": [0.15, 0.45, 0.46]}), "--model tan")
    assert found.argmax(axis=1).tolist() == [0, 1, 2]


def test_a_histogram_past_its_cap_is_bounded_and_additive(monkeypatch):
    monkeypatch.setattr(histogram, "MAX_VALUES", 64)
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=3000), rng.integers(2, size=3000)
    whole = histogram.Histogram.by_class(values, labels, 2, None)
    parts = [histogram.Histogram.by_class(values[i::3], labels[i::3], 2, None) for i in range(3)]
    added = parts[2] + parts[0] + parts[1]

    assert 32 <= len(whole.keys) <= 64
    assert whole.counts.sum(axis=0).tolist() == np.bincount(labels).tolist()
    assert (added.values.tolist(), added.counts.tolist()) == (
        whole.values.tolist(),
        whole.counts.tolist(),
    )


@pytest.mark.parametrize("max_values", [3000, 10_000])
@pytest.mark.parametrize("shape", ["rounded", "smooth", "far from zero", "every size", "outlier"])
def test_a_histogram_drops_the_fewest_bits_that_it_can(monkeypatch, max_values, shape):
    monkeypatch.setattr(histogram, "MAX_VALUES", max_values)
    rng = np.random.default_rng(0)
    noise, labels, weights = rng.normal(size=5000), rng.integers(2, size=5000), rng.random(5000)
    values = {
        "rounded": noise.round(1) + 0.0,
        "smooth": noise,
        "far from zero": 1e9 + noise,
        "every size": noise * 10.0 ** rng.integers(-300, 300, 5000),
        "outlier": np.append(1e9 + noise[1:], -1),
    }[shape]
    found = histogram.Histogram.by_class(values, labels, 2, weights)

    def cut_short(bits):
        return pd.Series((np.abs(values).view(np.int64) >> bits << bits).view(float))

    def cells(bits):
        return pd.Series(weights).groupby([values >= 0, cut_short(bits) * np.sign(values), labels])

    by_class = cells(found.shift).sum().unstack(fill_value=0)
    assert len(by_class) <= max_values
    assert found.shift == 0 or len(cells(found.shift - 1).sum().unstack()) > max_values
    assert found.counts == pytest.approx(by_class.to_numpy())
    assert histogram.Histogram.distinct(values).values.tolist() == found.values.tolist()
    assert found.shift or found.values.tolist() == sorted(set(values))


def test_a_few_rows_get_aodes_answer_from_a_part_of_its_tables(cli):
    expected = [oracle.aode_joint(ROWS, QUERIES[1], c, 1) for c in CLASSES]
    assert joints(cli, "--model aode", test=TEST[1:2])[0] == pytest.approx(expected, rel=1e-10)


def test_products_count_a_large_class_exactly(monkeypatch):
    monkeypatch.setattr(pairs, "PRODUCT_COST", 0)
    monkeypatch.setattr(pairs, "PACK_PAIR_COST", 10**9)
    same = np.zeros(3 * pairs.DIGIT, np.int8)
    found = pairs.Pairs.count(Rows((same,) * 3, same), range(3), Domain(1, (), (2, 2, 2)))
    assert found.table(1, 0)[..., 0].tolist() == [[len(same), 0], [0, 0]]
    assert found.table(2, 1)[..., 0].tolist() == [[len(same), 0], [0, 0]]


def test_an_impossible_row_gets_the_prior_and_a_warning(cli):
    train = pd.DataFrame({"a": list("xxxy"), "b": list("pppq"), "y": list("mmmn")})
    cli(f"train {saved(train)} --model nb --alpha 0")
    run = cli("predict model.joblib -", stdin="a,b\nx,q\n")
    assert run.posteriors == [pytest.approx([0.75, 0.25])]
    assert "impossible" in run.err
    row = cli("explain model.joblib --set a=x --set b=q --format json").json["rows"][0]
    assert row["log_score"] == {"m": None, "n": None}


def test_ties_go_to_the_first_class_and_numbers_sort_as_numbers(cli):
    cli("train - --model nb", stdin="a,y\nx,10\nx,9\nz,10\nz,9\n")
    run = cli("predict model.joblib -", stdin="a\nx\n")
    assert run.out.splitlines() == ["prediction,p_9,p_10", "9,0.5,0.5"]
