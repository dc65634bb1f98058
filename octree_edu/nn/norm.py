"""Batch norm that stays fast with few channels.

On a CPU, torch's kernel takes four times as long per value when a row is shorter than a cache line.
Siblings are adjacent rows, so a family can be read as one long row, and its statistics merged afterwards.
"""

from typing import Any

import torch
from torch import Tensor

NARROW = 16  # float32 channels in a cache line
FOLD = 4  # rows read as one. Every level below the root has a multiple of this.


class _Normalize(torch.autograd.Function):
    """``(x - mean) * scale * weight + bias``, where mean and scale (C,) are those of x (N, C) itself."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight, mean, scale)
        return _affine(x, weight * scale, bias - mean * weight * scale)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, scale = ctx.saved_tensors
        grad = grad.contiguous()
        statistics = (values.repeat(FOLD) for values in (mean, scale))
        _, *sums = torch.ops.aten.native_batch_norm_backward(
            _folded(grad), _folded(x), None, None, None, *statistics, True, 0.0, [False, True, True]
        )
        grad_weight, grad_bias = (part.view(FOLD, -1).sum(0) for part in sums)
        # Each x also moves the mean and the variance. That adds a term that is linear in x.
        gain = weight * scale
        slope = -gain * scale * grad_weight / len(x)
        grad_x = _affine(x, slope, -gain * grad_bias / len(x) - slope * mean)
        _folded(grad_x).addcmul_(_folded(grad), gain.repeat(FOLD))
        return grad_x, grad_weight, grad_bias, None, None


def _folded(x: Tensor) -> Tensor:
    return x.view(len(x) // FOLD, -1)


def _affine(x: Tensor, slope: Tensor, shift: Tensor) -> Tensor:
    result = torch.empty_like(x)
    torch.addcmul(shift.repeat(FOLD), _folded(x), slope.repeat(FOLD), out=_folded(result))
    return result


class BatchNorm(torch.nn.BatchNorm1d):
    """``torch.nn.BatchNorm1d(channels)`` for features (N, C), with the same results."""

    def forward(self, x: Tensor) -> Tensor:
        narrow = x.is_cpu and x.dtype == torch.float32 and x.ndim == 2 and x.shape[1] < NARROW
        plain = self.affine and self.track_running_stats and self.momentum is not None
        if not (self.training and narrow and plain and len(x) > 1000 and len(x) % FOLD == 0):
            return super().forward(x)
        x, state = x.contiguous(), self.state_dict()
        with torch.no_grad():
            means, variances = (
                part.view(FOLD, -1) for part in torch.batch_norm_update_stats(_folded(x), None, None, 0.0)
            )
            mean, variance = means.mean(0), variances.mean(0) + means.var(0, correction=0)
            state["running_mean"].lerp_(mean, self.momentum)
            state["running_var"].lerp_(variance * len(x) / (len(x) - 1), self.momentum)
            state["num_batches_tracked"] += 1
        return _Normalize.apply(x, self.weight, self.bias, mean, (variance + self.eps).rsqrt())
