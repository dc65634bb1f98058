"""The correspondence table: every method maps each held-out shape to each other one of its class."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas
import torch
from pandas import DataFrame
from trimesh import Trimesh

from .. import matching, metrics
from ..data.folders import Folder
from ..data.landmarks import DOUBTFUL
from ..matching import Surface
from ..matching.view_settings import VIEW_SETTINGS
from ..training.identity import identity
from ..training.progress import Stopwatch
from .common import chosen
from .correspondence_methods import METHODS, OURS, PAPER, Budget, Matcher, Trained, describing_seconds
from .landmark_sets import LandmarkSet, Marked
from .records import Records, Rows

PUBLISHED = (
    "Quoted, not measured here: the least and the most by which the paper says that it lowers each rival's "
    "geodesic error, and in which class. Its table of errors is lost."
)
PRESETS = {
    "quick": Budget(200, 4, VIEW_SETTINGS["quick"]),
    "laptop": Budget(400, 4, VIEW_SETTINGS["laptop"]),
    "paper": Budget(10_000, 32, VIEW_SETTINGS["paper"], checkpoints=True),
}
SCORES = ["strict", "symmetric", "coverage"]
THRESHOLDS = np.linspace(0, 0.25, 11).round(3)
COVERING = 256  # evenly spread points of the source, whose matches should cover the target


class Exam:
    """One class's held-out shapes, and what is solved once on each for all methods."""

    def __init__(self, name: str, shapes: Sequence[Marked]) -> None:
        if len(shapes) < 2:
            raise ValueError(
                f"Scoring needs 2 held-out shapes of {name}, not {len(shapes)}. Unpack the whole set."
            )
        self.name, self.shapes = name, shapes

    @cached_property
    def surfaces(self) -> dict[int, Surface]:
        return {id(shape.mesh): Surface(shape.mesh) for shape in self.shapes}

    def surface(self, mesh: Trimesh) -> Surface:
        return self.surfaces[id(mesh)]

    @cached_property
    def errors(self) -> list[metrics.GeodesicError]:
        found = []
        for shape in self.shapes:
            groups = [[list(shape.marks).index(name) for name in group] for group in shape.groups]
            found.append(metrics.GeodesicError(shape.mesh, list(shape.marks.values()), groups))
        return found

    def rows(self, method: str, matcher: Matcher) -> Rows:
        """A row for the class. If some shapes' landmarks are in doubt, another without those shapes."""
        describe, match = matcher
        described = [describe(shape.mesh) for shape in self.shapes]
        spread = [
            each.nearest_places(each.points[:COVERING], each.normals[:COVERING])
            for each in self.surfaces.values()
        ]
        scores = {}
        for j, (target, error) in enumerate(zip(self.shapes, self.errors, strict=True)):
            maps = {i: match(described[i], described[j]) for i in range(len(described)) if i != j}
            covered = metrics.coverage(
                target.mesh, torch.stack([found[spread[i]] for i, found in maps.items()])
            )
            for (i, found), share in zip(maps.items(), covered, strict=True):
                marks = self.shapes[i].marks
                shared = torch.tensor([name in marks for name in target.marks])
                matched = found[[marks.get(name, 0) for name in target.marks]]
                scores[i, j] = error.strict(matched)[shared], error.symmetric(matched)[shared], share[None]

        everyone = range(len(self.shapes))
        trusted = [i for i in everyone if self.shapes[i].name not in DOUBTFUL]
        left_out = ", ".join(shape.name for shape in self.shapes if shape.name in DOUBTFUL)
        rows = []
        for without, members in {"": everyone, left_out: trusted}.items():
            pairs = [scores[pair] for pair in permutations(members, 2)]
            columns = dict(zip(SCORES, map(torch.cat, zip(*pairs, strict=True)), strict=True))
            row = {"method": method, "class": self.name, "without": without, "pairs": len(pairs)}
            row |= {score: round(float(values.mean()), 4) for score, values in columns.items()}
            for score in SCORES[:2]:
                row[f"{score} curve"] = (
                    metrics.error_curve(columns[score], THRESHOLDS).numpy().round(3).tolist()
                )
            rows.append(row)
        return rows


