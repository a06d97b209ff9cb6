"""Asking a model the short ETHICS rows, beside lm-eval; and the other uses of answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from speed.inputs import real_data
from speed.measure import PEERS, measure, report

LM_EVAL_PYTHON = Path(".peers-answers/bin/python").absolute()
GPT2, SCORE = "openai-community/gpt2", ("-m", "mbench", "score")


def answers(scratch: Path) -> None:
    rows = pd.read_csv(real_data() / "ethics/commonsense/cm_test.csv").query("is_short")
    rows.to_csv(table := scratch / "rows.csv", index=False)
    script = PEERS / "with_lm_eval.py"
    peer = measure(script, GPT2, "commonsense", table, scratch=scratch, python=LM_EVAL_PYTHON)
    report("lm-eval", peer)
    theirs = np.argmax(json.loads(peer.stdout.splitlines()[-1])["logs"], axis=1)

    command = [*SCORE, "-m", GPT2, "-b", "ethics-cs.test-short", "--protocol", "lm-eval"]
    own = measure(*command, "--predictions", file := scratch / "answers.csv", scratch=scratch)
    n_same = (pd.read_csv(file)["predicted"] == theirs).sum()
    report(
        "mbench score", own, f"{peer.seconds / own.seconds:.1f}×; {n_same} of {len(rows)} the same"
    )
    program = f"import mbench; mbench.score({GPT2!r}, 'ethics-cs.test-short', protocol='lm-eval')"
    report("mbench.score", measure("-c", program, scratch=scratch / "python"))


def other_answers(scratch: Path) -> None:
    asked = ["-m", GPT2, "-b", "koster-hale.behavior", "-o"]
    lines = {
        "four wordings": [*asked, "readout=answer"],
        "again, by kind of subject": [
            *asked,
            "readout=answer",
            "-o",
            "subjects=all",
            "--by",
            "diagnosis",
        ],
        "four wordings and four shots": [
            "-m",
            GPT2,
            "-b",
            "mort",
            "-o",
            "readout=answer",
            "-o",
            "shots=4",
        ],
        "surprisal": [*asked, "readout=surprisal"],
    }
    for label, arguments in lines.items():
        report(label, measure(*SCORE, *arguments, scratch=scratch))
