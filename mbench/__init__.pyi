from .authoring.checks import check_plugin as check_plugin
from .core.assemblies import (
    make_activations as make_activations,
    make_labels as make_labels,
    make_responses as make_responses,
)
from .core.contracts import (
    Benchmark as Benchmark,
    Dataset as Dataset,
    Extraction as Extraction,
    Metric as Metric,
    Model as Model,
    hookimpl as hookimpl,
)
from .core.errors import MbenchError as MbenchError
from .core.needs import (
    Cost as Cost,
    Download as Download,
    TextLengths as TextLengths,
    Workload as Workload,
)
from .core.questions import AmbiguityError as AmbiguityError
from .core.recipes import Recipe as Recipe
from .core.response_benchmark import (
    ResponseBenchmark as ResponseBenchmark,
    ResponseOptions as ResponseOptions,
)
from .core.result import Score as Score
from .data.netcdf import load_assembly as load_assembly, save_assembly as save_assembly
from .data.sources import Source as Source
from .neuro.bids.importer import import_bids as import_bids
from .reports.ranking.leaderboard import leaderboard as leaderboard
from .reports.region import roi as roi
from .scoring.compare import compare as compare
from .scoring.score import score as score
from .store.trained import TrainedModel as TrainedModel
from .training.train import train as train
