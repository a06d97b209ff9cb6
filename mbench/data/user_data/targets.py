"""What a table's responses or classes are. Unless it has one plain reading, the user is asked."""

from collections.abc import Collection, Sequence

from mbench.core.errors import MbenchError, listing
from mbench.core.questions import Reading
from mbench.data.columns import LABEL_COLUMNS, present
from mbench.data.text_column import CODE
from mbench.data.user_data import names
from mbench.data.user_data.column import Column
from mbench.data.user_data.columns import Columns, as_option

MAX_CLASSES_UNASKED = 20
MANY_COLUMNS = 12
MAX_RATIO = 5  # between the spreads of columns that are alike
MAX_STRAYS = 3  # beside a family of names; with more, the names are just various
MAX_SINGLY = 4  # of a kind that is offered column by column


def candidates(columns: Columns) -> list[Column]:
    """The unused columns of numbers that are not plainly part of the design."""
    options = columns.options
    asked = [*(options.group or "").split(","), options.time or "", *(options.offsets or ())]
    spoken_for = present(columns.table, asked)
    numeric = [c for c in columns.unused if c.name not in spoken_for and _may_be_measured(c)]
    if len(numeric) <= MANY_COLUMNS:
        numeric = [c for c in numeric if not columns.describes_subjects(c)] or numeric
    if any(column.is_clock for column in columns.unused):  # a table of events
        numeric = [column for column in numeric if column.key != "duration"] or numeric
    return [c for c in numeric if c.has_fractions or c.measure or not c.is_even] or numeric


def find_label(columns: Columns) -> str | None:
    """The column of classes, in a table that has nothing else to predict."""
    options = columns.options
    if options.label:
        return columns.named([options.label])[0]
    if options.targets or options.value or options.layout:
        return None
    named = present([column.name for column in columns.unused], LABEL_COLUMNS)
    if any(column.name not in named for column in candidates(columns)):
        return None
    found = [columns[name] for name in named] or [
        column
        for column in columns.unused
        if not (column.is_numeric or column.is_constant or names.DESIGN.fullmatch(column.key))
    ]
    return found[0].name if len(found) == 1 and _may_be_classes(found[0]) else None


def find_responses(columns: Columns, option: str = "targets") -> list[str]:
    """The columns to predict. `option` is the one that would name them."""
    numbers = candidates(columns)
    people = subject_columns(numbers) if option == "targets" else []
    kinds = kinds_of([column for column in numbers if column not in people])
    answers = _answers_in_words(columns, numbers)
    if len(kinds) == 1 and not people and (len(kinds[0]) == 1 or option == "targets"):
        (kind,) = kinds
        if not answers or len(kind) > 1 or _rank(kind) == 0:
            return [column.name for column in kind]

    def predicting(kind: Sequence[Column]) -> Reading:
        own = [column.name for column in kind]
        return Reading(f"predict {listing(own, 3)}", {option: as_option(columns.table, own)})

    unlikely = 2.5 if kinds and _rank(kinds[0]) <= 1 else 3
    likely = [kind for kind in kinds if _rank(kind) < unlikely] or ([] if people else kinds)
    if option != "targets":
        likely = [[column] for kind in likely for column in kind]
    readings = [predicting(kind) for kind in likely if _rank(kind) == 0]
    readings += [Reading(f"predict the classes in {c.name}", {"label": c.name}) for c in answers]
    readings += [predicting(kind) for kind in likely if _rank(kind) > 0]
    if option == "targets" and (crowd := people or largest_scale(numbers)):
        own = [column.name for column in crowd]
        layout = {"layout": "subject-columns"}
        layout |= {} if people else {"targets": as_option(columns.table, own)}
        as_subjects = Reading(f"take each of {listing(own, 3)} as one subject's ratings", layout)
        is_crowd = len(crowd) > MAX_SINGLY and not crowd[0].has_fractions
        first = 0 if people or is_crowd else len(readings)
        readings[first:first] = [as_subjects, predicting(crowd)]
    if not readings:  # numbers that look like a count or a clock, but are all there is
        numbers = [c for c in columns.unused if _may_be_a_response(c)]
        readings = [predicting([column]) for column in numbers]
    if not readings:
        raise MbenchError(
            f"{columns.origin} has no column of numbers that vary, to predict. Not used: "
            f"{listing((column.name for column in columns.unused), 12) or 'none'}. Name the "
            "targets with --option targets=A,B, or a column of classes with label=COLUMN."
        )
    doubts = {column.name: "numbers: a response?" for column in numbers}
    doubts |= {column.name: "classes: a response?" for column in answers}
    cause = f"it is not plain what to predict. It could be {listing(doubts, 6)}."
    raise columns.ask(cause, list({r.purpose: r for r in readings}.values()), doubts)


