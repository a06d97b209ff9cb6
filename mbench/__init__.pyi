from .authoring.checks import check_plugin as check_plugin
from .core.assemblies import (
    make_activations as make_activations,
    make_labels as make_labels,
    make_responses as make_responses,
)
from .core.benchmark import (
    Atlas as Atlas,
    Benchmark as Benchmark,
    Dataset as Dataset,
    Imported as Imported,
    ResponseBenchmark as ResponseBenchmark,
    ResponseOptions as ResponseOptions,
)
from .core.comparison import Comparison as Comparison, Contrast as Contrast
from .core.design import Design as Design
from .core.errors import MbenchError as MbenchError
from .core.features import Extraction as Extraction, Features as Features
from .core.figures import (
    Condition as Condition,
    Effect as Effect,
    Figure as Figure,
    SubjectDifference as SubjectDifference,
)
from .core.metric import Capabilities as Capabilities, Metric as Metric
from .core.model import Model as Model
from .core.needs import (
    Cost as Cost,
    Download as Download,
    TextLengths as TextLengths,
    Workload as Workload,
)
from .core.outcome import Estimate as Estimate, LayerChoice as LayerChoice, Outcome as Outcome
from .core.plugin import Plugin as Plugin, hookimpl as hookimpl
from .core.prompts import Prompt as Prompt, Question as Question, yes_or_no as yes_or_no
from .core.protocols import Protocol as Protocol, Split as Split, Splitter as Splitter
from .core.provenance import Provenance as Provenance
from .core.questions import AmbiguityError as AmbiguityError, Reading as Reading
from .core.readout import Predictions as Predictions, Readout as Readout
from .core.recipes import Recipe as Recipe, Stage as Stage
from .core.records import Head as Head, Seen as Seen, TrainingRecord as TrainingRecord
from .core.result import Score as Score
from .core.training import (
    End as End,
    EpochEnd as EpochEnd,
    Start as Start,
    Step as Step,
    Trainable as Trainable,
    Validation as Validation,
)
from .data.netcdf import load_assembly as load_assembly, save_assembly as save_assembly
from .data.sources import Source as Source
from .data.splitters import (
    GivenFolds as GivenFolds,
    GroupFolds as GroupFolds,
    ShuffledRows as ShuffledRows,
)
from .data.stories.time_series import make_time_series as make_time_series
from .data.stories.word_responses import make_word_responses as make_word_responses
from .data.tables import read_table as read_table
from .data.user_data.reading import read_dataset as read_dataset
from .huggingface.stored import HuggingFaceModel as HuggingFaceModel
from .neuro.bids.importer import import_bids as import_bids
from .registry.lookup import create as create
from .reports.ranking.leaderboard import (
    Leaderboard as Leaderboard,
    Place as Place,
    Ranking as Ranking,
    leaderboard as leaderboard,
)
from .reports.region import RegionFiles as RegionFiles, roi as roi
from .ridge.cross_validation import (
    RidgeScores as RidgeScores,
    cross_validate_ridge as cross_validate_ridge,
)
from .scoring.assemblies import activations as activations, load_benchmark as load_benchmark
from .scoring.compare import compare as compare
from .scoring.score import score as score
from .store.trained import TrainedModel as TrainedModel
from .training.train import train as train
