import pytest

from octree_edu.exercises.tour import check_coarser

SEEDS = pytest.mark.parametrize("seed", range(2))


@SEEDS
@pytest.mark.parametrize(
    "answer",
    [lambda cells: (cells // 2).unique(dim=0), lambda cells: (cells / 2).floor().unique(dim=0).flip(0)],
)
def test_the_right_cells_pass_in_any_order(seed, answer):
    verdict = check_coarser(answer, seed)
    assert verdict and verdict.picture is not None


@SEEDS
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda cells: cells // 2, "keep it once"),
        (lambda cells: (cells // 2).unique_consecutive(dim=0), "keep it once"),
        (lambda cells: (cells // 2).unique(), "dim=0"),
        (lambda cells: (cells / 2).unique(dim=0), "whole numbers"),
        (lambda cells: (cells / 2).round().unique(dim=0), "not the cells above"),
        (lambda cells: cells[:0], "not the cells above"),
        (lambda cells: cells.tolist(), "should be a tensor"),
    ],
)
def test_each_usual_mistake_is_named(seed, answer, message):
    verdict = check_coarser(answer, seed)
    assert verdict.status == "wrong" and message in verdict.message
