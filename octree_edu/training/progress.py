"""How ``fit`` shows its progress: a bar, and in a notebook a live curve too."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

Callback = Callable[[list[dict]], object]  # called with the history so far


class Stopwatch:
    """Starts when it is made."""

    def __init__(self) -> None:
        self.wall, self.cpu = time.perf_counter(), time.process_time()

    def read(self) -> dict[str, float]:
        """The time since then, as a table's two columns of cost."""
        return {
            "seconds": round(time.perf_counter() - self.wall, 1),
            "CPU seconds": round(time.process_time() - self.cpu, 1),
        }


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


@contextmanager
def reporting(progress: bool | Callback, steps: int) -> Iterator[Callback]:
    """The function to call with the history, for ``fit``'s ``progress`` argument."""
    if callable(progress):
        yield progress
        return
    if not progress:
        yield lambda history: None
        return
    if _in_notebook():
        from ..viz import LiveCurve

        with closing(LiveCurve(steps)) as curve:
            yield curve.update
        return

    from tqdm import tqdm

    with tqdm(total=steps, unit="step") as bar:

        def report(history: list[dict]) -> None:
            bar.set_postfix({name: value for name, value in history[-1].items() if name != "step"}, False)
            bar.update(len(history) - bar.n)

        yield report
