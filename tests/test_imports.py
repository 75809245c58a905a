import graphlib


def test_no_files_import_each_other_in_a_circle():
    import grimp

    graph = grimp.build_graph("tvm_nbdebug", exclude_type_checking_imports=True, cache_dir=None)
    # The package itself only names its entry points, each of which it imports on first use.
    modules = graph.modules - {"tvm_nbdebug"}
    imports = {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(modules)
