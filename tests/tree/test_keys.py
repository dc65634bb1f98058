import pytest
import torch

from octree_edu.tree import decode, encode


def interleave(cell, depth):
    bits = [format(value, f"0{depth}b") for value in cell]
    return int("".join(map("".join, zip(*bits, strict=True))), 2)


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("depth", [1, 2, 7, 16])
def test_keys_interleave_the_bits_with_x_first(dim, depth):
    coords = torch.randint(2**depth, (200, dim), generator=torch.Generator().manual_seed(depth))
    coords[0] = 2**depth - 1
    keys = encode(coords, depth)
    assert keys.tolist() == [interleave(cell, depth) for cell in coords.tolist()]
    assert torch.equal(decode(keys, depth, dim), coords)
    assert torch.equal(decode(keys | 5 << dim * depth, depth, dim), coords)


@pytest.mark.parametrize("value", [-1, 8])
def test_coordinates_outside_the_grid_are_refused(value):
    with pytest.raises(ValueError, match="from 0 to 7"):
        encode(torch.tensor([[0, value, 0]]), 3)
