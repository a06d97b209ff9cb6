"""The leaderboard: results, and rankings of those that can be compared."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from mbench.core.digests import digest
from mbench.core.errors import MbenchError
from mbench.core.score import Score
from mbench.reports import formats
from mbench.reports.public import is_rankable, newest, public_results, terms_of, variant_of
from mbench.reports.ranking import rank_ranges

PathLike = str | os.PathLike[str]


class Place(BaseModel):
    """`rank` is null for a result that is not ranked; the range is null if there is no test."""

    result: int  # an index into `results`
    label: str
    rank: int | None
    rank_range: tuple[int, int] | None
    tied: bool | None


class Ranking(BaseModel):
    title: str
    terms: dict[str, Any]
    places: list[Place]


class Leaderboard(BaseModel):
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
                lines.append(f"  {row['rank'] or '-':>3}  {score}  {row['model']}{tie}")
        return "\n".join(lines).strip() or "No results are stored yet. Run `mbench score` first."


def leaderboard(
    output: PathLike | None = None,
    *,
    html: PathLike | None = None,
    csv: PathLike | None = None,
    merge: Iterable[PathLike] = (),
) -> Leaderboard:
    """Rank the stored results with those of the exports in `merge`, and write the files named."""
    files = [Path(path).resolve() for path in (output, html, csv) if path]
    if len(set(files)) < len(files):
        raise MbenchError("Each export needs a file of its own.")
    found = [*public_results(), *(result for path in merge for result in _read_export(Path(path)))]
    results = sorted(newest(found, _identity), key=lambda r: (r.simulated, r.benchmark, r.model))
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
    """Two people's models of one name are one entry only if they are the same model."""
    return digest(result.model, _fingerprint(result), variant_of(result), terms_of(result))


def _fingerprint(result: Score) -> str:
    return str(result.provenance["model"]["fingerprint"] or "")


def _read_export(path: Path) -> list[Score]:
    with suppress(ValidationError):
        results = Leaderboard.model_validate_json(path.read_bytes()).results
        if all(map(is_rankable, results)):
            return results
    raise MbenchError(f"{path} is not a leaderboard of format 1. Export it again.")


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
        remarks = ", ".join(
            filter(None, [mark, variant_of(result), "contaminated" if result.contaminated else ""])
        )
        return f"{result.model} ({remarks})" if remarks else result.model

    return {index: label(results[index]) for index in own}


def _title(terms: dict[str, Any]) -> str:
    options = [
        f"{key}={','.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in terms["options"].items()
        if value is not None and key != "encoding"
    ]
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
        "layers": list(result.layers.values()),
    }
