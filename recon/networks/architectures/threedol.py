"""3DOL (Optica Publishing Group, 2023), sections 2.1 and 2.2: the optical field first, then the source from it.

The paper's names for the parts: BCFM is `SliceEncoders`, FSM the axial module with `Decoder`, BOM the product with
the body's mask, and PCM `LearnableLaplacian`.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from recon.networks.architectures.heads import SourceHeads
from recon.networks.design import Design, Tensors

SLICE_MEMORY = 512


class Residual(nn.Module):
    """Two 3 × 3 convolutions of a stack of slices; with `across_slices`, 3 × 3 × 3."""

    def __init__(self, inputs: int, width: int, across_slices: bool = False) -> None:
        super().__init__()
        convolution = nn.Conv3d if across_slices else nn.Conv2d
        self.across_slices = across_slices
        self.entry = nn.Conv2d(inputs, width, 1)
        self.branch = nn.Sequential(
            nn.SiLU(), convolution(width, width, 3, padding=1), nn.SiLU(), convolution(width, width, 3, padding=1)
        )

    def forward(self, slices: Tensor, depth: int) -> Tensor:
        slices = self.entry(slices)
        if not self.across_slices:
            return slices + self.branch(slices)
        volumes = slices.unflatten(0, (-1, depth)).transpose(1, 2)
        return slices + self.branch(volumes).transpose(1, 2).flatten(0, 1)


def dual_pool(slices: Tensor) -> Tensor:
    return (functional.max_pool2d(slices, 2, ceil_mode=True) + functional.avg_pool2d(slices, 2, ceil_mode=True)) / 2


class SliceEncoders(nn.Module):
    """One encoder for the light and one for the anatomy, each shared by all slices, and added at every scale."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.optical = nn.ModuleList(Residual(*pair) for pair in pairwise((len(design.optical), *design.widths)))
        anatomy_widths = (len(design.anatomy), *design.widths) if design.anatomy else ()
        self.anatomy = nn.ModuleList(Residual(*pair) for pair in pairwise(anatomy_widths))

    def forward(self, optical: Tensor, anatomy: Tensor, depth: int) -> list[Tensor]:
        scales = []
        for scale, encode in enumerate(self.optical):
            optical = encode(dual_pool(optical) if scale else optical, depth)
            if self.anatomy:
                anatomy = self.anatomy[scale](dual_pool(anatomy) if scale else anatomy, depth)
                optical = optical + anatomy
            scales.append(optical)
        return scales


class AlongAxis(nn.Module):
    """A bidirectional GRU over the slices: of whole slices as in the paper, or of each column, which fits any size."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.by_column = design.axial == "column-gru"
        features = memory = design.widths[-1]
        if not self.by_column:
            shrink = 2 ** (len(design.widths) - 1)
            features *= math.prod(math.ceil(length / shrink) for length in design.grid[:2])
            memory = SLICE_MEMORY
        self.mix: nn.Module = (
            nn.Sequential(nn.Linear(features, 2 * memory), nn.SiLU())
            if design.axial == "mlp"
            else nn.GRU(features, memory, batch_first=True, bidirectional=True)
        )
        self.back = nn.Linear(2 * memory, features)

    def forward(self, slices: Tensor, depth: int) -> Tensor:
        volumes = slices.permute(0, 2, 3, 1).unflatten(0, (-1, depth)).float()
        arranged = volumes.movedim(1, 3) if self.by_column else volumes
        with torch.autocast(slices.device.type, enabled=False):
            mixed = self.mix(arranged.flatten(0, 2) if self.by_column else arranged.flatten(2))
            change = self.back(mixed[0] if isinstance(self.mix, nn.GRU) else mixed).reshape(arranged.shape)
        change = change.movedim(3, 1) if self.by_column else change
        return slices + change.flatten(0, 1).permute(0, 3, 1, 2).to(slices.dtype)


class Decoder(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        widths = design.widths[::-1]
        self.deepest = Residual(widths[0], widths[0], design.across_slices)
        self.steps = nn.ModuleList(Residual(low + high, high, design.across_slices) for low, high in pairwise(widths))

    def forward(self, deepest: Tensor, skips: list[Tensor], depth: int) -> Tensor:
        slices = self.deepest(deepest, depth)
        for step, skip in zip(self.steps, skips[::-1], strict=True):
            with torch.autocast(slices.device.type, enabled=False):  # or CUDA would widen it to 32 bits
                larger = functional.interpolate(slices, scale_factor=2)[..., : skip.shape[2], : skip.shape[3]]
            slices = step(torch.cat([larger, skip], dim=1), depth)
        return slices


class LearnableLaplacian(nn.Module):
    """27 weights on the Laplace stencil and one bias, then tanh cut off at zero (eqs. 8 and 9)."""

    stencil: Tensor

    def __init__(self) -> None:
        super().__init__()
        stencil = torch.full((3, 3, 3), -1 / 26)
        stencil[1, 1, 1] = 1
        self.register_buffer("stencil", stencil)
        self.weight = nn.Parameter(torch.ones(3, 3, 3))
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, field: Tensor) -> Tensor:
        # A product with unfolded windows, since libraries are slow at convolutions of one channel.
        windows = functional.pad(field.float(), (1,) * 6).unfold(1, 3, 1).unfold(2, 3, 1).unfold(3, 3, 1)
        return ((windows * (self.stencil * self.weight)).sum((4, 5, 6)) + self.bias).tanh().relu()


class ThreeDol(nn.Module):
    """`inputs` is shaped (cases, z, y, x, channels). The field is relative to its peak."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.encoders = SliceEncoders(design)
        self.along_axis = AlongAxis(design)
        self.decoder = Decoder(design)
        self.field = nn.Linear(design.widths[0], 1)
        nn.init.constant_(self.field.bias, -3.0)
        self.laplacian = LearnableLaplacian()
        self.heads = SourceHeads(design.widths[0] + 1) if design.heads else None

    def forward(self, batch: Tensors) -> Tensors:
        depth, split = batch["inputs"].shape[1], len(self.design.optical)
        slices = batch["inputs"].flatten(0, 1)
        optical, anatomy = (part.contiguous().permute(0, 3, 1, 2) for part in slices.tensor_split([split], dim=-1))
        *skips, deepest = self.encoders(optical, anatomy, depth)
        features = self.decoder(self.along_axis(deepest, depth), skips, depth)
        features = features.permute(0, 2, 3, 1).unflatten(0, (-1, depth))
        field = self.field(features)[..., 0].float().sigmoid()
        if self.design.body_mask:
            field = field * batch["inside"]
        # The Laplacian is trained apart, on true fields; here the two stages are only cascaded.
        with torch.no_grad():
            source = self.laplacian(field / field.amax((1, 2, 3), keepdim=True).clamp_min(1e-12)) * batch["inside"]
        answer = {"field": field, "source": source}
        if self.heads:
            answer |= self.heads(torch.cat([features, source[..., None].to(features.dtype)], dim=-1))
        return answer
