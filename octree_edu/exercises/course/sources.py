"""An assignment's source: a jupytext percent script that holds the text, the points and the solutions.

A heading that ends in "(15 points)" starts a question. If a cell under it calls ``checks.check_NAME(NAME)``,
the autograder marks it; otherwise a person does. Students get neither the lines from "# BEGIN SOLUTION" to
"# END SOLUTION" nor the cells tagged "solution".
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OPENING = "opening.py"  # the cells that follow the title of every assignment
HEADING = re.compile(r"^#+ .*\((\d+) points\)$", re.MULTILINE)
CALL = re.compile(r"^checks\.check_(\w+)\(\1\)$", re.MULTILINE)
SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n.*?^\1# END SOLUTION$", re.MULTILINE | re.DOTALL)
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


@dataclass(frozen=True)
class Assignment:
    """name: such as "1_keys". cells: those of the source, the solutions included."""

    name: str
    cells: list[Any]

    @property
    def checks(self) -> str:
        """The module that holds its checks."""
        return f"octree_edu.exercises.assignments.{self.name.partition('_')[2]}"

    @property
    def points(self) -> dict[str, int]:
        """For each function that the autograder marks, what it is worth."""
        sections = HEADING.split("\n".join(cell.source for cell in self.cells))
        pairs = zip(sections[1::2], sections[2::2], strict=True)
        return {name: int(worth) for worth, section in pairs for name in CALL.findall(section)}

    def notebook(self, solved: bool) -> str:
        """The text of an .ipynb file: the instructor's if solved, and otherwise the student's."""
        from nbformat import v4, writes

        cells: list[Any] = []
        for cell in self.cells:
            if solved or "solution" not in cell.metadata.get("tags", []):
                source = cell.source if solved else SOLUTION.sub(r"\1raise NotImplementedError", cell.source)
                if not solved and re.search("(BEGIN|END) SOLUTION", source):
                    raise ValueError(f"In {self.name}, a SOLUTION line has no partner at the same indent.")
                new = v4.new_code_cell if cell.cell_type == "code" else v4.new_markdown_cell
                cells.append(new(source, id=f"cell-{len(cells)}"))
        return writes(v4.new_notebook(cells=cells, metadata=METADATA)) + "\n"


def read_assignments(folder: Path) -> list[Assignment]:
    import jupytext

    paths = sorted(folder.glob("[0-9]*_*.py"))
    if not paths:
        raise ValueError(
            f"There are no sources in {folder}. The wheel for students has none: install from the repository."
        )
    opening = jupytext.read(folder / OPENING, fmt="py:percent").cells
    found = {path.stem: jupytext.read(path, fmt="py:percent").cells for path in paths}
    return [Assignment(name, [title, *opening, *rest]) for name, (title, *rest) in found.items()]
