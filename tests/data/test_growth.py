"""Schemas that meet new values: update, merge, evaluate and the folds."""

import pickle

import msgspec
import numpy as np
import pytest

from nbcli.columns.encode.encoder import Encoder
from nbcli.columns.encode.growth import extend, with_labels
from nbcli.columns.encode.union import unite
from nbcli.columns.schema import Schema
from nbcli.core.recoding import Recoding, Renumbering
from nbcli.support.errors import NbcliError

from .reading import csv_of, heard, opened, read

FIRST = "kind,n,story,y\nv,1.5,big red fox,b\nx,2,one old dog,d\nv,3,a red dog,d\n"
SECOND = "kind,n,story,y\nu,1,big old cat,a\nV,5,one red fox,D\nw,7,a b c,a\n"


def test_new_values_words_and_classes_take_their_place_in_order(write):
    first, second = write(FIRST), write(SECOND, "second.csv")
    old = read(first).schema
    with opened(second, schema=old) as table:
        extended, recoding = extend(old, table, table.settings)
    united, of_first, of_second = unite(old, read(second).schema)
    for wider, moved in ((extended, recoding), (united, of_first)):
        assert wider.classes == ("a", "b", "d")
        assert wider.features[0].values == ("u", "v", "w", "x")
        assert " ".join(wider.features[2].values) == "a b big c cat dog fox old one red"
        assert moved.classes.codes.tolist() == [1, 2]
        assert moved.features[0].codes.tolist() == [1, 3]
    assert of_second.classes.codes.tolist() == [2, 0]


def test_an_empty_column_can_gain_values(write):
    old = read(write("x,z,y\n,u,a\n,v,b\n")).schema
    with opened(write("x,z,y\np,u,a\nq,v,b\n"), schema=old) as table:
        wider, recoding = extend(old, table, table.settings)
    assert wider.features[0].values == ("p", "q")
    assert recoding.of_table(0, np.zeros((1, 2))).shape == (2, 2)


def test_a_third_number_in_a_category_names_the_way_out(write):
    two, many = (read(write(csv_of(cells))).schema for cells in ([0, 1], [0, 1, 5]))
    with pytest.raises(NbcliError, match=r"'x'.*--continuous"):
        unite(two, many)
    with heard() as (_, warned), opened(write(csv_of(["1.0", "0.5"])), schema=two) as table:
        assert extend(two, table, table.settings)[0].features[0].values == ("0", "0.5", "1")
    assert "--continuous x" in warned[0]


@pytest.mark.parametrize(
    ("settings", "named"),
    [({"ignore": "n"}, "'n'"), ({"ngrams": 2}, "--ngrams"), ({"target": "kind"}, "--target")],
)
def test_schemas_that_cannot_unite(settings, named, write):
    file = write(FIRST)
    with pytest.raises(NbcliError, match=named):
        unite(read(file).schema, read(file, **settings).schema)


def test_new_labels_come_after_the_classes(write):
    schema, second = read(write(FIRST)).schema, write(SECOND)
    with heard() as (_, warned), opened(second, schema=schema) as table:
        schema = with_labels(schema, table)
    assert schema.classes == ("b", "d", "a")
    assert "'a' (2 rows)" in warned[0]
    assert read(second, schema=schema, purpose="evaluate").labels == ["a", "d", "a"]


def test_restricting_drops_values(write):
    drop_first = Renumbering(np.array([-1, 0]), 1)
    schema = read(write(FIRST)).schema.restricted(Recoding(drop_first, {0: drop_first}))
    assert (schema.classes, schema.features[0].values) == (("d",), ("x",))


def test_schemas_encoders_and_batches_can_travel(write, tiny_pieces):
    file = write(FIRST)
    schema = read(file).schema
    assert msgspec.json.decode(msgspec.json.encode(schema), type=Schema) == schema
    with opened(file, schema=schema) as table:
        task = pickle.dumps((Encoder(schema, table, "train"), next(table.batches())))
    encoder, batch = pickle.loads(task)
    assert encoder(batch).labels.tolist() == [0, 1, 1]
