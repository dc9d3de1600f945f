"""No files import each other in a circle, counting imports inside functions and for types."""

from graphlib import CycleError, TopologicalSorter

import grimp


def circle_in(package):
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_no_files_import_each_other_in_a_circle():
    assert circle_in("nbcli") == []


def test_a_circle_is_found_even_through_a_package_and_a_function(tmp_path, monkeypatch):
    (tmp_path / "circular").mkdir()
    (tmp_path / "circular/__init__.py").write_text("from circular.a import f")
    (tmp_path / "circular/a.py").write_text("def f():\n    import circular.b")
    (tmp_path / "circular/b.py").write_text("import circular")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(circle_in("circular")) == {"circular", "circular.a", "circular.b"}