def measure(
    preset: str,
    data: Folder,
    records: Records,
    methods: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
    steps: int | None = None,
    seed: int = 0,
    split: str = "test",
    meshes: Folder = None,
) -> tuple[Rows, str]:
    """A row for each method and class, rows for recognition and speed, and a note on how they were made.

    methods, categories: only these are scored. The multi-view networks always learn from all classes.
    steps: in place of the preset's, for every network.
    split: "test", or "validation" to try out choices on training shapes.
    meshes: for "paper", the ShapeNetCore folder, if it is not in ``data``.
    """
    shapes, budget = LandmarkSet(preset, data, split, meshes), PRESETS[preset]
    if steps is not None:
        networks = {
            name: replace(getattr(budget.views, name), steps=steps) for name in ("descriptor", "recognition")
        }
        budget = replace(budget, steps=steps, views=replace(budget.views, **networks))
    methods, trained_on = chosen(methods, METHODS, "method"), shapes.classes()
    exams = [Exam(name, shapes.test(name)) for name in chosen(categories, list(trained_on), "class")]
    trained = Trained(shapes, budget, seed, records)
    contents = {exam.name: identity(exam.shapes) for exam in exams}

    def job(method: str, exam: Exam, _: Path | None) -> Rows:
        clock = Stopwatch()
        found = exam.rows(method, trained.matcher(method, trained_on[exam.name], exam.surface))
        return [row | {"seed": seed} | clock.read() for row in found]

    def recognition(_: Path | None) -> Rows:
        held = {
            exam.name: [shape.mesh for shape in exam.shapes] for exam in exams if exam.name in trained.meshes
        }
        found = matching.recognition_accuracy(trained.recognizer, held) if held else {}
        return [{"figure": f"recognition: {name}", "value": round(value, 3)} for name, value in found.items()]

    def speed(_: Path | None) -> Rows:
        mesh, name = exams[0].shapes[0].mesh, exams[0].name
        found = describing_seconds(mesh, shapes.parts(trained_on[name]), budget.views)
        return [
            {"figure": f"CPU seconds for 1,024 points: {way}", "value": round(value, 2)}
            for way, value in found.items()
        ]

    rows: Rows = []
    for method in methods:
        for exam in exams:
            key = method, trained.content, contents[exam.name]
            rows += (found := records.measured(f"{exam.name}-{seed}", key, partial(job, method, exam)))
            errors = f"strict {found[0]['strict']:.3f}, symmetric {found[0]['symmetric']:.3f}"
            records.say(f"{exam.name}, {method}: {errors}")
    if PAPER in methods and len(trained.meshes) > 1:
        rows += records.measured("recognition", (trained.content, contents), recognition)
    if PAPER in methods and OURS in methods:
        rows += records.measured("speed", (trained.content, contents), speed)
    return rows, (
        f"Measured with the {preset} preset on {shapes}. Errors are geodesic, over the root of the target's "
        f"area, on all ordered pairs of a class. The part prior and our descriptor: {budget.steps:,} "
        f"steps of {budget.batch_size} shapes for each class. Views: {budget.views.summary}"
    )


def _whole_classes(rows: DataFrame) -> DataFrame:
    return rows[rows["without"] == ""]


def summary(rows: DataFrame) -> DataFrame:
    """A row per method: the mean over classes of both errors and of the coverage."""
    table = _whole_classes(rows).groupby("method", sort=False)[SCORES].mean().round(3)
    table.attrs = dict(rows.attrs)
    return table


def per_class(rows: DataFrame, score: str = "symmetric") -> DataFrame:
    """A row per method and a column per class."""
    if score not in SCORES:
        raise ValueError(f"score must be one of {', '.join(SCORES)}, not {score!r}.")
    maps = rows.dropna(subset="method")
    names = maps["class"].where(maps["without"] == "", maps["class"] + " without " + maps["without"])
    return maps.pivot_table(score, "method", names, sort=False).rename_axis(columns=None).round(3)


def curves(rows: DataFrame, score: str = "symmetric") -> DataFrame:
    """A row per threshold and a column per method: the share of landmarks with at most that error."""
    if score not in SCORES[:2]:
        raise ValueError(f"score must be strict or symmetric, not {score!r}.")
    methods = _whole_classes(rows).groupby("method", sort=False)[f"{score} curve"]
    return DataFrame({method: np.mean(each.tolist(), 0) for method, each in methods}, index=THRESHOLDS).round(
        3
    )


def figures(rows: DataFrame) -> pandas.Series:
    """The recognition network's accuracy, and the time that it takes to describe a shape."""
    return rows.reindex(columns=["figure", "value"]).dropna().set_index("figure")["value"].rename_axis(None)


def report(rows: DataFrame) -> str:
    tables = {
        "Means over classes": summary(rows),
        **{f"By class: {score}": per_class(rows, score) for score in SCORES},
        "Also measured": figures(rows),
    }
    parts = [f"{title}\n{table.to_string()}" for title, table in tables.items() if not table.empty]
    return "\n\n".join([textwrap.fill(rows.attrs["about"], 110), *parts])
