import pytest

from nbcli.tables import csv_reader, spool, table


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes exactly, and gives the file's name."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


@pytest.fixture
def tiny_pieces(monkeypatch):
    """Makes a small file go the way of a large one: typed blocks, a spool file, many batches."""
    monkeypatch.setattr(csv_reader, "BLOCK_BYTES", 400)
    monkeypatch.setattr(csv_reader, "HEAD_BYTES", 400)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 500)
    monkeypatch.setattr(table, "BATCH_ROWS", 17)


@pytest.fixture(params=["whole", "in pieces"])
def any_size(request):
    if request.param != "whole":
        request.getfixturevalue("tiny_pieces")
