"""The pages that --report writes, and the figures behind their charts."""

import hashlib
import html
import json
import os
import re
import shutil
import subprocess
import warnings
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics
from tables import saved, xor

from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import Predictions, measure
from nbcli.evaluation.ranking import Ranking
from nbcli.learning.policy import Policy
from nbcli.render.report import curves
from nbcli.render.report.evaluation_pages import evaluation_page

SCRIPT = "<script>alert(1)</script>"
CURVES = {"ROC curve", "Precision and recall", "Reliability"}


class Page(HTMLParser):
    """Its elements, its text, and each chart's own texts under the chart's title."""

    def __init__(self, source):
        super().__init__()
        self.source, self.elements, self.texts, self.charts, self.chart = source, [], [], {}, None
        self.tables, self.table = {}, None
        self.feed(source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, named := dict(attributes)))
        if tag == "table":
            self.table = self.tables[named["aria-label"]] = []
        if named.get("role") == "img":
            self.chart = self.charts[named["aria-label"]] = []

    def handle_endtag(self, tag):
        if tag == "svg":
            self.chart = None
        if tag == "table":
            self.table = None

    def handle_data(self, data):
        if data.strip() and self.lasttag != "style":
            (self.texts if self.chart is None else self.chart).append(data)
            if self.table is not None:
                self.table.append(data)


@pytest.fixture
def report(cli):
    """Runs a command with --report, and reads the page."""

    def run(command, *more):
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Glyph")
            assert "Glyph" not in cli(command, *more, "--report", "page.html").err
        return Page(Path("page.html").read_text(encoding="utf-8"))

    return run


