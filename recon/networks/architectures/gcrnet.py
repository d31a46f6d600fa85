"""GCR-Net (doi:10.1142/S179354582245002X), section 2.3: residual blocks of EdgeConv layers on a graph of nodes."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from recon.networks.architectures.heads import SourceHeads
from recon.networks.design import Design, Tensors

NEIGHBOURS = 20
ENTRY_WIDTH = 8
TABLE_1 = (((8, 16, 16), 2), ((32, 32, 64), 3), ((64, 64, 128), 2), ((64, 32, 32), 3), ((16, 8, 8), 2))
"""For each block, the widths of a unit's three layers, and the number of units."""

LEAK = 0.2
MOST_DENSE_NODES = 2048
# Nodes on a lattice have many neighbours at one distance. Measuring from a point just beside each node settles those
# ties by direction, where the order of the nodes would otherwise settle them.
TIE_BREAK = (1.0e-3, 0.37e-3, 0.11e-3)


def nearest_neighbours(position: Tensor) -> Tensor:
    """From (cases, nodes, 3) to the indices (cases, nodes, k) of each node's neighbours, itself included."""
    points = position.double()
    beside = points + points.new_tensor(TIE_BREAK)
    rows = max(1, 2**26 // points.shape[:2].numel())
    count = min(NEIGHBOURS, points.shape[1])
    parts = [torch.cdist(part, points).float().topk(count, largest=False).indices for part in beside.split(rows, 1)]
    return torch.cat(parts, dim=1)


class Graph:
    """Means over each node's edges, as matrix products: the edge function is linear, so the mean passes through it."""

    def __init__(self, position: Tensor, neighbours: Tensor, directed: bool, dtype: torch.dtype) -> None:
        cases, nodes, count = neighbours.shape
        self.dense = position.is_cuda or nodes <= MOST_DENSE_NODES
        weights = position.new_full((cases, nodes, 1, count), 1 / count)
        self._mean = self._matrix(weights, neighbours, dtype)
        if directed:
            ends = position.gather(1, neighbours.flatten(1)[..., None].expand(-1, -1, 3)).unflatten(1, (nodes, count))
            steps = (ends - ends.mean(2, keepdim=True)).clamp(-3, 3).transpose(2, 3)
            self._slopes = self._matrix(2 * steps / count, neighbours, dtype)

    def mean(self, features: Tensor) -> Tensor:
        return self._apply(self._mean, features)

    def slopes(self, features: Tensor) -> Tensor:
        """The means weighted by each edge's extent along z, y and x, side by side."""
        return self._apply(self._slopes, features)

    def _matrix(self, weights: Tensor, neighbours: Tensor, dtype: torch.dtype) -> Tensor:
        cases, nodes, kinds, count = weights.shape
        columns = neighbours[:, :, None].expand_as(weights)
        if self.dense:
            matrix = weights.new_zeros((cases, nodes, kinds, nodes), dtype=dtype)
            return matrix.scatter_(3, columns, weights.to(dtype)).flatten(1, 2)
        columns = columns + nodes * torch.arange(cases).view(-1, 1, 1, 1)
        rows = torch.arange(cases * nodes * kinds).repeat_interleave(count)
        size = (cases * nodes * kinds, cases * nodes)
        indices = torch.stack([rows, columns.flatten()])
        return torch.sparse_coo_tensor(indices, weights.flatten(), size, check_invariants=False).coalesce()

    def _apply(self, matrix: Tensor, features: Tensor) -> Tensor:
        if self.dense:
            return (matrix @ features).view(*features.shape[:2], -1)
        with torch.autocast("cpu", enabled=False):
            product = torch.sparse.mm(matrix, features.flatten(0, 1).float())
        return product.view(*features.shape[:2], -1).to(features.dtype)


class EdgeConv(nn.Module):
    """The mean over neighbours j of h(v_i, v_j − v_i), then a leaky ReLU (eqs. 3 and 4).

    A `directed` layer's h also takes the product of v_j with the edge's direction, without which no layer could tell
    on which side a source lies.
    """

    def __init__(self, inputs: int, width: int, directed: bool = False) -> None:
        super().__init__()
        self.directed = directed
        self.edge = nn.Linear((5 if directed else 2) * inputs, width)

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        terms = [features, graph.mean(features) - features]
        if self.directed:
            terms.append(graph.slopes(features))
        return functional.leaky_relu(self.edge(torch.cat(terms, dim=-1)), LEAK)


class Skipped(nn.Module):
    """Layers or units in a row, with a skip over them all. Where the width changes, the skip is a linear map."""

    def __init__(self, parts: list[nn.Module], inputs: int, width: int) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)
        self.skip = nn.Identity() if inputs == width else nn.Linear(inputs, width, bias=False)

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        skipped = self.skip(features)
        for part in self.parts:
            features = part(features, graph)
        return features + skipped


def _block(inputs: int, widths: tuple[int, ...], units: int, directed: bool) -> Skipped:
    parts: list[nn.Module] = []
    for unit_inputs in (inputs, *[widths[-1]] * (units - 1)):
        pairs = enumerate(pairwise((unit_inputs, *widths)))
        layers: list[nn.Module] = [EdgeConv(*pair, directed and layer == 0) for layer, pair in pairs]
        parts.append(Skipped(layers, unit_inputs, widths[-1]))
    return Skipped(parts, inputs, widths[-1])


class GcrNet(nn.Module):
    """`inputs` is shaped (cases, nodes, channels); `position` and `neighbours` make the graph."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.directed = design.heads
        least = max(design.widths, default=0)
        width = max(ENTRY_WIDTH, least)
        self.entry = EdgeConv(len(design.channels), width, self.directed)
        self.blocks = nn.ModuleList()
        for table_widths, units in TABLE_1:
            widths = tuple(max(table_width, least) for table_width in table_widths)
            self.blocks.append(_block(width, widths, units, self.directed))
            width = widths[-1]
        self.exit = EdgeConv(width, 1)
        self.heads = SourceHeads(width + 1) if design.heads else None

    def forward(self, batch: Tensors) -> Tensors:
        features = batch["inputs"]
        graph = Graph(batch["position"], batch["neighbours"].long(), self.directed, features.dtype)
        features = self.entry(features, graph)
        for block in self.blocks:
            features = block(features, graph)
        source = self.exit(features, graph)
        answer = {"source": source[..., 0].float()}
        if self.heads:
            answer |= self.heads(torch.cat([features, source], dim=-1))
        return answer
