"""From a run's time series to one response a trial."""

from collections.abc import Callable

import numpy as np

HRF_SECONDS = 32


def interpolating_weights(times: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(trials, volumes): the mean of the series from each start to its end, read once a TR.

    Between volumes the series is a straight line. On the volumes' own times, this is their mean.
    """
    t_r, weights = times[1] - times[0], np.zeros((len(starts), len(times)))
    for row, start, end in zip(weights, starts, ends, strict=True):
        points = np.linspace(start, end, 1 + int(np.ceil((end - start) / t_r - 1e-6)))
        row += (1 - np.abs(points[:, None] - times) / t_r).clip(0).mean(axis=0)
    return weights


def glm_weights(
    times: np.ndarray, onsets: np.ndarray, durations: np.ndarray, clean: Callable[..., np.ndarray]
) -> np.ndarray:
    """(events, volumes): each event's height in a model of it and of all others taken together.

    This is "least squares separate". The regressors are cleaned as the series were.
    """
    from nilearn.glm.first_level import compute_regressor

    # The run is extended so that a response which it cuts short still has its true peak.
    t_r = times[1] - times[0]
    longer = times[0] + t_r * np.arange(len(times) + int(np.ceil(HRF_SECONDS / t_r)))
    courses = np.hstack(
        [
            compute_regressor(
                np.array([[onset], [duration], [1]]),
                "spm",
                longer,
                min_onset=min(-24, onsets.min() - times[0]),
            )[0]
            for onset, duration in zip(onsets, durations, strict=True)
        ]
    )
    own = clean((courses / courses.max(axis=0).clip(1e-12))[: len(times)], standardise=False).T
    return np.linalg.pinv(np.stack([own, own.sum(axis=0) - own], axis=2), rtol=1e-9)[:, 0]
