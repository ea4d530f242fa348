"""Discounted returns for reinforcement learning: G[t] = r[t] + gamma * G[t + 1].

A decay of zero ends an episode, so one call serves every episode of every environment.
"""

import numpy as np

import pygpucoll

rng = np.random.default_rng(0)
steps, environments, gamma = 2_048, 64, 0.99
rewards = rng.random((steps, environments), np.float32)
ended = rng.random((steps, environments)) < 0.005
value_after_last_step = rng.random(environments)

decay = np.where(ended, 0, gamma).astype(np.float32)
returns = pygpucoll.linear_recurrence(
    decay, rewards, axis=0, reverse=True, initial=value_after_last_step
)

expected = value_after_last_step
for t in reversed(range(steps)):
    expected = rewards[t] + decay[t] * expected
    np.testing.assert_allclose(returns[t], expected, rtol=1e-7)
print(f"{ended.sum()} episodes ended; the mean return is {returns.mean():.2f}, as in a serial loop")
