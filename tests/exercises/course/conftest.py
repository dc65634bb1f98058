import ast

import pytest

from octree_edu import cli
from octree_edu.exercises.course.sources import read_assignments


@pytest.fixture(scope="session")
def assignments():
    return {each.name: each for each in read_assignments(cli.lessons_folder() / "assignments")}


@pytest.fixture(scope="session")
def answers(assignments):
    """``answers(question, (old, new), ...)``: its assignment, and the solved functions after these edits."""

    def edited(question, *edits):
        (assignment,) = (each for each in assignments.values() if question in each.points)
        code = "\n".join(cell.source for cell in assignment.cells if cell.cell_type == "code")
        kept = (ast.Import, ast.ImportFrom, ast.FunctionDef)
        namespace = {}
        for node in (node for node in ast.parse(code).body if isinstance(node, kept)):
            source = "\n".join(code.split("\n")[node.lineno - 1 : node.end_lineno])
            for old, new in edits if getattr(node, "name", "") == question else ():
                assert old in source
                source = source.replace(old, new)
            exec(source, namespace)
        return assignment, namespace

    return edited


@pytest.fixture(scope="session")
def course(tmp_path_factory):
    """A folder that ``octree-edu assignments`` has filled."""
    pytest.importorskip("otter", reason="needs the extra [course]")
    folder = tmp_path_factory.mktemp("course")
    assert cli.main(["assignments", str(folder)]) == 0
    return folder
