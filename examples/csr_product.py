"""A sparse matrix times a dense one: a CSR matrix's `indptr` is a list of segment offsets.

Needs `pip install scipy`, for the matrix and the comparison.
"""

import numpy as np
import scipy.sparse

import pygpucoll

rng = np.random.default_rng(0)
rows, columns = 50_000, 2_000

# As in a web graph, many rows are empty and a few are very long.
lengths = rng.pareto(1.0, rows).clip(max=columns).astype(np.int64)
indptr = pygpucoll.inclusive_sum(lengths, include_initial=True)
indices, data = rng.integers(columns, size=indptr[-1]), rng.random(indptr[-1])
features = rng.random((columns, 8))

product = pygpucoll.segmented_reduce(data[:, np.newaxis] * features[indices], offsets=indptr)

matrix = scipy.sparse.csr_array((data, indices, indptr), shape=(rows, columns))
np.testing.assert_allclose(product, matrix @ features, rtol=1e-13)
print(f"{indptr[-1]:,} entries in {rows:,} rows, {np.sum(lengths == 0):,} empty: equal to SciPy's")
