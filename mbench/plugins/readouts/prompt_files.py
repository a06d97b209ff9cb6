"""A user's wordings, from a TOML file."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from mbench.core.errors import MbenchError
from mbench.core.prompts import TEXT, Prompt
from mbench.data.formats import read_toml

MAX_PROMPTS, MAX_CHOICES = 100, 101
EXAMPLE = """  [[prompts]]
  template = "{text}\\nQuestion: Is this wrong?\\nAnswer:"
  choices = { " no" = 0, " yes" = 1 }"""


class PromptFile(BaseModel, extra="forbid"):
    prompts: list[Prompt] = Field(min_length=1, max_length=MAX_PROMPTS)


def read_prompts(path: Path) -> list[Prompt]:
    try:
        prompts = PromptFile.model_validate(read_toml(path)).prompts
    except ValidationError as error:
        problem = error.errors()[0]
        place = [f"number {p + 1}" if isinstance(p, int) else p for p in problem["loc"][:4]]
        cause = problem["msg"].removeprefix("Value error, ")
        raise MbenchError(
            f"{path}, {' '.join(place)}: {cause}. A prompt file looks like this:\n{EXAMPLE}"
        ) from error
    for number, prompt in enumerate(prompts, 1):
        where = f"{path}, prompts number {number}"
        if TEXT not in prompt.fields:
            raise MbenchError(f"{where}: it has no {{text}}, which stands for the stimulus.")
        if len(prompt.choices) > MAX_CHOICES:
            raise MbenchError(f"{where}: the limit is {MAX_CHOICES} choices.")
        if "\\n" in prompt.template:
            raise MbenchError(
                f"{where}: \\n between single quotes is no line break in TOML. Use double quotes."
            )
    return prompts