@pytest.fixture
def hostile(cli):
    """A model and its table, with markup, TeX and control characters for names."""
    header = f"{SCRIPT},$\\frac$,{'W' * 200},y\x1b[2J"
    rows = [f"<script>,a\uffff,{i},_$x$" for i in range(4)]
    rows += [f"url(#p) id='x',b\x07,{i + 2},</svg><script>" for i in range(5)]
    Path("odd.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    cli("train odd.csv --model nb -o odd.joblib")


def predictions(n, k=2, decimals=16):
    """Weighted rows whose labels are drawn from their posteriors."""
    rng = np.random.default_rng(0)
    posteriors = rng.dirichlet(np.full(k, 0.5), n).round(decimals)
    labels = (posteriors.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)
    return Predictions(labels, posteriors, posteriors.argmax(axis=1), rng.uniform(0.1, 3, n))


def page_of(rows):
    classes = tuple(f"class {c}" for c in range(rows.posteriors.shape[1]))
    policy = Policy(classes, classes)
    return evaluation_page(
        Evaluation(
            "nb",
            "y",
            classes,
            policy,
            rows,
            measure(rows, policy, [f"auc:{name}" for name in classes[:2]]),
        )
    )


@pytest.mark.parametrize("positive", [0, 2])
def test_curves_are_scikit_learns_with_ties_and_weights(positive):
    rows = predictions(500, k=3, decimals=2)
    swept, weights = Ranking.of(rows, positive), {"sample_weight": rows.weights}
    given = rows.labels == positive, rows.posteriors[:, positive]

    *roc, thresholds = metrics.roc_curve(*given, drop_intermediate=False, **weights)
    precision, recall, _ = metrics.precision_recall_curve(*given, **weights)
    np.testing.assert_allclose(swept.roc(), roc)
    np.testing.assert_allclose(swept.sweep[0], thresholds)
    np.testing.assert_allclose(swept.precision_recall(), [recall[::-1], precision[::-1]])
    expected = metrics.average_precision_score(*given, **weights)
    assert swept.average_precision() == pytest.approx(expected)
    assert swept.auc() == pytest.approx(metrics.roc_auc_score(*given, **weights))


@pytest.mark.parametrize("positive", [0, 1])
def test_cost_curve_is_the_mean_loss_of_each_threshold(positive):
    rows, thresholds = predictions(200, decimals=1), np.arange(11) / 10
    rows.labels[:7] = 2  # never seen, so either decision costs 1
    losses = np.array([[0.5, 2], [7, -1], [1, 1]])

    decided = [
        np.where(rows.posteriors[:, positive] >= t, positive, 1 - positive) for t in thresholds
    ]
    expected = [np.average(losses[rows.labels, each], weights=rows.weights) for each in decided]
    assert curves.costs(rows, positive, losses[:2], thresholds) == pytest.approx(expected)


def test_a_thinned_curve_keeps_its_ends_and_its_area():
    rows = predictions(100_000)
    x, y = curves.thinned(*Ranking.of(rows, 1).roc())

    area = metrics.roc_auc_score(rows.labels, rows.posteriors[:, 1], sample_weight=rows.weights)
    assert len(x) <= 4 * curves.STEPS + 2  # two points for each step along a length of 2
    assert (x[0], y[0], x[-1], y[-1]) == (0, 0, 1, 1)
    assert metrics.auc(x, y) == pytest.approx(area, abs=1e-4)


@pytest.mark.parametrize(("n", "k"), [(50_000, 2), (2_000, 200)])
def test_pages_stay_small(n, k):
    assert len(page_of(predictions(n, k))) < 400_000


def test_the_same_input_gives_the_same_page_whatever_the_users_style():
    first = page_of(predictions(50))
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        assert page_of(predictions(50)) == first
        assert matplotlib.rcParams["text.usetex"]


def test_comparison_has_the_ranking_the_verdict_and_the_curves(cli, report):
    command = "compare play.csv --models nb,tan --cv 3 --predictions out.csv"
    page = report(command)

    assert page.charts.keys() == CURVES | {
        "Models by accuracy",
        "Cost against threshold",
    }
    assert re.search(r"(nb|tan) leads|tie on accuracy", page.text)
    for name, rows in pd.read_csv("out.csv").groupby("model"):
        accuracy = metrics.accuracy_score(rows.actual, rows.prediction)
        area = metrics.roc_auc_score(rows.actual == "Yes", rows.p_Yes)
        assert f"{accuracy:.4f}" in page.charts["Models by accuracy"]
        assert f"{name} (AUC {area:.3f})" in page.texts


def test_cost_curve_marks_the_threshold_that_the_costs_imply(cli, report):
    cli("train play.csv --model nb")
    page = report("evaluate model.joblib play.csv --costs", '{"No": {"Yes": 4}}')

    # No is the rarer class, and deciding for it is cheaper once 4 p > 1 - p.
    assert "The positive class is “No”" in page.text
    assert "the threshold in use (0.2)" in page.texts


def test_one_class_a_new_label_and_a_decision_that_is_no_class(cli, report):
    Path("a.csv").write_text("x,y\nu,good\nu,good\nv,bad\nv,bad\n")
    Path("b.csv").write_text("x,y\nu,good\nu,good\n?,good\nv,odd\n")
    cli("train a.csv --model nb")
    page = report("evaluate model.joblib b.csv --costs", "{good: {ask: 0.4}, bad: {ask: 0.4}}")

    # The posteriors are 3/4 or, with x missing, 1/2. Only then is asking cheaper than a guess.
    assert page.tables["Confusion matrix"] == [
        *("y", "bad", "good", "ask"),
        *("bad", "0", "0", "0"),
        *("good", "0", "2", "1"),
        *("odd (new)", "1", "0", "0"),
    ]
    assert "ROC curve" not in page.charts
    assert "nb with every decision (0.3500)" in page.texts  # (0.4 + 1) / 4


def test_the_waterfall_has_the_textbooks_ratios(cli, report):
    cli("train play.csv --model nb --alpha 0")
    page = report("explain model.joblib --set Outlook=Sunny --class Yes")

    # 5 days are No and 9 are Yes, and 3 and 2 of them are sunny.
    drawn = " ".join(page.charts["The case for “Yes” against “No”"])
    assert f"starting point ×{9 / 5:.2f}" in drawn
    assert f"Outlook = Sunny ÷{3 / 5 / (2 / 9):.2f}" in drawn
    assert f"all together ÷{3 / 2:.2f}" in drawn


def test_a_row_that_every_class_rules_out(cli, report):
    Path("a.csv").write_text("x,z,y\nu,s,one\nu,s,one\nv,t,two\n")
    cli("train a.csv --model nb --alpha 0")
    page = report("explain model.joblib --set x=u --set z=t")

    assert {"×∞", "×0", "n/a"} <= set(page.charts["The case for “two” against “one”"])
    assert "the posterior is the prior" in page.text


def test_effects_among_three_classes(cli, report):
    Path("a.csv").write_text("x,y\nu,a\nu,a\nu,b\nv,b\nv,c\nv,c\n")
    cli("train a.csv --model tan")

    # P(u | class) is 3/4, 2/4 and 1/4, and P(v | class) the reverse. So for class a, u's term
    # leads the mean of the other two classes' by log(3/√2), and v's by log(1/√6). Less the mean
    # over the rows, that is ± half of log(3√3). For b, both lead alike.
    factor = f"{(3 * 3**0.5) ** 0.5:.2f}"
    drawn = report("explain model.joblib").tables["x"]
    assert drawn[4:8] == ["u (3)", f"×{factor}", "×1.00", f"÷{factor}"]


def test_the_summary_has_importances_curves_and_heat_maps(cli, report):
    frame = xor(noise=0).assign(age=np.arange(400) % 50 + 20)
    cli(f"train {saved(frame)} --target y --model tan")
    page = report("explain model.joblib")

    assert {"left", "right", "age"} <= set(page.charts["What decides “y”"])
    assert "rows" in page.charts["age"]
    assert all(20 <= int(tick) <= 70 for tick in page.charts["age"] if tick.isdigit())
    assert {"on", "off"} <= set(page.tables["left and right"])


def test_words_are_weighed_by_their_counts(cli, report):
    Path("a.csv").write_text("note,y\nwin win cash,spam\nlunch at noon,ham\n")
    cli("train a.csv --model multinomial --text note")

    # Both classes have three words, so spam's ratios are 3 for win, 2 for cash and 1/2 for each
    # other word. Its row has 3 · 3 · 2 and ham's 1/8, so each is 12 times from their middle.
    assert "win ×12.0" in " ".join(report("explain model.joblib").charts["note"])


@pytest.mark.parametrize(
    ("model", "title"),
    [("kdb", "The network"), ("aode", "The strongest dependences")],
)
def test_the_graph_names_every_feature(cli, report, model, title):
    cli(f"train play.csv --model {model}")
    assert set(report("explain model.joblib").charts[title]) == set(
        pd.read_csv("play.csv").columns[:-1]
    )


def test_a_feature_may_have_the_name_of_a_latent_class(cli, report):
    Path("a.csv").write_text("x,class\nu,s\nu,s\nv,t\nv,t\n")
    cli("train a.csv --model nb --classes 2")
    assert len(report("explain model.joblib").charts["The network"]) == 3


def test_users_text_stays_text_and_nothing_is_fetched(hostile, report):
    explained = report("explain odd.joblib odd.csv --row 1 --row 9")
    compared = report("compare odd.csv --models nb --cv 2")

    assert {"<script>", "url(#p) id='x'"} <= set(explained.charts[SCRIPT])
    assert "b\\x07" in explained.charts["$\\frac$"]
    assert {"_$x$", "</svg><script>"} <= set(compared.tables["Confusion matrix"])
    assert "_$x$" in explained.texts  # in the legend of the Gaussians
    for page in (explained, compared):
        assert "y\\x1b[2J" in page.text
        assert not re.search("[\x00-\x09\x0b-\x1f]|<script|://", page.source)
        ids = [named["id"] for _, named in page.elements if "id" in named]
        assert len(ids) == len(set(ids))
        for _, named in page.elements:
            for key in named.keys() & {"href", "src", "clip-path", "aria-describedby"}:
                assert re.sub(r"^url\(#|^#|\)$", "", named[key]) in ids


@pytest.mark.parametrize("model", ["nb", pytest.param("scorecard", marks=pytest.mark.slow)])
def test_a_label_may_hold_a_control_character(cli, report, model):
    frame = xor(noise=0)[["left"]]
    frame["y"] = np.where(frame.left == "on", "a\x01\x0bb", "c\x1bd")
    cli(f"train {saved(frame)} --target y --model {model}")
    for command in ("explain", "evaluate", "drift"):
        page = report(f"{command} model.joblib train.csv")
        assert "c\\x1bd" in page.source
        assert not re.search("[\x00-\x09\x0b-\x1f]", page.source)


def applicants(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"debt": rng.uniform(size=n).round(2), "shoe": rng.integers(9, size=n)})
    frame = frame.assign(sex=rng.choice(["F", "M"], n), name=[f"n{seed}x{i}" for i in range(n)])
    return frame.assign(y=np.where(rng.logistic(size=n) < 5 * frame.debt - 4, "bad", "good"))


