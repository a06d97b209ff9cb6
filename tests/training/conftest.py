import pytest

from tests.support import archives, learnable
from tests.support.tiny_models import save, tiny


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """A tiny BERT that knows the words of the learnable tasks."""
    return save(tmp_path_factory.mktemp("base") / "bert", *tiny(corpus=learnable.CORPUS))


@pytest.fixture
def recipe(tmp_path):
    """A recipe file with one stage, on a user's table."""
    learnable.responses().to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "own.toml").write_text('[[stages]]\nbenchmarks = { "table.csv" = 1 }\n')
    return tmp_path / "own.toml"


@pytest.fixture(scope="session")
def study_folder(real_data_folder, tmp_path_factory):
    folder = archives.link_design(tmp_path_factory.mktemp("study"), real_data_folder)
    learnable.write_brief_stories(folder / "koster-hale/scenarios.csv")
    archives.plant(folder, learnable.by_negation(folder / "koster-hale/scenarios.csv"))
    learnable.sentences(400).to_csv(folder / "train.csv", index=False)
    return folder


@pytest.fixture
def study(study_folder, monkeypatch):
    """The real event tables, with stories, simulated fMRI and training rows that can be learnt."""
    monkeypatch.setenv("MBENCH_DATA", str(study_folder))
    return study_folder
