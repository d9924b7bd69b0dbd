"""Two models of strings of one length: a masked flow by Meta's flow_matching, and an LSTM."""
import time

import numpy as np
import torch
import torch.nn.functional as F
from flow_matching.loss import MixturePathGeneralizedKL
from flow_matching.path import MixtureDiscreteProbPath
from flow_matching.path.scheduler import PolynomialConvexScheduler
from flow_matching.solver import MixtureDiscreteEulerSolver
from numpy.typing import NDArray
from torch import Tensor, nn

LETTERS_IN_BATCH, RATE = 4096, 1e-2


class Masked(nn.Module):
    """Convolutions suit a Markov chain, and learn it far sooner than attention does."""

    def __init__(self, letters: int, length: int) -> None:
        super().__init__()
        self.mask, self.length = letters, length
        self.path = MixtureDiscreteProbPath(PolynomialConvexScheduler(1.0))
        self.embedding, self.out = nn.Embedding(letters + 1, 64), nn.Linear(64, letters + 1)
        self.blocks = nn.ModuleList(nn.Conv1d(64, 64, 5, padding=2) for _ in range(3))

    def logits(self, x: Tensor) -> Tensor:
        h = self.embedding(x).mT
        for block in self.blocks:
            h = h + F.silu(block(h))
        shown = 30 * F.one_hot(
            x, self.mask + 1
        )  # a letter that is known stays, and a mask does not
        return torch.where(x[..., None] == self.mask, self.out(h.mT) - shown, shown)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        return self.logits(x).softmax(-1)

    def loss(self, x: Tensor, is_bound: bool = False) -> Tensor:
        t = (torch.randperm(len(x)) + torch.rand(len(x))) / len(x) * 0.999
        noisy = self.path.sample(torch.full_like(x, self.mask), x, t).x_t
        if is_bound:
            return self.length * MixturePathGeneralizedKL(self.path)(
                self.logits(noisy), x, noisy, t
            )
        return F.cross_entropy(self.logits(noisy).flatten(0, 1), x.flatten())

    def score(self, x: Tensor) -> float:
        return -float(sum(self.loss(x, True) for _ in range(4))) / 4

    def draw(self, count: int) -> Tensor:
        solver = MixtureDiscreteEulerSolver(self, self.path, self.mask + 1)
        return solver.sample(torch.full((count, self.length), self.mask), 1 / self.length)


class Recurrent(nn.Module):
    """It has about as many weights as tapeflow's speller."""

    def __init__(self, letters: int, length: int) -> None:
        super().__init__()
        self.start, self.length = letters, length
        self.embedding, self.out = nn.Embedding(letters + 1, 64), nn.Linear(96, letters)
        self.lstm = nn.LSTM(64, 96, batch_first=True)

    def loss(self, x: Tensor) -> Tensor:
        states, _ = self.lstm(self.embedding(F.pad(x[:, :-1], (1, 0), value=self.start)))
        return F.cross_entropy(self.out(states).flatten(0, 1), x.flatten())

    def score(self, x: Tensor) -> float:
        return -self.length * float(self.loss(x))

    def draw(self, count: int) -> Tensor:
        letters, memory = [torch.full((count, 1), self.start)], None
        for _ in range(self.length):
            state, memory = self.lstm(self.embedding(letters[-1]), memory)
            letters.append(torch.multinomial(self.out(state[:, 0]).softmax(-1), 1))
        return torch.cat(letters[1:], 1)


def measure(
    model: Masked | Recurrent, training: NDArray[np.int64], test: NDArray[np.int64], seconds: float
) -> list[float]:
    """The mean log-probability or its bound, and the seconds to train, score and draw. The masked
    flow draws only a tenth of the rows, and its time is scaled up."""
    torch.manual_seed(0)
    rows, optimiser = torch.tensor(training), torch.optim.AdamW(model.parameters(), fused=True)
    started = time.perf_counter()
    while (done := (time.perf_counter() - started) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = RATE * (1 + np.cos(np.pi * done)) / 2
        optimiser.zero_grad()
        model.loss(rows[torch.randint(len(rows), (LETTERS_IN_BATCH // model.length,))]).backward()
        optimiser.step()
    with torch.no_grad():
        trained = time.perf_counter()
        score = model.score(torch.tensor(test))
        scored = time.perf_counter()
        times = 10 if isinstance(model, Masked) else 1
        model.draw(len(test) // times)
    return [score, trained - started, scored - trained, times * (time.perf_counter() - scored)]
