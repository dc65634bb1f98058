import pytest

from octree_edu.exercises.convolution import check_mean_pool

SEEDS = pytest.mark.parametrize("seed", range(3))


def pooling(mask=True, divide=lambda counts: counts.clamp(min=1), rows="parents", size=None):
    def mean_pool(x, level):
        occupied = level.occupied.view(-1, size or 2**level.dim, 1)
        families = x.view(len(occupied), -1, x.shape[1])
        means = (families * occupied if mask else families).sum(1) / divide(occupied.sum(1))
        if rows == "families":
            return means
        pooled = x.new_zeros(len(level.parent), x.shape[1])
        pooled[level.family_parents if rows == "parents" else slice(len(means))] = means
        return pooled

    return mean_pool


@SEEDS
def test_the_right_answer_passes(seed):
    verdict = check_mean_pool(pooling(), seed)
    assert verdict and verdict.picture is not None


@SEEDS
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (pooling(mask=False, divide=lambda counts: 4), "mean over all children"),
        (pooling(divide=lambda counts: 4), "You divide by 4"),
        (pooling(mask=False), "empty siblings are in your sum"),
        (pooling(divide=lambda counts: counts), "0 / 0"),
        (pooling(rows="families"), "a row for each of the"),
        (pooling(rows="first"), "entries are wrong"),
        (pooling(size=4), "Your code raised"),
    ],
)
def test_each_usual_mistake_is_named(seed, answer, message):
    verdict = check_mean_pool(answer, seed)
    assert verdict.status == "wrong" and message in verdict.message
