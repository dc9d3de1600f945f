"""Dates, IDs and categories as training files have them."""

import random

import numpy as np
import pandas as pd
import pytest

from nbcli import BayesClassifier, store
from nbcli.columns.encode.encoder import Encoder
from nbcli.columns.encode.records import RecordReader
from nbcli.support.errors import DataError
from nbcli.tables.frames import from_frame

from .reading import csv_of, day, heard, opened, read
from .test_columns import beside

RATINGS = ["AAA", "AA", "A", "BBB"]


@pytest.mark.parametrize(
    "form", ["%Y%m%d %H:%M:%S", "%Y%m%d_%H%M%S", "%Y%m%d-%H:%M", "%Y%m%d%H%M%S", "%Y%m%d%H%M"]
)
def test_compact_dates_may_have_a_time(form, write):
    moments = pd.date_range("2024-03-17 08:30", periods=30, freq="25h")
    found = read(write(csv_of(moments.strftime(form))))
    assert found.columns["x"] == pytest.approx([day(*x.timetuple()[:5]) for x in moments], abs=1e-9)


def test_a_year_that_may_come_first_needs_the_flag_once(write):
    file = write(csv_of([f"24/03/{d:02}" for d in range(1, 30)]))
    with pytest.raises(DataError, match=r"line 2.*'24/03/01'.*--date-order ymd"):
        read(file)
    found = read(file, date_order="ymd")
    assert found.columns["x"] == [day(2024, 3, d) for d in range(1, 30)]
    new = write("x\n25/04/05\n", "new.csv")
    assert read(new, schema=found.schema).columns["x"] == [day(2025, 4, 5)]
    with pytest.raises(DataError, match="--date-order ymd"):
        read(new, schema=read(write(csv_of(["2024-01-01", "2024-06-01"]))).schema)


def test_years_past_31_come_first_by_themselves_and_month_ends_do_not(write):
    found = read(write(csv_of(["98/03/17", "99/12/01", "01/02/03"])))
    assert found.columns["x"] == [day(1998, 3, 17), day(1999, 12, 1), day(2001, 2, 3)]
    found = read(write(csv_of([f"31/12/{year}" for year in range(10, 25)])))
    assert found.columns["x"] == [day(year, 12, 31) for year in range(2010, 2025)]


def test_two_digit_years_of_training_stay_in_one_run(write):
    years = range(1935, 2005, 3)
    found = read(write(csv_of([f"14-Mar-{year % 100:02}" for year in years])))
    assert found.columns["x"] == [day(year, 3, 14) for year in years]


@pytest.mark.parametrize("zero", ["0000-00-00", "0000-00-00 00:00:00", "00/00/0000", "9999-12-31"])
def test_a_date_of_zeros_or_of_never_is_missing(zero, write):
    found = read(write(csv_of(["2024-02-28", zero, "2024-05-30"])))
    assert found.columns["x"] == [day(2024, 2, 28), None, day(2024, 5, 30)]
    assert ("read as missing" in found.notices, found.warnings) == (True, "")


def test_a_nearly_unique_column_is_an_id_unless_one_value_is_common(write):
    names = [f"Name{i}" for i in range(180)]
    assert read(write(beside(names + names[:12]))).schema.set_aside == {"x": "ID"}
    assert read(write(beside(names + ["unknown"] * 30))).types["x"] == "category"


@pytest.mark.parametrize(("name", "among"), [("rownames", 50_000), ("n", 1_500)])
def test_row_numbers_that_rise_with_gaps_are_an_id(name, among, write):
    numbers = sorted(random.Random(0).sample(range(among), 200))
    assert read(write(beside(numbers, name))).schema.set_aside == {name: "ID"}
    assert read(write(beside(sorted([*numbers, numbers[9]]), name))).types[name] == "number"


@pytest.mark.filterwarnings("ignore::nbcli.support.errors.NbcliWarning")
@pytest.mark.parametrize("weights", [None, [0.01] * 41])
def test_auto_stores_no_value_of_one_row(weights, tmp_path):
    towns = {"town": ["Leeds", "York"] * 20 + ["Hull"]}
    model = BayesClassifier().fit(towns, [0, 1] * 20 + [1], weights)
    model.partial_fit({"town": ["Bath", "Ely", "Ely"]}, [0, 1, 1]).save(tmp_path / "model.joblib")
    values = store.read(tmp_path / "model.joblib").model.schema.features[0].values
    assert values == ("Ely", "Leeds", "York")
    assert model.predict_proba_one({"town": "Hull"}) == model.predict_proba_one({"town": "Rye"})


@pytest.mark.parametrize("form", ["frame", "parquet", "spec"])
def test_an_ordered_category_keeps_its_levels_in_order(form, tmp_path, write):
    rating = pd.Categorical(["A", "AAA", "BBB", None] * 2, RATINGS, ordered=True)
    frame, settings = pd.DataFrame({"rating": rating, "y": list("ab") * 4}), {}
    frame.to_parquet(source := tmp_path / "table.parquet")
    if form == "frame":
        source = from_frame(frame)
    elif form == "spec":
        source, settings = write(frame.to_csv(index=False)), {"values": {"rating": RATINGS}}
    found = read(source, **settings)
    assert (found.column("rating").values, found.column("rating").ordered) == (tuple(RATINGS), True)
    assert found.columns["rating"] == ["A", "AAA", "BBB", None] * 2


@pytest.mark.filterwarnings("ignore::nbcli.support.errors.NbcliWarning")
@pytest.mark.parametrize("model", ["nb", "auto"])
def test_a_level_with_no_row_outlasts_training_and_updating(model, tmp_path):
    frame = pd.DataFrame({"rating": pd.Categorical(["A", "AAA"] * 4, RATINGS, ordered=True)})
    fitted = BayesClassifier(model).fit(frame, [0, 1] * 4)
    fitted.partial_fit({"rating": ["C", "C", "AA"]}, [0, 0, 1]).save(tmp_path / "model.joblib")
    assert store.read(tmp_path / "model.joblib").model.schema.features[0].values == tuple(RATINGS)


def test_rows_tell_an_unseen_value_from_a_missing_one(write):
    schema, cells = read(write(csv_of("uvuv"))).schema, ["u", "", "w", "NA"]
    with heard(), opened(write(csv_of(cells), "new.csv"), schema=schema) as table:
        encoded = Encoder(schema, table, "predict")(next(table.batches()))
    for rows in (encoded, RecordReader(schema).many([{"x": cell} for cell in cells])):
        assert rows.array(0).tolist() == [0, -1, -1, -1]
        assert rows[1:].unseen[0].tolist() == [False, True, False]


def test_a_column_that_got_no_cut_may_be_absent():
    frame = pd.DataFrame({"kind": list("uv") * 20, "noise": np.arange(40) // 2 + 0.5})
    model = BayesClassifier("nb", numeric="mdl").fit(frame, [0, 1] * 20)
    np.testing.assert_allclose(model.predict_proba(frame[["kind"]]), model.predict_proba(frame))
