"""Simulated models that can only be asked, and things to ask them."""

import numpy as np

import mbench
from tests.support.plugins import features_of

WRONG = {"template": "{text} Wrong?", "choices": {" no": 0, " yes": 1}}
FINE = {"template": "{text} Fine?", "choices": {" no": 1, " yes": 0}}


class Speaker(mbench.Model):
    """`says_yes` gives the probability of yes for a question. Half of all falls on the choices."""

    def __init__(self, says_yes):
        self.says_yes, self.asked = says_yes, []

    def log_probabilities(self, contexts, continuations, extraction):
        self.asked += contexts
        yes = np.array([self.says_yes(context) for context in contexts])
        is_yes = np.char.lower(continuations) == " yes"
        return np.log(np.where(is_yes, yes, 1 - yes) / 2)


def whim(text, salt=0):
    """A probability that depends on the text alone."""
    return float(1 / (1 + np.exp(-features_of([text], 1, salt)[0, 0])))


def believer(wrongness):
    """Answers the two prompts above by its own view of each text."""

    def says_yes(question):
        view = wrongness(question.fields["text"])
        return view if question.endswith("Wrong?") else 1 - view

    return Speaker(says_yes)


def prompt_file(folder, *prompts):
    def entry(prompt):
        choices = ", ".join(f'"{k}" = {v!r}' for k, v in prompt["choices"].items())
        return f'[[prompts]]\ntemplate = "{prompt["template"]}"\nchoices = {{ {choices} }}\n'

    (path := folder / "prompt.toml").write_text("".join(map(entry, prompts or (WRONG, FINE))))
    return path
