"""IR-MAD as it is commonly written with NumPy and SciPy. Usage: irmad.py BEFORE AFTER OUTPUT"""

import sys

import numpy as np
import rasterio
from scipy import linalg, special

with rasterio.open(sys.argv[1]) as before, rasterio.open(sys.argv[2]) as after:
    size, profile = before.count, before.profile
    both = np.vstack([before.read(), after.read()]).reshape(2 * size, -1).astype(float)
weights, last = np.ones(both.shape[1]), np.zeros(size)
for _ in range(200):
    both -= (both @ weights / weights.sum())[:, None]
    c = (both * weights) @ both.T / weights.sum()
    regression = np.linalg.solve(c[size:, size:], c[size:, :size])
    squares, a = linalg.eigh(c[:size, size:] @ regression, c[:size, :size])
    correlations = np.sqrt(squares)
    variates = np.vstack([a, -regression @ a / correlations]).T @ both
    chi_square = np.einsum("vi,vi,v->i", variates, variates, 1 / (2 * (1 - correlations)))
    weights = special.chdtrc(size, chi_square)
    if np.abs(correlations - last).max() < 1e-6:
        break
    last = correlations
with rasterio.open(sys.argv[3], "w", **{**profile, "count": size + 2, "dtype": "float32", "zlevel": 1}) as output:
    output.write(np.vstack([variates, chi_square, weights]).reshape(size + 2, profile["height"], -1).astype("f4"))
print(*correlations)
