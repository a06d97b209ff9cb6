"""From a run's time series to one response a trial."""

from collections.abc import Sequence

import numpy as np


def sample_trials(
    series: np.ndarray, onsets: np.ndarray, windows: Sequence[range]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each window of volumes after each onset, for the trials that fit in the run.

    Returns (n_fitting, n_windows, n_parcels), and which of the trials fit.
    """
    fits = onsets + max(window[-1] for window in windows) < len(series)
    means = [series[onsets[fits, None] + window].mean(axis=1, dtype=float) for window in windows]
    return np.stack(means, axis=1), fits
