"""Join items into groups along the links between them."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ps_tools.stats import Ints


def linked_groups(size: int, links: Iterable[Sequence[int]]) -> Ints:
    """Return a number for each item, the same for items that a chain of links joins. A link lists any number of items."""
    pairs = [(first, other) for first, *others in links for other in others]
    ends = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs)), (ends[0], ends[1])), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)
