"""The leaderboard: results, and rankings of those that can be compared."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from mbench.core.errors import MbenchError, printable
from mbench.core.options import as_typed
from mbench.core.result import Score
from mbench.registry import default_registry
from mbench.reports import formats
from mbench.reports.export import public_results, terms_of, variant_of
from mbench.reports.ranking.ranks import rank_ranges
from mbench.store.digests import digest
from mbench.store.files import refuse_to_overwrite

PathLike = str | os.PathLike[str]
CSV_HEADER = re.compile(rb"ranking,rank,best_rank,worst_rank,tied,model,.*,reading(,origin)?\r\n")
ROUNDING = 1e-4


class Place(BaseModel):
    """A result's place in a ranking, under its `label`.

    `rank` is null for a result that is not ranked. `rank_range` has the best and the worst rank
    that the data allow, and `tied` says whether those differ; both are null if there is no test.
    """

    result: int  # an index into `results`
    label: str
    rank: int | None
    rank_range: tuple[int, int] | None
    tied: bool | None


class Ranking(BaseModel):
    """The `places` of the results that share these `terms`, the best first."""

    title: str
    terms: dict[str, Any]
    places: list[Place]


class Leaderboard(BaseModel):
    """What `leaderboard` returns and exports. Print it to see the rankings.

    Attributes:
        results: Every `Score`, without local paths.
        rankings: Each a `title`, the `terms` that its results share, and their `places`.
    """

    format: Literal[1]
    results: list[Score]
    rankings: list[Ranking]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def rows(self, ranking: Ranking) -> list[dict[str, Any]]:
        return [_row(place, self.results[place.result]) for place in ranking.places]

    def __str__(self) -> str:
        lines = []
        for ranking in self.rankings:
            lines += ["", ranking.title]
            for row in self.rows(ranking):
                score = "     -" if row["score"] is None else f"{row['score']:6.3f}"
                tie = (
                    f"  (tied: ranks {row['best_rank']} to {row['worst_rank']})"
                    if row["tied"]
                    else ""
                )
                origin = f"  [from {row['origin']}]" if row["origin"] else ""
                lines.append(f"  {row['rank'] or '-':>3}  {score}  {row['model']}{origin}{tie}")
        text = printable("\n".join(lines).strip())
        return text or "No results are stored yet. Run `mbench score` first."


def leaderboard(
    output: PathLike | None = None,
    *,
    html: PathLike | None = None,
    csv: PathLike | None = None,
    merge: Iterable[PathLike] = (),
) -> Leaderboard:
    """Rank the stored results, like with like, and write the files that are named.

    Args:
        output: A JSON file, which others can merge.
        html: One self-contained page.
        csv: A table.
        merge: Other people's JSON exports, to rank together with the results here.

    Example:
        print(mbench.leaderboard(html="board.html"))
    """
    files = [Path(path).resolve() for path in (output, html, csv) if path]
    if len(set(files)) < len(files):
        raise MbenchError("Each export needs a file of its own.")
    for path, is_own in (
        (output, _parsed),
        (html, lambda content: formats.is_page(content, "mbench leaderboard")),
        (csv, CSV_HEADER.match),
    ):
        if path:
            refuse_to_overwrite(Path(path), is_own)
    distinct: dict[str, Score] = {}
    for result in chain(public_results(), *(_read_export(Path(path)) for path in merge)):
        distinct.setdefault(_identity(result), result)
    results = sorted(distinct.values(), key=lambda r: (r.simulated, r.benchmark, r.model))
    boards: dict[str, list[int]] = defaultdict(list)
    for index, result in enumerate(results):
        boards[digest(terms_of(result))].append(index)
    board = Leaderboard(
        format=1, results=results, rankings=[_ranking(results, own) for own in boards.values()]
    )
    if output:
        formats.write_text(Path(output), board.model_dump_json())
    if html:
        tables = [
            {"title": ranking.title, "rows": board.rows(ranking)} for ranking in board.rankings
        ]
        formats.write_text(Path(html), formats.page("leaderboard.html", rankings=tables))
    if csv:
        rows = [{"ranking": r.title, **row} for r in board.rankings for row in board.rows(r)]
        formats.write_text(
            Path(csv),
            formats.to_csv([{k: v for k, v in row.items() if k != "layers"} for row in rows]),
        )
    return board


def _identity(result: Score) -> str:
    """A merged result is an entry of its own, unless it only repeats one that is there."""
    figures = result.score, result.ci
    return digest(result.model, _fingerprint(result), variant_of(result), terms_of(result), figures)


def _fingerprint(result: Score) -> str:
    return str(result.provenance["model"]["fingerprint"] or "")


def _parsed(content: bytes) -> Leaderboard | None:
    with suppress(ValidationError):
        return Leaderboard.model_validate_json(content)
    return None


def _read_export(path: Path) -> list[Score]:
    """Its results, each with the name of the file that it first came from."""
    board = _parsed(path.read_bytes())
    if not board:
        raise MbenchError(f"{path} is not a leaderboard of format 1. Export it again.")
    registry = default_registry()
    bounds = {
        entry.name: entry.create().capabilities.bounds for entry in registry.entries("metric")
    }
    for result in board.results:
        low, high = bounds.get(result.metric, (-math.inf, math.inf))
        for figure in filter(None, [result.score, *result.layers.values(), *(result.ci or ())]):
            if not low - ROUNDING <= figure <= high + ROUNDING:
                raise MbenchError(
                    f"{path} gives {result.model} {figure:g} on {result.benchmark}, but "
                    f"{result.metric} runs from {low:g} to {high:g}. Export it again."
                )
        result.provenance.setdefault("merged_from", path.name)
    return board.results


def _ranking(results: Sequence[Score], own: list[int]) -> Ranking:
    ranked = [i for i in own if math.isfinite(float(results[i])) and not results[i].contaminated]
    ranked.sort(key=lambda index: -float(results[index]))
    labels, first_with = _labels(results, own), dict[float, int]()
    places = [
        Place(
            result=index,
            label=labels[index],
            rank=first_with.setdefault(float(results[index]), position),
            rank_range=span,
            tied=span[0] < span[1] if span else None,
        )
        for position, (index, span) in enumerate(
            zip(ranked, rank_ranges([results[i] for i in ranked]), strict=True), 1
        )
    ]
    rest = sorted(set(own) - set(ranked))
    places += [
        Place(result=i, label=labels[i], rank=None, rank_range=None, tied=None) for i in rest
    ]
    terms = terms_of(results[own[0]])
    return Ranking(title=_title(terms), terms=terms, places=places)


def _labels(results: Sequence[Score], own: list[int]) -> dict[int, str]:
    namesakes = defaultdict(set)
    for index in own:
        namesakes[results[index].model].add(_fingerprint(results[index]))

    def label(result: Score) -> str:
        mark = _fingerprint(result)[:6] if len(namesakes[result.model]) > 1 else ""
        remarks = [mark, variant_of(result), "contaminated" if result.contaminated else ""]
        listed = ", ".join(filter(None, remarks))
        return f"{result.model} ({listed})" if listed else result.model

    return {index: label(results[index]) for index in own}


def _title(terms: dict[str, Any]) -> str:
    options = as_typed({k: v for k, v in terms["options"].items() if k != "encoding"})
    parts = [terms["metric"], terms["readout"], f"{terms['protocol']} protocol", *options]
    parts += [f"{terms['n_stimuli']:,} stimuli", f"set {digest(terms)[:4]}"]
    label = " [simulated]" if terms["simulated"] else ""
    return f"{terms['benchmark']}{label}: {', '.join(filter(None, parts))}"


def _row(place: Place, result: Score) -> dict[str, Any]:
    (best, worst), (low, high) = place.rank_range or (None, None), result.ci or (None, None)
    return {
        "rank": place.rank,
        "best_rank": best,
        "worst_rank": worst,
        "tied": place.tied,
        "model": place.label,
        "score": result.score,
        "ci_low": low,
        "ci_high": high,
        "normalized": result.normalized,
        "ceiling": result.ceiling,
        "controls": ", ".join(f"{k} {v:.3f}" for k, v in result.controls.items() if v is not None),
        "reading": result.interpretation,
        "origin": str(result.provenance.get("merged_from", "")),
        "layers": list(result.layers.values()),
    }
