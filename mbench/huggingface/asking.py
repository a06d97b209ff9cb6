"""From contexts and continuations to tokens: chat templates, start tokens, masks and cutting."""

import sys
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from jinja2 import TemplateError

from mbench.core.errors import MbenchError, listing, one_line
from mbench.core.prompts import TEXT, Prompt, Question
from mbench.huggingface.batching import special_tokens, start_token
from mbench.huggingface.language import Kind
from mbench.huggingface.prefixes import Tokens, n_shared

SENTINEL = "ANSWER-GOES-HERE"
PLAIN = Prompt(template="{text}", choices={"no": 0, "yes": 1}, chat=False)
# Some chat templates would write today's date, or let the model think before it answers.
CHAT_SETTINGS = {"strftime_now": date(2025, 1, 1).strftime, "enable_thinking": False}


class Request(NamedTuple):
    """The logits at `start` and after it give the probabilities of `targets`."""

    tokens: Tokens  # what the network reads; for an encoder-decoder, its encoder
    start: int
    targets: Tokens


class Asker:
    def __init__(self, tokenizer: Any, kind: Kind, limit: int | None) -> None:
        self._tokenizer, self._kind, self._limit = tokenizer, kind, limit or sys.maxsize
        self._ids: dict[str, Tokens] = {}
        self._chats: dict[str, str] = {}
        self._gap: str | None = None
        self._cut: set[str] = set()
        self._opening, self._closing = special_tokens(tokenizer)
        self._start = start_token(tokenizer)

    def requests(self, contexts: Sequence[str], continuations: Sequence[str]) -> list[Request]:
        spelled = list(map(self._spelled, contexts, continuations, strict=True))
        self._encode([text for before, choice in spelled for text in (before, before + choice)])
        return [
            self._answer(context, *pair) if context else self._whole_text(pair[1])
            for context, pair in zip(contexts, spelled, strict=True)
        ]

    def notes(self) -> list[str]:
        notes = ["Asked through the model's chat template."] if self._chats else []
        if self._cut:
            notes.append(f"{len(self._cut):,} texts were cut to the model's {self._limit} tokens.")
        return notes

    def _answer(self, context: str, before: str, choice: str) -> Request:
        own, whole = self._tokens(before), self._tokens(before + choice)
        is_apart = self._kind == "encoder-decoder" or whole[: len(own)] != own
        targets = self._tokens(choice) if is_apart else whole[len(own) :]
        unknown = {self._tokenizer.unk_token_id} - {self._tokenizer.eos_token_id}
        if not targets or unknown & set(targets):
            raise MbenchError(f"The model's tokenizer cannot spell the choice {choice!r}.")
        if self._kind == "causal":
            after = targets[:-1]
        elif self._kind == "masked":
            after = self._from_mask_on(_question(context), choice, targets)
        else:
            after = self._closing
        tokens = self._fitted(context, self._opened(own), self._limit - len(after))
        start = {"causal": len(tokens) - 1, "masked": len(tokens), "encoder-decoder": 0}
        return Request(tokens + after, start[self._kind], targets)

    def _whole_text(self, text: str) -> Request:
        """After the start token. Where there is none, the first token is only read."""
        if self._kind != "causal":
            raise MbenchError(
                f"Surprisal needs a causal model, such as gpt2, and this one is {self._kind}."
            )
        tokens, first = self._start + self._tokens(text), max(len(self._start), 1)
        if len(tokens) - 1 > self._limit:
            self._cut.add(text)
            tokens = tokens[: self._limit + 1]
        if len(tokens) <= first:
            raise MbenchError(f"The text {text!r} has no token that this model could predict.")
        return Request(tokens[:-1], first - 1, tokens[first:])

    def _from_mask_on(self, question: Question, choice: str, targets: Tokens) -> Tokens:
        if len(targets) > 1:
            pieces = listing(self._tokenizer.convert_ids_to_tokens(list(targets)))
            raise MbenchError(
                f"A masked model fills one token, but the choice {choice!r} is {len(targets)}: "
                f"{pieces}. Give a prompt file whose choices are single tokens."
            )
        if self._tokenizer.mask_token_id is None:
            raise MbenchError("The model's tokenizer has no mask token. Save it with the model.")
        if (mask := self._tokenizer.mask_token) in question.prompt.template:
            raise MbenchError(f"In a template, write {{answer}} where the mask goes, not {mask}.")
        return self._tokenizer.mask_token_id, *self._tokens(question.ending), *self._closing

    def _fitted(self, context: str, tokens: Tokens, room: int) -> Tokens:
        """A text that is too long loses its start. The question and any examples stay whole."""
        if (excess := len(tokens) - room) <= 0:
            return tokens
        question = _question(context)
        field = question.longest_field
        if question.prompt.template.count(f"{{{field}}}") > 1:
            raise MbenchError(
                f"A question is longer than the model's {self._limit} tokens, and can be cut only "
                f"if its template has {{{field}}} just once."
            )
        frame = self._opened(self._tokens(self._spelled(question.without(field), "")[0]))
        if len(frame) >= room:
            raise MbenchError(
                f"The prompt leaves no room for the text within the model's {self._limit} tokens. "
                "Shorten it, or use fewer shots."
            )
        self._cut.add(question.fields[field])
        start = n_shared(tokens, frame)
        return tokens[:start] + tokens[start + excess :]

    def _opened(self, tokens: Tokens) -> Tokens:
        """With the start token once: a chat template may have written it."""
        return tokens if tokens[: len(self._opening)] == self._opening else self._opening + tokens

    def _spelled(self, context: str, choice: str) -> tuple[str, str]:
        """What precedes the answer, and the answer. A space between them belongs to the answer."""
        if isinstance(context, Question) and context.prompt.chat and self._tokenizer.chat_template:
            context, choice = self._as_chat(context), choice.lstrip()
        before = context.rstrip(" ")
        return before, (" " + choice.lstrip(" ") if before != context else choice)

    def _as_chat(self, question: Question) -> str:
        """Up to where the template would write an answer, with any space that it puts before."""
        if question not in self._chats:
            asked = self._rendered(question.messages(), add_generation_prompt=True)
            if self._gap is None:
                answered = [*question.messages(), {"role": "assistant", "content": SENTINEL}]
                gap = self._rendered(answered).removeprefix(asked).partition(SENTINEL)[0]
                self._gap = gap if gap.isspace() else ""
            self._chats[question] = asked + self._gap
        return self._chats[question]

    def _rendered(self, messages: list[dict[str, str]], **how: bool) -> str:
        try:
            return self._tokenizer.apply_chat_template(
                messages, tokenize=False, **how, **CHAT_SETTINGS
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise MbenchError(
                f"The model's chat template failed ({one_line(error)}). Give a prompt file with "
                "chat = false."
            ) from error

    def _tokens(self, text: str) -> Tokens:
        self._encode([text])
        return self._ids[text]

    def _encode(self, texts: Sequence[str]) -> None:
        if new := list({text for text in texts if text not in self._ids}):
            plain = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
            ids = self._tokenizer(new, **plain)["input_ids"]
            self._ids.update(zip(new, map(tuple, ids), strict=True))


def repeated_choices(
    contexts: Sequence[str], continuations: Sequence[str], requests: Sequence[Request]
) -> list[int]:
    """The pairs whose choice has the tokens of an earlier one, as Yes may have those of yes."""
    first: dict[tuple[int, Tokens], str] = {}
    repeated = []
    for n, (context, choice) in enumerate(zip(contexts, continuations, strict=True)):
        earlier = first.setdefault((id(context), requests[n].targets), choice)
        if earlier != choice and isinstance(context, Question):
            if context.prompt.choices.get(earlier) != context.prompt.choices.get(choice):
                raise MbenchError(
                    f"The choices {earlier!r} and {choice!r} are the same tokens to this model, "
                    "but have different values. Use other words."
                )
            repeated.append(n)
    return repeated


def _question(context: str) -> Question:
    return context if isinstance(context, Question) else Question.of(PLAIN, {TEXT: context})
