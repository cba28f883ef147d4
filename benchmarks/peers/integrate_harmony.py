"""Harmony with its defaults: `python integrate_harmony.py GIVEN.npz OUT.npy`."""

import sys

import harmonypy
import numpy as np
import pandas as pd

given = np.load(sys.argv[1])
batches = pd.DataFrame({"batch": given["batches"].astype(str)})
corrected = np.asarray(harmonypy.run_harmony(given["points"], batches, "batch").Z_corr)
np.save(sys.argv[2], corrected if len(corrected) == len(batches) else corrected.T)
