"""The integral image of a photograph, which gives the sum over any box in four look-ups.

Needs `pip install scikit-image`, for the photograph.
"""

import numpy as np
import skimage

import pygpucoll

photo = skimage.data.astronaut()  # rows, columns and three colours, as uint8

# include_initial puts zeros in front, so a box at the edge is no special case.
table = pygpucoll.inclusive_sum(photo, axis=0, dtype=np.uint32, include_initial=True)
table = pygpucoll.inclusive_sum(table, axis=1, dtype=np.uint32, include_initial=True)
np.testing.assert_array_equal(table[1:, 1:], photo.cumsum(0).cumsum(1))

side = 64
boxes = table[side:, side:] + table[:-side, :-side] - table[side:, :-side] - table[:-side, side:]
top, left = np.unravel_index(boxes.sum(axis=2).argmax(), boxes.shape[:2])
np.testing.assert_array_equal(boxes[top, left], photo[top:, left:][:side, :side].sum((0, 1)))

colour = (boxes[top, left] // side**2).tolist()
print(f"The brightest {side} x {side} box starts at ({top}, {left}); its mean colour is {colour}")
