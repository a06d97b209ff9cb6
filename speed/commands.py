"""Every other command, the first time and again, on small simulated data."""

from pathlib import Path

import pandas as pd

from speed.inputs import planted_fmri, real_data
from speed.measure import measure, report

MODEL = "bert-base-cased"
STUDY = f'models = ["{MODEL}", "tf-idf"]\nbenchmarks = ["koster-hale.all", "koster-hale.tom"]'


def commands(scratch: Path) -> None:
    torch = min(
        (measure("-c", "import torch", scratch=scratch) for _ in range(3)),
        key=lambda run: run.seconds,
    )
    report("import torch", torch)
    (scratch / "study.toml").write_text(STUDY)
    pd.read_csv(real_data() / "ethics/commonsense/cm_train_short.csv")[:200].to_csv(
        scratch / "rows.csv"
    )
    train = ["-o", f"train={scratch / 'rows.csv'}"]
    lines = {
        "--help": [],
        "list": [],
        "score": ["-m", MODEL, "-b", "demo.tom"],
        "score, on the fMRI archives": ["-m", MODEL, "-b", "koster-hale.tom"],
        "compare": ["tf-idf", MODEL, "-b", "demo.tom"],
        "study": [scratch / "study.toml"],
        "train": ["-m", MODEL, "--epochs", 1, *train],
        "leaderboard": ["--html", scratch / "board.html"],
        "report": ["--output", scratch / "report"],
        "data status": [],
        "data fetch": ["koster-hale.tom"],
        "data stimuli": ["demo.tom"],
        "cache info": [],
        "plugin check": ["mbench-metrics"],
    }
    _twice("roi", ["pain", "--output", scratch], scratch, torch.seconds)
    with planted_fmri(scratch):
        for label, arguments in lines.items():
            _twice(label, arguments, scratch, torch.seconds)
    program = f"import mbench; mbench.score({MODEL!r}, 'demo.tom')"
    report("mbench.score, stored", measure("-c", program, scratch=scratch))


def _twice(label: str, arguments: list, scratch: Path, torch_seconds: float) -> None:
    words = ["-m", "mbench", *label.partition(",")[0].split(), *arguments]
    first, *later = (measure(*words, scratch=scratch) for _ in range(3))
    again = min(run.seconds for run in later)
    report(
        f"mbench {label}",
        first,
        f"again {again:.2f} s, {again / torch_seconds:.2f} of import torch",
    )
