"""Each typical mistake, made as a small edit to the solution, fails the public check and the hidden cases."""

from functools import partial

import pytest
import torch

from octree_edu.exercises.course.grading import fault, seeds_of

pytestmark = pytest.mark.full
START = "# BEGIN SOLUTION"

# For each question: words of the verdict, and the edit (old, new) that earns them.
MISTAKES = {
    "point_keys": [
        ("axes are swapped", "cells.T", "cells.flip(1).T"),
        ("wraps round", ".clamp(0, 2**depth - 1)", " % 2**depth"),
        ("cube is closed", "unit <= 1", "unit < 1"),
        ("rounds -0.4", "unit >= 0", "(unit * 2**depth).long() >= 0"),
        ("shapes share cells", "keys = shapes", "keys = 0 * shapes"),
        ("calls octree_edu.tree.keys.encode", "keys = shapes", "keys = shapes; oe.tree.encode(cells, depth)"),
    ],
    "common_depth": [
        ("share a root", "sum(0) - 1", "sum(0).sub(1).clamp(min=0)"),
        ("float32", START, "return (depth - ((a ^ b).float().log2() // dim + 1).clamp(0, depth + 1)).long()"),
    ],
    "level_rows": [
        ("all its children", "    return rows,", "    rows = held.unique()\n    return rows,"),
        ("hold every cell", "at <= 2", "at == 0"),
        ("own shape's", "isin(rows, held)", "isin(rows % (1 << dim * at), held % (1 << dim * at))"),
    ],
    "rows_under": [("next node", "nodes + 1 << shift)", "nodes + 1 << shift, right=True)")],
    "dimension": [
        ("points run out", "    return torch", "    last = 7\n    return torch"),
        ("too large", "    return torch", "    last = 2\n    return torch"),
    ],
    "neighbors": [
        ("axes are swapped", "+ steps", "+ steps.flip(1)"),
        ("reversed", "+ steps", "- steps"),
        ("wraps round", "coords[:, None] + steps", "(coords[:, None] + steps) % side"),
        ("another shape", "batch[:, None] * side**dim + ", ""),
        ("dilation is 3", "-dilation, 0, dilation", "-1, 0, 1"),
    ],
    "partial_conv": [
        ("flipped", "kernel.flatten(2)", "kernel.flatten(2).flip(2)"),
        ("axes are swapped", "kernel.flatten(2)", "kernel.mT.flatten(2)"),
        ("Empty nodes count", " & occupied[table]", ""),
        ("last row", "(table >= 0) & ", ""),
        ("without the bias", " * (counts > 0)", ""),
    ],
    "ragged_pool": [
        ("wins with 0", "-torch.inf", "0"),
        ("lowest child", "padded.argmax(1)", "2**dim - 1 - padded.flip(1).argmax(1)"),
    ],
    "transposed": [
        ("flipped", "y, weight)", "y, weight.flip(0))"),
        ("last row", "table >= 0", "table >= -1; table = table % count"),
        ("only once", ".index_add(0, table[exists], ", ".index_put((table[exists],), "),
    ],
    "audit": [("both axes", " or heard((5, 15), (5, 0)) >= 0", ""), ("you say []", START, "return set()")],
    "confusions": [
        ("are swapped", START, "guess, truth = truth.where(guess >= 0, -1), guess"),
        ("shapes are mixed", "shapes * parts", "0"),
        ("are lost", "entry[truth >= 0]", "entry[(truth >= 0) & (guess >= 0)]"),
    ],
    "mean_ious": [
        ("empty prediction", "counts.sum(-1) +", "counts[..., :-1].sum(-1) +"),
        ("scores 1", "nan_to_num(1)", "nan_to_num(0)"),
        ('"pooled"', "by_part(matrices.sum(0))", "ious"),
    ],
    "balanced_loss": [
        ("plain mean", "    sizes = ", "    return costs.mean()\n    sizes = "),
        ("mix the shapes", START, "shapes = 0 * shapes"),
        ("without labels", "(parts > 0).sum()", "len(parts)"),
        ("no gradient", "(costs /", "(costs.detach() /"),
    ],
    "islands": [
        ("last row", "(table >= 0) & ", ""),
        ("different labels", "labels[table] == labels[:, None]", "labels[table] >= 0"),
        ("nothing changes", "torch.equal(lower, lowest)", "(steps := locals().get('steps', 0) + 1) > 30"),
    ],
    "label_mugs": [
        ("How do these mugs differ", "degrees=180", "degrees=15"),
        ("needs a label", START, "return [torch.full((len(each),), -1) for each in found]"),
    ],
    "fit_planes": [
        ("weights are left out", START, "weights = torch.ones_like(weights)"),
        ("most spread", "[:, :, 0]", "[:, :, -1]"),
        ("wrong sign", "-(n * means)", "(n * means)"),
    ],
    "to_signals": [
        ("paper's sign", "d + (n", "d - (n"),
        ("corner, not its centre", "(coords + 0.5)", "coords"),
        ("in 3D", "dim**0.5", "2**0.5"),
    ],
    "patch_ends": [
        ("other order", "[enter, leave], 1", "[leave, enter], 1"),
        ("wrong sign", "foot = -n", "foot = n"),
        ("miss their cell", "enter < leave", "enter.isfinite()"),
    ],
    "two_errors": [("endless line", ".clamp(0, 1)", ""), ("pave over", "1, 201", "1, 2")],
    "node_states": [
        ("one side only", "errors.amax(1)", "errors[:, 0]"),
        ("finest cell, not", "2**last", "2**depths"),
        ("already be a leaf", "depths < 4", "depths <= 4"),
    ],
    "choose_tolerance": [("chases the noise", "5 * noise", "noise"), ("detail away", START, "return 8")],
    "structure_losses": [
        ("still in your softmax", ".masked_fill(barred, -1e9)", ""),
        ("other shapes' nodes", "shapes * (last + 1) + depths", "depths"),
        ("finest rules", "shapes * (last + 1) + depths", "shapes"),
    ],
    "patch_costs": [
        ("paper's sign", "(d + (n", "(d - (n"),
        ("so does s", "cost(-n, -s)", "cost(-n, s)"),
        ("gradient holds NaN", "planes.nan_to_num()", "planes", " * leaf", ".where(leaf, 0)"),
    ],
    "chamfers": [
        ("empty prediction", "torch.inf", "0"),
        ("only from the answer", " + squares.amin(0).mean()", ""),
        (
            "other shapes",
            "squares.amin(1).mean() + squares.amin(0).mean()",
            "sum((torch.cdist(*pair).amin(1) / diagonal).square().mean()"
            " for pair in [(answer, truths), (truth, answers)])",
        ),
        (
            "calls octree_edu",
            "(squares.amin(1).mean() + squares.amin(0).mean())",
            "oe.chamfer(answer, truth)",
        ),
    ],
    "f_curve": [
        ("empty prediction", "torch.zeros(", "torch.ones("),
        ("equal to the threshold", "<=", "<"),
        ("nothing is near", ".clamp(min=1e-12)", ""),
        ("answer's area", START, "areas = torch.ones_like(areas)"),
    ],
    "for_chamfer": [("Get it under", START, "return truths[0]"), ("(150, 2)", START, "return truths[0, :0]")],
    "for_f_score": [("Get it over", START, "return for_chamfer(truths)")],
    "similarity": [
        ("mirror image", "(u @ vh).det().sign()", "1"),
        ("takes b to a", "return turn,", "return turn.T,"),
        ("weighted", START, "weights = torch.ones_like(weights)"),
    ],
    "mutual_partners": [
        ("goes one way", "mutual & ", ""),
        ("ignore the labels", "labels_a[:, None] != labels_b", "torch.tensor(False)"),
        ("not in b", " & least.isfinite()", ""),
    ],
    "offsets": [
        ("counts twice", START, "links = links.sort(1).values.unique(dim=0)"),
        ("NaN", ".nan_to_num()", ""),
    ],
    "hardest_loss": [
        ("partner itself", "> radius", "> -1"),
        ("no impostors", "> radius", "> 1e-4"),
        ("gradient holds NaN", "torch.cdist(a, b)", "(a[:, None] - b).square().sum(2).sqrt()"),
    ],
    "describe": [("collapsed", START, "return new"), ("collapsed", "margin=1", "margin=0")],
}


