"""The package's modules import in one direction, also inside functions and for types."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other():
    graph = grimp.build_graph("ps_tools", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # The top module names every public function for editors, and imports none until it is used.
    del imports["ps_tools"]
    TopologicalSorter(imports).prepare()  # its CycleError lists the modules of a circle