def subject_columns(numbers: Sequence[Column]) -> list[Column]:
    """Those named as people are, such as s01 and rater_2, if most are."""
    people = [column for column in numbers if names.ONE_SUBJECT.fullmatch(column.key)]
    return people if len(people) >= max(2, len(numbers) / 3) else []


def kinds_of(numbers: Collection[Column]) -> list[list[Column]]:
    """The columns by kind of measurement, the likeliest response first."""
    by_measure: dict[tuple[frozenset[str], bool], list[Column]] = {}
    for column in numbers:
        by_measure.setdefault((column.measure, column.has_fractions), []).append(column)
    kinds = []
    for (_, has_fractions), own in by_measure.items():
        alike = _alike(own) if has_fractions else []
        kinds += [alike] if alike else []
        if len(alike) < len(own):
            kinds += [[column] for column in own if column not in alike][:MAX_SINGLY]
            kinds += [own] if has_fractions and len(own) > 1 else []
    return sorted(kinds, key=lambda kind: (_rank(kind), not kind[0].has_fractions))


def _may_be_a_response(column: Column) -> bool:
    if names.UNNAMED.fullmatch(column.key) or not column.is_numeric or column.is_constant:
        return False
    if not names.DESIGN.fullmatch(column.key):
        return True
    is_item = names.ITEM.fullmatch(column.key) or column.key.endswith("id")  # as 12.1 may be
    return column.has_fractions and not (is_item or column.rises)


def _may_be_measured(column: Column) -> bool:
    if not _may_be_a_response(column) or column.is_clock:
        return False
    is_named_so = column.measure - names.COVARIATES or names.is_brain_place(column.name)
    return bool(is_named_so) or not (column.counts or (column.may_be_clock and column.step))


def _may_be_classes(column: Column) -> bool:
    n_classes = column.labels.str.casefold().nunique()
    few = 2 <= n_classes <= min(MAX_CLASSES_UNASKED, len(column.cells) / 2)
    return few and not column.has_fractions


def _rank(kind: Sequence[Column]) -> float:
    """How unlikely a response it is: 0 if named as a judgement, and 3 if as a mere description."""
    column = kind[0]
    if column.measure:
        return 3 if column.measure & names.COVARIATES else 2 * bool(column.measure & names.TIMES)
    is_label = not column.has_fractions and (column.is_in_blocks or column.is_about_even)
    return 2.5 if is_label else 2 if column.may_be_clock else 1


def _alike(own: list[Column]) -> list[Column]:
    """The most columns of fractions that are alike by their names, or else by their values."""
    if len(own) == 1 or all(names.is_brain_place(column.name) for column in own):
        return own
    family = set(names.largest_family([column.name for column in own]))
    if len(own) - len(family) <= min(MAX_STRAYS, len(family) / 3):
        return [column for column in own if column.name in family]
    alike = [column for column in own if column.is_around_zero]
    spreads = [column.spread for column in alike]
    if len(alike) > MANY_COLUMNS or (len(alike) > 1 and max(spreads) <= MAX_RATIO * min(spreads)):
        return alike
    return []


def largest_scale(numbers: Collection[Column]) -> list[Column]:
    """The most columns that could be ratings of one measure, if there are several."""
    by_measure: dict[frozenset[str], list[Column]] = {}
    for column in numbers:
        if not names.is_brain_place(column.name):
            by_measure.setdefault(column.measure, []).append(column)
    return max((own for own in by_measure.values() if len(own) > 1), key=len, default=[])


def _answers_in_words(columns: Columns, numbers: Sequence[Column]) -> list[Column]:
    """Classes that may be what people answered, rather than a condition."""

    def is_answer(column: Column) -> bool:
        if column.key in LABEL_COLUMNS:
            return True
        if column.is_numeric or names.DESIGN.fullmatch(column.key):
            return False
        if not numbers or column.measure & names.JUDGEMENTS:
            return True
        if column.labels.str.contains("agree", case=False).any():
            return True
        roles = [
            columns[columns.roles[r]].labels for r in ("text", "subject") if r in columns.roles
        ]
        if len(roles) == 1 and all(number.measure - names.JUDGEMENTS for number in numbers):
            # A condition is balanced, and a code is no answer.
            return not column.is_about_even and not any(
                map(CODE.fullmatch, column.labels.dropna().unique())
            )
        varies = [(column.labels.groupby(own).nunique() > 1).mean() > 0.5 for own in roles]
        once_each = len(roles) == 2 and column.labels.groupby(roles).size().median() == 1
        return once_each and all(varies)

    maybe = (column for column in columns.unused if not column.has_fractions)
    return [column for column in maybe if is_answer(column) and _may_be_classes(column)]
