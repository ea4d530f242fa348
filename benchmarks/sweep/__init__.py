"""A seeded sweep of random, ordinary calls on GPU arrays, with every output checked."""
