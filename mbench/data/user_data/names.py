"""What a column's name says about it. The patterns are for names as `column_key` gives them."""

import re
from collections import Counter

_FILLER = r"(in|of|within|this|no|nr|n|num|number|code|id|idx|index|name|label|stem|filled|[_.#])"
_SUBJECT = r"(subject|subj|sub|participant|ppt|pid|worker|rater|annotator|respondent|prolific)"
_RUN = r"(run|session|ses|scan|story|batch|block)"
_ITEM = r"(item|pair|passage|scenario|stimulus|stim|sentence|group|list)"
_ORDER = r"(trial|order|position|pos|serial|sample|frame)"
_CONDITION = r"(cond|condition|type|version|category)"


def _made_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"{_FILLER}*({words}s?{_FILLER}*)+")


SUBJECT = re.compile(rf"{_SUBJECT}({_FILLER}|{_SUBJECT})*")
RUN = _made_of(_RUN)
LIST = _made_of("list")
ITEM = _made_of(f"({_ITEM}|{_RUN})")
CONDITION = re.compile(rf"(.*[_.])?{_CONDITION}{_FILLER}*")
ORDER = re.compile(rf".*({_ORDER}|index)s?{_FILLER}*|.*this{_FILLER}*")
DESIGN = re.compile(
    _made_of(rf"({_SUBJECT}|{_RUN}|{_ITEM}|{_ORDER}|{_CONDITION}|row|fold|repetition|rep)").pattern
    + r"|.*_(id|idx)|#|(no|nr)\.?|id|idx|index"
)
UNNAMED = re.compile(r"\(column_\d+\)|unnamed.*|level_\d+")
ONE_SUBJECT = re.compile(
    rf"(.*[_.])?({_SUBJECT}|s|p|pp|r|vp|id|judge|coder|person|user)[_.]?\d+([_.].*)?"
)
ONSET = re.compile(r"(.*[_.])?onsets?([_.].*)?")
TIME = re.compile(r"(.*[_.])?(time|times|timestamp|t|tr|volume|vol|seconds?|start(ed)?)([_.].*)?")
TEXT_PART = re.compile(
    r"(context|continuation|ending|premise|hypothesis|question|sentence|text)_?\d?"
)
TARGET_NAMING = re.compile(
    r"(brain_)?(f?roi|region|parcel|voxel|vertex|electrode|channel|sensor|area|network|neuroid"
    r"|variable|target|measure|hemi|hemisphere)s?(_?(name|label|id|idx|index|no|num|number))?"
)
BRAIN_PLACE = re.compile(
    r"left|right|[lr]h|(v|roi|voxel|vertex|parcel)\d*|[a-z]{0,3}(tpj|pfc|ofc|[ims][ft]g|sts|atl|[ap]cc|ffa|ppa|ipl|ips)"
    r"|amygdala|insula|precuneus|hippocampus|gyrus|cortex"
)

JUDGEMENTS = frozenset([
    "rating", "ratings", "response", "responses", "resp", "answer", "score", "judgment",
    "judgement", "verdict", "choice", "label", "wrongness", "acceptability", "keys", "slider",
    "value", "mean", "avg", "average", "median",
])  # fmt: skip
TIMES = frozenset(["rt", "rts", "time", "latency", "duration", "ms"])
# These describe a text, a subject or a response, and are seldom the response itself.
COVARIATES = frozenset([
    "n", "count", "votes", "raters", "subjects", "participants", "age",
    "sd", "se", "sem", "std", "stdev", "var", "variance", "ci", "t", "p", "z", "pval",
    "confidence", "correct", "accuracy", "started", "stopped", "elapsed", "onset", "offset", "rate",
    "length", "len", "words", "chars", "nwords", "nchar", "freq", "frequency", "zipf", "logfreq",
    "surprisal", "logprob", "perplexity",
    "fd", "framewise", "dvars", "trans", "rot", "motion", "csf",
])  # fmt: skip


def name_words(name: str) -> list[str]:
    """`meanRT`, `mean.rt` and `Mean RT` all have the words mean and rt."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def measure_of(name: str) -> frozenset[str]:
    """The words in a name that say what is measured. `rating_sd` is a deviation, not a rating."""
    words = set(name_words(name))
    return COVARIATES & words or TIMES & words or JUDGEMENTS & words


def largest_family(names: list[str]) -> list[str]:
    """The most names that start or end with one word, numbers aside. Letters count as numbers."""
    words = [["0"] if len(name) == 1 else name_words(shape_of(name)) or [""] for name in names]
    ends = Counter(key for own in words for key in ((0, own[0]), (-1, own[-1])))
    (end, word), _ = ends.most_common(1)[0]
    return [name for name, own in zip(names, words, strict=True) if own[end] == word]


def is_brain_place(name: str) -> bool:
    return any(map(BRAIN_PLACE.fullmatch, name_words(name)))


def shape_of(name: str) -> str:
    return re.sub(r"\d+", "0", name)
