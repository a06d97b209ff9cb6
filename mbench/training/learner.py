"""A network with its heads: losses and gradients for a step, computed in micro-batches."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from mbench.core.training import Trainable, Validation
from mbench.training.distributed import Processes
from mbench.training.objectives import Objective
from mbench.training.schedule import Portion

Weights = dict[str, torch.Tensor]


class Learner:
    def __init__(
        self,
        network: Trainable,
        objectives: Sequence[Objective],
        processes: Processes,
        token_budget: int | None = None,
    ) -> None:
        self.network, self.processes, self._budget = network, processes, token_budget
        self.device = next(network.module.parameters()).device
        self.heads = {
            objective.head: torch.nn.Linear(
                network.width, objective.values.shape[1], device=self.device
            )
            for objective in objectives
        }
        for head in self.heads.values():  # every answer starts at chance
            torch.nn.init.zeros_(head.weight)
            torch.nn.init.zeros_(head.bias)
        texts = sorted({text for objective in objectives for text in objective.texts})
        ids, self.notes = network.tokenise(texts)
        self._ids = dict(zip(texts, ids, strict=True))

    def network_parameters(self) -> dict[str, torch.nn.Parameter]:
        return {name: p for name, p in self.network.module.named_parameters() if p.requires_grad}

    def weights(self) -> Weights:
        """All that training changes. These share memory with the model."""
        heads = {
            f"head:{name}:{part}": parameter
            for name, head in self.heads.items()
            for part, parameter in head.named_parameters()
        }
        return {name: p.detach() for name, p in (self.network_parameters() | heads).items()}

    def restore(self, weights: Mapping[str, torch.Tensor]) -> None:
        for name, tensor in self.weights().items():
            tensor.copy_(weights[name])

    def backward(self, portions: Sequence[Portion]) -> dict[str, float]:
        """Add this process's share of the step's gradient; return each head's mean loss."""
        self.network.module.train()
        figures = self._run(portions)
        return {
            p.objective.head: float(f[0].mean()) for p, f in zip(portions, figures, strict=True)
        }

    @torch.no_grad()
    def validate(self, objectives: Sequence[Objective]) -> dict[str, Validation]:
        self.network.module.eval()
        figures = self._run([Portion(objective, objective.split.test) for objective in objectives])
        return {
            objective.head: objective.validation(*f)
            for objective, f in zip(objectives, figures, strict=True)
        }

    def _run(self, portions: Sequence[Portion]) -> list[np.ndarray]:
        """For each portion, (2, rows): the losses and the errors. Each text runs once."""
        texts = [[portion.objective.texts[row] for row in portion.rows] for portion in portions]
        distinct = sorted(
            {text for own in texts for text in own}, key=lambda t: (len(self._ids[t]), t)
        )
        mine = self.processes.share(distinct)
        figures = [torch.zeros(2, len(own), device=self.device) for own in texts]
        for batch in self.network.batches([len(self._ids[text]) for text in mine], self._budget):
            place = {mine[row]: position for position, row in enumerate(batch)}
            features = self.network.embed([self._ids[text] for text in place])
            total = features.new_zeros(())
            for (objective, rows, weight), own, figure in zip(
                portions, texts, figures, strict=True
            ):
                if here := [n for n, text in enumerate(own) if text in place]:
                    judged = self._judge(
                        objective, rows[here], features[[place[own[n]] for n in here]]
                    )
                    total = total + weight * judged[0].sum() / len(rows)
                    figure[:, here] = judged.detach()
            if total.requires_grad:
                total.backward()
        return [self.processes.sum(figure).cpu().numpy().astype(float) for figure in figures]

    def _judge(
        self, objective: Objective, rows: np.ndarray, features: torch.Tensor
    ) -> torch.Tensor:
        outputs = self.heads[objective.head](features)
        values, weights = (
            outputs.new_tensor(array[rows]) for array in (objective.values, objective.weights)
        )
        if objective.classes:
            loss = torch.nn.functional.cross_entropy(outputs, values, reduction="none")
            return torch.stack([loss, (outputs.argmax(dim=1) != values.argmax(dim=1)).float()])
        return ((outputs - values).square() * weights).sum(dim=1).expand(2, -1)
