"""How a BIDS data set is imported."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from mbench.core.options import Names

Sampling = Literal["avg", "last", "middle", "glm", "continuous"]
Grouping = Literal["auto", "run", "blocks", "text"]
CONFOUNDS = [
    *(f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"),
    *("white_matter", "csf", "global_signal"),
]


class Selection(BaseModel):
    """Which runs are read."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    derivatives: Path | None = Field(None, description="fMRIPrep's folder, if not in derivatives/")
    task: str | None = Field(
        None, description="Needed if there are several; A,B for several stories"
    )
    space: str | None = Field(None, description="Such as MNI152NLin2009cAsym:res-2")
    subjects: Names = Field(None, description="Only these, as 01,02")
    atlas: str = Field("difumo-1024", description="difumo-SIZE, or a NIfTI file of labels or maps")
    workers: int | None = Field(None, ge=1, description="Runs read at once; by default, one a core")
    simulated: bool = Field(False, description="Label every score on these data as simulated")


class Settings(Selection):
    atlas_names: Path | None = Field(None, description="A table with the columns index and name")
    mask: Path | None = Field(None, description="A NIfTI mask whose voxels to take, not an atlas")
    text: str | None = Field(None, description="The column that holds the text")
    stimuli: Path | None = Field(None, description="A table of texts to join to the events")
    on: Names = Field(None, description="The columns to join on; by default, all that both have")
    trial_types: Names = Field(None, description="Only events of these types, as A,B")
    passage: str | None = Field(None, description="The column that ties texts together, or none")
    group: Grouping = Field("auto", description="Which texts share a fold")
    sampling: Sampling = Field(
        "avg", description="How a trial's response is taken, or continuous for whole series"
    )
    lag: float = Field(6.0, ge=0, le=30, description="Seconds by which the response follows")
    start_time: float | None = Field(
        None, ge=0, description="The first volume's time in seconds, if no sidecar gives StartTime"
    )
    smoothing: float = Field(
        3.0, ge=0, le=30, description="Width at half maximum in mm; 0 for none"
    )
    high_pass: float = Field(0.008, ge=0, description="In Hz; 0 for none, as for continuous series")
    confounds: Names = Field(CONFOUNDS, description="fMRIPrep's columns to remove, or none")
    encoding: str = Field("utf-8-sig", description="The text encoding of the tables")
    decimal: Literal["point", "comma"] | None = Field(None, description="Their decimal mark")