def test_the_validation_file_of_a_scorecard(cli, report):
    later = applicants(600, 1)
    later["debt"] = later.debt.clip(0.5)
    flags = "--model scorecard --ignore sex --monotone '{debt: up}'"
    cli(f"train {saved(applicants(2000, 0))} {flags}")
    page = report(f"evaluate model.joblib {saved(later, 'later.csv')} --by sex")
    found = pd.DataFrame(cli("predict model.joblib later.csv").rows).astype({"score": int})

    checksum = hashlib.sha256(Path("model.joblib").read_bytes()).hexdigest()
    assert {checksum, "train.csv", "later.csv"} <= set(page.tables["Identity"])
    assert '{"debt": "up"}' in page.tables["Settings"]
    assert page.tables["Columns left out"][2:] == [
        *("shoe", "adds nothing", "sex", "set aside: ignored", "name", "set aside: ID")
    ]
    assert "the probability of bad never falls" in page.tables["Imposed directions"]
    assert any(title.startswith("debt: information value") for title in page.tables)
    assert any(title.startswith("Fairness by sex") for title in page.tables)
    assert "1 of 2 columns drifted" in page.text
    bands = page.tables["The rate of 'bad', by band of score"]
    assert bands[5].endswith(f"to {found.score.max()}")
    assert bands[-5].startswith(f"{found.score.min()} to")
    area = metrics.roc_auc_score(later.y == "good", found.score)
    ks = ks_2samp(found.score[later.y == "bad"], found.score[later.y == "good"]).statistic
    for name, value in {"AUC": area, "Gini": 2 * area - 1, "KS": ks}.items():
        assert page.text.count(f"{name} {value:.4f}") == 1
    assert f"AUC {area:.3f})" not in page.text


