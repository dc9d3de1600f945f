"""Labels, and true and false, as different programs spell them."""

import pytest

from nbcli.columns.encode.growth import extend, with_labels
from nbcli.columns.encode.union import unite
from nbcli.support.errors import DataError

from .reading import csv_of, heard, opened, read


def labelled(labels):
    return "x,y\n" + "".join(f'u,"{label}"\n' for label in labels)


def grown(write, classes, labels, step):
    """The schema after a step has met the labels, each row's class, and the warnings."""
    schema, file = read(write(labelled(classes))).schema, write(labelled(labels), "new.csv")
    with heard() as (_, warned), opened(file, schema=schema) as table:
        schema = (
            with_labels(schema, table)
            if step == "evaluate"
            else extend(schema, table, table.settings)[0]
        )
    found = read(file, schema=schema, purpose="evaluate")
    return schema, found.labels, "\n".join([*warned, found.warnings]).strip()


SAME = [
    (["0", "1"], ["0.0", "1.0"]), (["0", "1"], ["0,00", "1,00"]), (["1", "10"], ["01", "10"]),
    (["-1", "1"], ["-1", "+1"]), (["1.5", "2.5"], ["1.50", "2.50"]), (["1.5", "2"], ["1,5", "2"]),
    (["no", "yes"], ["No.", "Yes."]), (["<=50K", ">50K"], ["<=50K.", ">50K."]),
    (["bad", "good"], ["b'bad'", "b'good'"]), (["0", "1"], ["FALSE", "TRUE"]),
    (["no", "yes"], ["N", "Y"]), (["False", "True"], ["FALSCH", "WAHR"]),
]  # fmt: skip


@pytest.mark.parametrize("step", ["evaluate", "update"])
@pytest.mark.parametrize(("classes", "labels"), SAME + [pair[::-1] for pair in SAME])
def test_labels_that_are_spelt_another_way_are_the_model_s(classes, labels, step, write):
    schema, found, warnings = grown(write, classes, labels, step)
    assert (sorted(schema.classes), found, warnings) == (sorted(classes), classes, "")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "spellings",
    [
        (["0", "1"], ["0.0", "1.0"]),
        (["no", "yes"], ["No.", "Yes."]),
        (["FALSE", "TRUE"], ["0", "1"]),
    ],
)
def test_training_files_that_spell_their_labels_differently_agree(spellings, order, write):
    first, second = spellings[::order]
    found = read(write(labelled(first)), write(labelled(second), "second.csv"))
    assert (found.labels, found.warnings) == (spellings[0] * 2, "")


def test_training_files_with_01_and_1_get_a_warning(write):
    found = read(write(labelled(["1", "2"])), write(labelled(["01", "02"]), "second.csv"))
    assert found.labels == ["1", "2", "01", "02"]
    assert "count as different classes" in found.warnings


def test_merging_matches_labels_and_truths(write):
    first = read(write("x,y\ntrue,1\nfalse,0\n")).schema
    second = read(write("x,y\n1,10.0\n0,1.0\n")).schema
    united, _, moved = unite(first, second)
    assert (united.classes, united.features[0].values) == (("0", "1", "10.0"), ("false", "true"))
    assert moved.classes.codes.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        (["1.1", "1.2"], ["1.10", "1.2"]), (["1", "2"], ["01", "1"]),
        (["0", "1", "2"], ["yes", "2"]), (["F", "M"], ["0", "M"]),
    ],
)  # fmt: skip
def test_a_label_is_not_matched_where_that_is_unsafe(classes, labels, write):
    schema, found, warnings = grown(write, classes, labels, "evaluate")
    assert (schema.classes, found) == ((*classes, labels[0]), labels)
    assert "never saw" in warnings


def test_taking_1_for_yes_is_a_warning(write):
    _, found, warnings = grown(write, ["no", "yes"], ["0", "1"], "evaluate")
    assert found == ["no", "yes"]
    assert "'1' as 'yes'" in warnings


def test_mostly_new_labels_never_pass_in_silence(write):
    classes = ["high", "low"]
    with pytest.raises(DataError, match=r"only labels that the model never saw: '0'.*'high'"):
        grown(write, classes, ["0", "1"], "evaluate")
    for step in ("evaluate", "update"):
        assert "most of its rows" in grown(write, classes, ["hi", "hi", "low"], step)[2]
    assert not grown(write, classes, ["mid", "high", "low"], "update")[2]


def test_true_and_1_are_one_class_but_a_third_letter_is_its_own(write):
    assert read(write(labelled(["true", "1", "false"]))).labels == ["true", "true", "false"]
    assert read(write(labelled("TFN"))).labels == list("TFN")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["true", "1", "false", "0.0"], ["true", "true", "false", "false"]),
        (["Y", "Yes", "No", "n", "maybe"], ["Yes", "Yes", "No", "No", "maybe"]),
        (["no", "0", "1", "2", "yes"], None), (["NO", "SE", "DK", "Y", "0"], None),
    ],
)  # fmt: skip
def test_true_and_1_in_one_column_are_one_value(cells, values, write):
    found = read(write(csv_of(cells)))
    assert found.columns["x"] == (values or cells)
    assert ("--categorical x to keep them apart" in found.notices) == bool(values)
    assert read(write(csv_of(cells)), categorical="x").columns["x"] == cells


@pytest.mark.parametrize(("trained", "new"), [SAME[-3], SAME[-3][::-1], SAME[-2]])
def test_a_feature_s_true_and_false_may_be_spelt_another_way_later(trained, new, write):
    schema, file = read(write(csv_of(trained))).schema, write(csv_of(new), "new.csv")
    found = read(file, schema=schema)
    assert (found.columns["x"], found.warnings) == (trained, "")
    with opened(file, schema=schema) as table:
        assert extend(schema, table, table.settings)[0] == schema
