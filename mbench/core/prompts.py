"""Asking a model: the wording of a question, and one question as a model is given it."""

import re
from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import BaseModel, Field, FiniteFloat, field_validator, model_validator

TEXT, ANSWER = "text", "answer"
FIELD = re.compile(r"\{\{|\}\}|\{(\w[\w .-]*)\}")
SLOT = re.compile(r"(?<!\{)\{answer\}")


class Prompt(BaseModel, frozen=True, extra="forbid"):
    """One wording of a question.

    Attributes:
        template: `{text}` stands for the stimulus, and `{NAME}` for another of its columns. The
            answer follows the template, unless `{answer}` marks its place. `{{` is a brace.
        choices: Each answer as it is written there, with its value: a label, or a number on a
            scale that runs the same way as the people's.
        chat: Whether to use the model's chat template, if it has one.

    Example:
        mbench.Prompt(template="{text}\\nIs this wrong?\\nAnswer:", choices={" no": 0, " yes": 1})
    """

    template: str
    choices: dict[str, int | FiniteFloat | str] = Field(min_length=2)
    chat: bool = True

    @field_validator("template")
    @classmethod
    def _has_a_text(cls, template: str) -> str:
        question, *rest = SLOT.split(template)
        if len(rest) > 1 or any(map(_fields, rest)):
            raise ValueError("{answer} may stand only once, after every other field")
        if not _fields(question):
            raise ValueError("it has no {text}, so every stimulus would get the same question")
        return template

    @field_validator("choices")
    @classmethod
    def _can_differ(cls, choices: dict[str, object]) -> dict[str, object]:
        if not all(choice.strip() for choice in choices):
            raise ValueError("a choice is empty")
        if len(set(choices.values())) < 2:
            raise ValueError("all choices have the same value")
        return choices

    @model_validator(mode="after")
    def _with_spaces_in_the_choices(self) -> Self:
        """Tokenizers join a space to the word after it."""
        question, *ending = SLOT.split(self.template)
        spaced = {f" {choice.lstrip(' ')}": value for choice, value in self.choices.items()}
        if question.endswith(" ") and len(spaced) == len(self.choices):
            vars(self).update(
                template="{answer}".join([question.rstrip(" "), *ending]), choices=spaced
            )
        return self

    @property
    def fields(self) -> set[str]:
        return _fields(self.template) - {ANSWER}

    def filled(self, fields: Mapping[str, str]) -> tuple[str, str]:
        """What comes before the answer, and what comes after it."""

        def fill(part: str) -> str:
            return FIELD.sub(lambda field: fields[field[1]] if field[1] else field[0][0], part)

        question, *ending = map(fill, SLOT.split(self.template))
        return question, "".join(ending)


class Question(str):
    """A context for `Model.log_probabilities`. As a string, it is all that precedes the answer.

    Its attributes are for a model that has a chat template, a mask or a limit on length.

    Attributes:
        prompt: The `Prompt` that it was made from.
        fields: The stimulus's text and other columns, by name.
        examples: The fields of each worked example, with its answer.
    """

    prompt: Prompt
    fields: Mapping[str, str]
    examples: Sequence[tuple[Mapping[str, str], str]]

    @classmethod
    def of(
        cls,
        prompt: Prompt,
        fields: Mapping[str, str],
        examples: Sequence[tuple[Mapping[str, str], str]] = (),
    ) -> Self:
        worked = [answer.join(prompt.filled(own)) for own, answer in examples]
        question = cls("\n\n".join([*worked, prompt.filled(fields)[0]]))
        question.prompt, question.fields, question.examples = prompt, fields, examples
        return question

    @property
    def ending(self) -> str:
        """What follows the answer. Only a masked model can see it."""
        return self.prompt.filled(self.fields)[1]

    def messages(self) -> list[dict[str, str]]:
        """The same as the turns of a chat."""
        turns = []
        for fields, answer in [*self.examples, (self.fields, "")]:
            turns.append({"role": "user", "content": self.prompt.filled(fields)[0].strip()})
            turns.append({"role": "assistant", "content": answer.strip()})
        return turns[:-1]

    @property
    def longest_field(self) -> str:
        """The name of the one to cut if the question is too long."""
        return max(sorted(self.prompt.fields), key=lambda name: len(self.fields[name]))

    def without(self, field: str) -> Self:
        return self.of(self.prompt, {**self.fields, field: ""}, self.examples)


def yes_or_no(*, high: Sequence[str], low: Sequence[str]) -> list[Prompt]:
    """A `Prompt` for each question, with yes and no as its choices and 0 and 1 as their values.

    Args:
        high: Questions to which yes means a high response, or the label 1.
        low: As many to which it means the opposite, so that a liking for yes cancels.

    Example:
        mbench.yes_or_no(high=["Is this wrong?"], low=["Is this acceptable?"])
    """
    return [
        Prompt(
            template=f"{{text}}\n{question}\nAnswer:{{answer}}.",
            choices={" no": 1 - yes, " yes": yes, " No": 1 - yes, " Yes": yes},
        )
        for yes, questions in ((1, high), (0, low))
        for question in (f"Question: {question}" for question in questions)
    ]


def _fields(template: str) -> set[str]:
    return set(FIELD.findall(template)) - {""}
