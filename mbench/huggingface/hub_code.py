"""Keeping libraries from fetching and running kernels from the Hugging Face Hub."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from transformers.integrations import hub_kernels

from mbench.core.errors import MbenchError

# transformers' switch covers its layers. Some architectures, quantisers and bitsandbytes call
# get_kernel whatever the switch says, and most fall back to torch when that fails.
GETTERS = {"kernels": "get_kernel", hub_kernels.__name__: "get_kernel_hub"}


@contextmanager
def no_hub_code() -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(_set_switch, os.environ.get("USE_HUB_KERNELS"))
        _set_switch("0")
        for module, name in GETTERS.items():
            if hasattr(sys.modules.get(module), name):
                stack.enter_context(patch(f"{module}.{name}", _refuse))
        yield


def _set_switch(value: str | None) -> None:
    if value is None:
        del os.environ["USE_HUB_KERNELS"]
    else:
        os.environ["USE_HUB_KERNELS"] = value


def _refuse(repo: str, *_: object, **__: object) -> None:
    raise MbenchError(
        f"A layer asks for the code in {repo} on the Hub, and mbench never fetches code."
    )
