"""Grade a submission in a process of its own, so that a crash or an endless loop costs one question only.

The worker reports each step as failed before it starts it, and corrects that afterwards. If it dies or hangs,
the report stands, and a new worker carries on with the other steps. This guards against accidents. It is no
sandbox: the student's code runs with the grader's rights.
"""

import ast
import hashlib
import multiprocessing
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import psutil

HIDDEN_CASES = 2
PATIENCE = 60  # CPU seconds for one statement or one run of a check. A busy machine costs nobody marks
STOPPED = "Your code ended Python, ran out of memory or did not finish. Is there an endless loop?"

Step = int | tuple[str, int]  # a statement's number, or a question and a seed


def seeds_of(question: str, secret: int) -> list[int]:
    """The seed of the public check, and then those of the hidden cases."""
    digests = (hashlib.sha256(f"{secret} {question} {case}".encode()) for case in range(HIDDEN_CASES))
    return [0, *(int(digest.hexdigest(), 16) for digest in digests)]


def fault(namespace: dict[str, Any], checks: str, question: str, seed: int) -> str:
    """What is wrong with the student's function on one case; empty if it passes."""
    if not callable(answer := namespace.get(question)):
        return f"Your notebook defines no function {question}. Does its cell run without an error?"
    verdict = getattr(import_module(checks), f"check_{question}")(answer, seed)
    return "" if verdict else repr(verdict)[:2000]


def grade(
    cells: Sequence[str], checks: str, questions: Sequence[str], secret: int, patience: float = PATIENCE
) -> dict[str, dict[str, str]]:
    """For each question, the "public" and the "hidden" fault. The marks are earned if the latter is empty."""
    cases = {question: seeds_of(question, secret) for question in questions}
    faults: dict[Step, str] = {}
    context, finished = multiprocessing.get_context("spawn"), False
    while not finished:
        known = dict(faults)
        ours, theirs = context.Pipe(duplex=False)
        worker = context.Process(target=_work, args=(theirs, cells, checks, cases, known))
        worker.start()
        theirs.close()
        try:
            with ours, suppress(EOFError, TimeoutError, psutil.NoSuchProcess):
                ours.recv()  # it has loaded torch, which is not the student's time
                while report := _receive(ours, psutil.Process(worker.pid), patience):
                    faults.update(report)
                finished = True
        finally:
            worker.kill()
            worker.join()
        if not finished and faults == known:
            raise RuntimeError(f"The grader cannot start: check that python can import {checks}.")

    def first(question: str, seeds: list[int]) -> str:
        return next(filter(None, (faults[question, seed] for seed in seeds)), "")

    return {name: {"public": faults[name, 0], "hidden": first(name, seeds)} for name, seeds in cases.items()}


def _receive(pipe: Any, worker: psutil.Process, patience: float) -> dict[Step, str]:
    spent, began = sum(worker.cpu_times()[:2]), time.monotonic()
    while not pipe.poll(0.2):
        # Code that sleeps or waits for ever uses no CPU, so the clock has a say too.
        if sum(worker.cpu_times()[:2]) - spent > patience or time.monotonic() - began > 5 * PATIENCE:
            raise TimeoutError
    return pipe.recv()


def _work(
    pipe: Any, cells: Sequence[str], checks: str, cases: dict[str, list[int]], faults: dict[Step, str]
) -> None:
    import torch
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    import_module(checks)
    torch.set_num_threads(1)  # more would use up the CPU seconds sooner
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))  # for %%time and such
    sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    pipe.send({})

    for number, step in enumerate(_steps(cells, list(cases), shell)):
        if isinstance(step, str):
            for seed in cases[step]:
                if (step, seed) not in faults:
                    pipe.send({(step, seed): STOPPED})
                    try:
                        faults[step, seed] = fault(shell.user_ns, checks, step, seed)
                    except Exception as error:
                        faults[step, seed] = f"The check could not read your result: {error!r}"
                    pipe.send({(step, seed): faults[step, seed]})
                if faults[step, seed]:
                    break
        elif not faults.get(number):
            pipe.send({number: STOPPED})
            with suppress(Exception, SystemExit):
                exec(compile(ast.Module([step], []), "<notebook>", "exec"), shell.user_ns)
            pipe.send({number: ""})
    pipe.send({})


def _steps(cells: Sequence[str], questions: list[str], shell: Any) -> list[ast.stmt | str]:
    """The notebook's statements, one by one, so that a failed try-out does not take a definition with it.

    A question's name stands where its check is last called, or else at the end. So it is marked as the
    student saw it, even if a later cell gives the name of one of its helpers to something else.
    """
    steps: list[ast.stmt | str] = []
    for cell in cells:
        with suppress(SyntaxError, ValueError):
            for statement in ast.parse(shell.transform_cell(cell)).body:
                checked = [name for name in questions if f"checks.check_{name}(" in ast.unparse(statement)]
                steps = [step for step in steps if step not in checked] + (checked or [statement])
    steps += [name for name in questions if name not in steps]
    return steps[: max(map(steps.index, questions)) + 1]