def test_every_question_has_mistakes(assignments):
    assert list(MISTAKES) == [question for each in assignments.values() for question in each.points]


@pytest.mark.parametrize(
    ("question", "words", "edits"),
    [(question, words, edits) for question, rows in MISTAKES.items() for words, *edits in rows],
)
def test_a_mistake_is_named_and_costs_the_marks(answers, question, words, edits):
    assignment, namespace = answers(question, *zip(edits[::2], edits[1::2], strict=True))
    public, hidden, *_ = seeds_of(question, secret=1)
    assert words in fault(namespace, assignment.checks, question, public)
    assert fault(namespace, assignment.checks, question, hidden)


@pytest.mark.parametrize("question", MISTAKES)
def test_hard_coding_the_public_answers_earns_nothing(answers, question):
    assignment, namespace = answers(question)
    solution, recorded = namespace[question], []
    namespace[question] = lambda *arguments: recorded.append(solution(*arguments)) or recorded[-1]
    assert fault(namespace, assignment.checks, question, 0) == ""

    def marks(seed):
        replies = iter(recorded)
        namespace[question] = lambda *_: next(replies)
        return fault(namespace, assignment.checks, question, seed) == ""

    assert not all(marks(seed) for seed in seeds_of(question, secret=1)[1:])


@pytest.mark.parametrize("question", [name for name in MISTAKES if name not in ("label_mugs", "audit")])
def test_nonsense_gets_a_verdict_and_never_breaks_the_check(answers, question):
    assignment, namespace = answers(question)
    solution, results = namespace[question], []

    def spoiled(spoil, *arguments):
        if not results:  # the first case fails already
            results.append(solution(*arguments))
        (right,) = results
        return tuple(map(spoil, right)) if isinstance(right, tuple) else spoil(right)

    for spoil in (
        lambda x: x * torch.nan,
        lambda x: torch.full_like(x, 10**9),
        lambda x: torch.full_like(x, -7),
        lambda x: x[None, None],
        lambda x: "text",
    ):
        namespace[question] = partial(spoiled, spoil)
        assert fault(namespace, assignment.checks, question, 0).startswith("Not right yet.")
