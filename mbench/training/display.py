"""A live progress bar for training, and a line for each epoch."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from mbench.core.training import End, EpochEnd, Event, Listener, Start, Step
from mbench.runtime.progress import progress

log = logging.getLogger(__name__)


@contextmanager
def display() -> Iterator[Listener]:
    update: Callable[..., None]

    def show(event: Event) -> None:
        nonlocal update
        match event:
            case Start(name, total, done):
                log.info(
                    "Training %s: %s",
                    name,
                    f"resuming after step {done} of {total}" if done else f"{total} steps",
                )
                update = bars.enter_context(progress("Training", total))
            case Step(step, stage, epoch, _, losses):
                text = f"Stage {stage}, epoch {epoch}, loss {sum(losses.values()):.3f}"
                update(completed=step, description=text)
            case EpochEnd(_, stage, epoch, validation):
                figures = "; ".join(f"{head} {found}" for head, found in validation.items())
                log.info("Stage %s, epoch %s: %s", stage, epoch, figures)
            case End(name, validation):
                bars.close()
                for head in (head for head, found in validation.items() if not found.above_chance):
                    log.warning(
                        "%s ended at chance (within two standard errors) on %s: %s.",
                        name,
                        head,
                        validation[head],
                    )

    with ExitStack() as bars:
        yield show
