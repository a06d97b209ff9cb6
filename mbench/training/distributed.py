"""The processes that share a run, as `accelerate launch` or `torchrun` starts them."""

import os
from collections.abc import Iterable, Sequence

import torch


class Processes:
    """Every process holds the whole model and takes its share of each step's texts."""

    def __init__(self, device: str) -> None:
        self.rank, self.size, self.device = 0, 1, device
        # accelerate's state lasts as long as the process, so a lone process leaves it untouched.
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ:
            from accelerate import PartialState

            self._state = PartialState(cpu=device == "cpu" or not torch.cuda.is_available())
            self.rank, self.size = self._state.process_index, self._state.num_processes
            self.device = str(self._state.device).replace("cpu:0", "cpu")

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share[T](self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.size == 1:
            return tensor
        from accelerate.utils import reduce

        return reduce(tensor, "sum")

    def sum_gradients(self, parameters: Iterable[torch.nn.Parameter]) -> None:
        for parameter in parameters if self.size > 1 else ():
            assert parameter.grad is not None
            parameter.grad.copy_(self.sum(parameter.grad))

    def wait(self) -> None:
        if self.size > 1:
            self._state.wait_for_everyone()
