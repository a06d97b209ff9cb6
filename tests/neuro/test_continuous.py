"""From NIfTI files and word events to a score. The data are simulated."""

import numpy as np
import pandas as pd
import pytest

import mbench
from mbench.neuro.bids.settings import CONFOUNDS
from tests.support import bids, stories
from tests.support.stories import LastWord

PLANTED = bids.OCTANTS == 2
TR = 1.5


def write_story(root, later=0):
    """Each subject hears it from another moment. The events may claim that it came `later`."""
    random, times = np.random.default_rng(0), np.arange(0, 470, TR)
    for subject, lead in enumerate([3, 4.1, 9.7], 1):
        words = stories.told()
        words[["onset", "offset"]] += lead
        confounds = random.normal(size=(len(times), len(CONFOUNDS)))
        bold = 100 + PLANTED[..., None] * stories.evoked(words, times)[:, 0] + 3 * confounds[:, 0]
        bold += bids.slow_noise(random, bold.shape, TR) + random.normal(size=bold.shape)
        events = pd.DataFrame(
            {
                "onset": words["onset"] + later,
                "duration": words["offset"] - words["onset"],
                "word": words["word"],
            }
        )
        bids.write_run(bids.paths(root, subject), events, bold, TR, confounds)
    bids.write_image(root / "atlas.nii.gz", bids.OCTANTS)
    bids.write_image(root / "mask.nii.gz", bids.OCTANTS <= 3)
    return root


def by_voxel(root):
    how = {"sampling": "continuous", "mask": root / "mask.nii.gz", "smoothing": 0}
    imported = mbench.import_bids(root, root / "story.nc", simulated=True, **how)
    result = mbench.score(LastWord(), imported)
    scores = result.details["score"].sel(layer="1").mean("fold")
    voxels = np.array([name.split("_") for name in scores["neuroid_id"].values], int)
    return result, scores.values, PLANTED[*voxels.T]


def test_a_planted_signal_is_found_in_its_voxels(tmp_path):
    result, scores, is_planted = by_voxel(write_story(tmp_path))
    assert (result.n_targets, result.n_subjects, result.simulated) == (192, 3, True)
    assert scores[is_planted].min() > 0.6 > 0.35 > scores[~is_planted].max()
    region = bids.write_image(tmp_path / "region.nii.gz", PLANTED)
    inside = mbench.score(LastWord(), f"{tmp_path / 'story.nc'}@{region}")
    assert (
        inside.score == pytest.approx(scores[is_planted].mean(), abs=1e-4) and inside.ceiling > 0.7
    )


def test_with_the_words_shifted_it_is_gone(tmp_path):
    result, scores, is_planted = by_voxel(write_story(tmp_path, later=30))
    assert result.p_value > 0.05 and scores[is_planted].mean() < 0.1


def test_parcels_through_the_command_line(cli, tmp_path):
    root, output = write_story(tmp_path), tmp_path / "story.nc"
    command = "data", "import-bids", root, "--atlas", root / "atlas.nii.gz", "--output", output
    assert "--sampling continuous" in cli(*command, fails=True).output
    assert "1 stories" in cli(*command, "--sampling", "continuous").output
    targets = mbench.score(LastWord(), output).targets
    assert max(targets, key=targets.get) == "2"