@pytest.mark.parametrize(("flag", "name"), [("", "bad"), ("--class good", "good")])
def test_all_pages_are_about_one_class(cli, report, flag, name):
    saved(applicants(100, 0)[["debt", "y"]])
    cli(f"train train.csv --model nb {flag}")
    evaluated = report("evaluate model.joblib train.csv")
    explained = report("explain model.joblib train.csv --row 1")

    for page in (evaluated, report(f"compare train.csv --models nb --cv 2 {flag}")):
        assert f"The positive class is “{name}”" in page.text
    for page in (evaluated, explained):
        assert f"The effect on the odds of {name}" in page.text
    assert any(title.startswith(f"The case for “{name}”") for title in explained.charts)


# Lays each page out in a frame as wide as a phone, and reports what the browser made of it.
HARNESS = """<!DOCTYPE html><meta charset="utf-8">%s<pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    const texts = [...page.querySelectorAll("svg text")];
    const isCut = text => {
      const at = text.getBoundingClientRect(), box = text.closest("svg").getBoundingClientRect();
      return Math.max(box.left - at.left, at.right - box.right, at.bottom - box.bottom) > 2;
    };
    return {
      title: page.title,
      scripts: page.scripts.length,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      drawn: texts.filter(text => text.getBBox().width > 0).map(text => text.textContent),
      cut: texts.filter(isCut).map(text => text.textContent),
    };
  }));
</script>"""


def in_chromium(sources):
    frames = (f'<iframe width="375" srcdoc="{html.escape(page)}"></iframe>' for page in sources)
    Path("frames.html").write_text(HARNESS % "".join(frames), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    places = [
        f"--user-data-dir={Path('profile').resolve()}",
        Path("frames.html").resolve().as_uri(),
    ]
    done = subprocess.run(
        ["chromium", *flags.split(), *places], capture_output=True, check=True, timeout=120
    )
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout.decode(), re.S)[1]))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_pages_in_a_browser(cli, hostile, report):
    cli("train watermelon3.csv --model nb")
    sources = [
        report("explain model.joblib watermelon3-query.csv").source,
        report("evaluate model.joblib watermelon3.csv").source,
        report("explain odd.joblib odd.csv --row 1").source,
        report("compare odd.csv --models nb --cv 2").source,
    ]
    cli(f"train {saved(applicants(300, 0))} --model scorecard")
    sources.append(report("evaluate model.joblib train.csv --by sex").source)
    planted = sources[1].replace("</body>", "<script>document.title = 'ran'</script></body>")
    *pages, guarded = in_chromium([*sources, planted])

    assert [(page["scripts"], page["overflow"], page["cut"]) for page in pages] == [(0, 0, [])] * 5
    assert {"色泽 = 青绿", "含糖率"} <= set(pages[0]["drawn"])
    assert "<script>" in pages[2]["drawn"]
    # The page's policy stops even a script that was put there afterwards.
    assert (guarded["scripts"], guarded["title"]) == (1, "Evaluation of nb for “好瓜”")
