"""Where the files of the Koster-Hale experiment lie under MBENCH_DATA."""

N_RUNS = 6
TASK = "dis"


def events_path(subject: str, run: int) -> str:
    return f"ds000212/{subject}/func/{subject}_task-{TASK}_run-{run:02d}_events.tsv"


def archive_path(subject: str, run: int) -> str:
    return f"ds000212-difumo/ds-ds000212_{subject}_task-{TASK}_run-{run}.tar"
