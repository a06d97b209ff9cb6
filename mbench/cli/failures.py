"""Commands that end any failure with a short message, unless --debug is given."""

import io
import logging
import shlex
import sys
import traceback
from functools import partial
from itertools import chain
from typing import Any

import click

from mbench.core.errors import MEMORY_ADVICE, MbenchError, is_out_of_memory, one_line, printable
from mbench.core.options import option_flags
from mbench.core.questions import QuestionError, Settings, TrainingQuestionError

INTERRUPTED = 130


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + printable(record.getMessage()), file=sys.stderr)


def _remember_debug(context: click.Context, _: click.Parameter, debug: bool) -> None:
    context.meta["debug"] = debug or context.meta.get("debug", False)


class _WithDebug(click.Command):
    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params.append(
            click.Option(
                ["--debug"],
                is_flag=True,
                expose_value=False,
                callback=_remember_debug,
                help="Show the traceback of a failure.",
            )
        )


class Command(_WithDebug):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        return super().parse_args(ctx, args)

    def _can_answer(self, question: QuestionError) -> bool:
        flags = {parameter.name for parameter in self.params}
        return "options" in flags or all(flags >= set(r.options) for r in question.readings)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):  # a redirected one may lack some characters
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        log, handler = logging.getLogger("mbench"), _Stderr()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError:
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted. Nothing that was stored is harmed.", err=True)
            raise click.exceptions.Exit(INTERRUPTED) from None
        except Exception as error:
            if isinstance(error, QuestionError) and self._can_answer(error):
                agrees = (
                    isinstance(error, TrainingQuestionError) and ctx.params.get("train") is False
                )
                error.command = partial(_command, ctx, ["--train"] if agrees else [])
            if ctx.meta["debug"]:
                raise
            raise click.ClickException(printable(_message(error))) from error
        finally:
            log.removeHandler(handler)


class Group(_WithDebug, click.Group):
    command_class = Command


def _command(context: click.Context, more: list[str], answers: Settings) -> str:
    """The user's command, with the answers in place of any that it gave."""
    if "options" not in context.params:  # its options are flags, of which the last counts
        flags = {f"--{key.replace('_', '-')}": value for key, value in answers.items()}
        words = [*context.meta["arguments"], *chain.from_iterable(flags.items())]
    else:
        given, words = context.params["options"], []
        outdated = {f"{key}={given[key]}" for key in answers if key in given}
        for word in context.meta["arguments"]:
            if word in outdated:
                words.pop()
            elif word.removeprefix("--option=").removeprefix("-o") not in outdated:
                words.append(word)
        words += option_flags(answers)
    path = context.command_path.removeprefix(context.find_root().command_path)
    return f"mbench{path} {shlex.join([*words, *more])}"


def _message(error: Exception) -> str:
    if isinstance(error, MbenchError):
        return str(error)
    if is_out_of_memory(error):
        return MEMORY_ADVICE
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{one_line(error)} ({place.filename}, line {place.lineno}). --debug shows more."
