"""Draws from a million weighted outcomes, by searching their running sum.

The search needs a sum that never steps down, and that stays level across a weight of zero so that
such an outcome is never drawn. pygpucoll promises both.
"""

import numpy as np

import pygpucoll

rng = np.random.default_rng(0)
weights = 1 / np.arange(1, 1_000_001)  # Zipf's law
weights[rng.random(weights.size) < 0.3] = 0

cdf = pygpucoll.inclusive_sum(weights)
draws = np.searchsorted(cdf, rng.random(200_000) * cdf[-1], side="right")

assert np.all(np.diff(cdf) >= 0)
assert np.all(weights[draws] > 0)
drawn, expected = np.mean(draws < 1_000), weights[:1_000].sum() / weights.sum()
assert abs(drawn - expected) < 0.005
print(
    f"The first 1,000 outcomes hold {expected:.1%} of the weight and got {drawn:.1%} of the draws"
)
