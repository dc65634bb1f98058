"""The link to otter, which would run a whole submission in one kernel and with no limit on time."""

from typing import Any

from nbformat import v4
from otter.plugins import AbstractOtterPlugin

from .grading import grade


class Grader(AbstractOtterPlugin):
    def before_execution(self, submission: Any) -> Any:
        """Grade the submission, and hand otter a notebook of the outcome for its test files to read."""
        cells = [cell.source for cell in submission.cells if cell.cell_type == "code"]
        return v4.new_notebook(cells=[v4.new_code_cell(f"faults = {grade(cells, **self.plugin_config)!a}")])
