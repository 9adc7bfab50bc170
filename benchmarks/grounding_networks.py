"""The networks of grounding/ranker.py in torch, and how they learn a choice."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from hunklab.grounding.ranker import FLOOR
from hunklab.grounding.scoring import Network

BATCH, STEP = 24, 0.01
NO_HISTORY = 0.15  # the share of choices that are made as if the clone were shallow
OF_HISTORY = ("recent", "together", "_commit", "_commits", "_change")  # how the names of its signals end
SPREAD = 2  # the sums of terms enter the next network multiplied by this


class Table(NamedTuple):
    names: list[str]
    rows: np.ndarray

    @classmethod
    def of(cls, signals, kept=slice(None)):
        return cls(list(signals), np.array([values[kept] for values in signals.values()], np.float16).T)


class Choice(NamedTuple):
    options: Table
    right: np.ndarray  # the weight of each option that is right
    is_commit: bool
    terms: Table | None = None
    holder: np.ndarray | None = None  # the option that has each term


def joined(arrays):
    return torch.from_numpy(np.concatenate(arrays))


def owners(arrays):
    """For each row of those arrays joined, which one it came from."""
    return torch.from_numpy(np.repeat(np.arange(len(arrays)), list(map(len, arrays))))


def most(group, values):
    index = group[:, None].expand_as(values)
    return values.new_zeros(group[-1] + 1, values.shape[1]).scatter_reduce(
        0, index, values, "amax", include_self=False
    )[group]


class Layers(nn.Module):
    """It sees its signals with a mean of 0 and a spread near 1, and is exported to take them as they come."""

    def __init__(self, tables, outputs, hidden, more=()):
        super().__init__()
        rows = np.vstack([table.rows for table in tables[:: 1 + len(tables) // 1000]]).astype(np.float32)
        self.names, self.count = [*tables[0].names, *more], outputs
        self.mean, self.spread = torch.tensor(rows.mean(0)), torch.tensor(rows.std(0) + 0.05)
        self.of_history = torch.tensor([name.endswith(OF_HISTORY) for name in tables[0].names])
        self.inputs = nn.Linear(len(self.names), outputs + hidden)
        self.outputs = nn.Parameter(torch.randn(outputs, hidden) / (3 * hidden + 1) ** 0.5)

    def scaled(self, tables, shallow):
        rows = [table.rows for table in tables]
        known = ~(shallow[:, None] & self.of_history)
        return (joined(rows).float() * known[owners(rows)] - self.mean) / self.spread

    def forward(self, scaled):
        units = self.inputs(scaled)
        return units[:, : self.count] + units[:, self.count :].relu() @ self.outputs.T

    def exported(self):
        more = len(self.names) - len(self.mean)
        weights = self.inputs.weight / nn.functional.pad(self.spread, (0, more), value=1 / SPREAD)
        biases = self.inputs.bias - weights @ nn.functional.pad(self.mean, (0, more))
        inputs, biases, outputs = (
            (each.double().round(decimals=3) + 0).tolist() for each in (weights.T, biases, self.outputs)
        )
        return Network(dict(zip(self.names, inputs, strict=True)), biases, outputs)


class Chooser(nn.Module):
    def __init__(self, choices, hidden, sums, dropout):
        super().__init__()
        more = [f"terms{number}{kind}" for kind in ("", "_of_best") for number in range(sums)]
        self.options = Layers([choice.options for choice in choices], 1, hidden, more)
        self.terms = Layers([choice.terms for choice in choices], sums, 4 * sums) if sums else None
        if sums:
            self.terms.inputs.bias.data[:sums] = -2  # most terms say little
        # What holds only of commits, such as that one follows another in the same file. It is not exported.
        self.of_commits = nn.Parameter(torch.zeros(len(choices[0].options.names)))
        self.dropout = dropout

    def forward(self, choices):
        """The cross-entropy of these choices."""
        options, rights, is_commit, terms, holders = zip(*choices, strict=True)
        group, shallow = owners(rights), torch.rand(len(choices)) < NO_HISTORY
        scaled = self.options.scaled(options, shallow)
        scaled *= nn.functional.dropout(torch.ones(len(choices), scaled.shape[1]), self.dropout)[group]
        odds = (scaled @ self.of_commits * torch.tensor(is_commit)[group])[:, None]
        if self.terms:
            holder = joined(holders) + torch.tensor(np.cumsum([0, *map(len, rights)]))[owners(holders)]
            weights = nn.functional.softplus(self.terms(self.terms.scaled(terms, shallow)))
            sums = torch.full((len(group), self.terms.count), FLOOR).index_add(0, holder, weights)
            scaled = torch.cat([scaled, SPREAD * sums.log(), SPREAD * sums / most(group, sums)], 1)
        odds = odds + self.options(scaled)
        odds = (odds - most(group, odds.detach()))[:, 0]
        odds = odds - torch.zeros(len(choices)).index_add(0, group, odds.exp()).log()[group]
        return -(odds * joined(rights)).sum() / len(choices)


def learn(choices, *, epochs, decay, hidden=0, sums=0, dropout=0.0, repeats=3):
    """The network of the options, and with `sums` that of their terms. A task counts as `repeats` commits."""
    torch.manual_seed(0)
    model = Chooser(choices, hidden, sums, dropout)
    choices = [choice for choice in choices for _ in range(1 if choice.is_commit else repeats)]
    batches = torch.cat([torch.randperm(len(choices)) for _ in range(epochs)]).split(BATCH)
    optimizer = torch.optim.AdamW(model.parameters(), STEP, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for batch in batches:
        optimizer.zero_grad()
        model([choices[number] for number in batch.tolist()]).backward()
        optimizer.step()
        schedule.step()
    return [layers.exported() for layers in (model.options, model.terms) if layers]
