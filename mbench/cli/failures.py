"""Commands that end any failure with a short message, unless --debug is given."""

import logging
import sys
import traceback
from typing import Any

import click

from mbench.core.errors import MbenchError, one_line

INTERRUPTED = 130


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " * (record.levelno >= logging.WARNING)
        click.echo(prefix + record.getMessage(), file=sys.stderr)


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
    def invoke(self, ctx: click.Context) -> Any:
        log, handler = logging.getLogger("mbench"), _Stderr()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted. Nothing that was stored is harmed.", err=True)
            raise click.exceptions.Exit(INTERRUPTED) from None
        except Exception as error:
            if ctx.meta["debug"]:
                raise
            raise click.ClickException(_message(error)) from error
        finally:
            log.removeHandler(handler)


class Group(_WithDebug, click.Group):
    command_class = Command


def _message(error: Exception) -> str:
    if isinstance(error, MbenchError):
        return str(error)
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return (
            "Out of memory. Score fewer --layers. In training, lower the option token_budget, "
            "then try gradient_checkpointing=true, then lora=16."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{one_line(error)} ({place.filename}, line {place.lineno}). --debug shows more."
