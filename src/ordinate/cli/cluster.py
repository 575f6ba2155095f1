"""The command on many files, with Dask."""

import logging
import tempfile
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from ordinate._utils import extras
from ordinate._utils.progress import progress
from ordinate.cli.inputs import FileFrames, Work, openers
from ordinate.cli.recipe import Recipe
from ordinate.data import column_kind, fold, is_free_text, is_identifier, refuse_identifier, wording_of
from ordinate.errors import InputError
from ordinate.io.reading import TableFile
from ordinate.io.reading.columns import Expected
from ordinate.models.linear.formula_model import FormulaModel
from ordinate.partitioned.graph import identity, task, total

extras.require("Fitting to a folder or glob, or on a cluster,", "distributed")


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    import dask
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if scheduler is None:
            routes = ("distributed.scheduler.http.routes", "distributed.worker.http.routes")
            stack.enter_context(dask.config.set({name: [] for name in routes}))
            # A failed task reaches the user as one message, so the workers need not print it too.
            logging.getLogger("distributed").setLevel(logging.CRITICAL)
            cluster = LocalCluster(
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                worker_dashboard_address="127.0.0.1:0",
                threads_per_worker=1,
                silence_logs=logging.CRITICAL,
                local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
            )
            scheduler = stack.enter_context(cluster)
        yield stack.enter_context(Client(scheduler, timeout=10))


def fit(recipe: Recipe, file: TableFile) -> tuple[Recipe, FormulaModel]:
    from ordinate.fitting.partitions import fit_partitions

    arguments = recipe.arguments
    if (
        arguments.model != "linear"
        or arguments.report
        or arguments.coverage is not None
        or arguments.decode == "kappa"
    ):
        raise InputError(
            "Only the linear model runs on partitions, without --report, --coverage or kappa. Give those one file."
        )
    recipe.sampling.refuse_partitions()
    recipe.specification().refuse_unsupported(is_partitioned=True)
    wanted = recipe.wanted(file)
    # The first file is the one that has been opened, which keeps the labels that it shows.
    first = _first_values(chain(file.batches(list(wanted.items())), *_frames(recipe, file, wanted)))
    with connected(arguments.scheduler):
        # Its first values settle each column's type; all the files settle how its categories are spelled and ordered.
        known = _commonest_spellings(recipe, file, _open_categories(recipe, file, first))
        for name, labels in known.items():
            wording = wording_of(labels.values())
            dtype = pd.CategoricalDtype(list(wording.steps if wording else labels.values()), bool(wording))
            first[name] = first[name].astype(object).map(fold, "ignore").map(labels).astype(dtype)
        recipe, first = recipe.settled(file, first, is_whole=False)
        formula, given = recipe.formula, wanted
        wanted = {name: given.get(name) or column_kind(first[name]) for name in formula.columns()}
        for name in wanted:
            if wanted[name] == "category" and (name in known or first[name].cat.ordered):
                wanted[name] = list(known[name].values()) if name in known else given[name]
        if recipe.levels is None and formula.target in known:
            recipe = replace(recipe, levels=list(first[formula.target].cat.categories))
        parts = [task(partial(identity, each)) for each in _frames(recipe, file, wanted, formula.target)]
        return recipe, FormulaModel(fit_partitions(recipe.specification(), parts, formula.batch))


def _open_categories(recipe: Recipe, file: TableFile, first: pd.DataFrame) -> list[str]:
    """The columns of categories whose labels neither the flags nor the file's own codes have settled."""
    wanted, chosen = recipe.wanted(file), recipe.formula.terms.variables() if recipe.arguments.target else ()
    unusable = [name for name in chosen if is_free_text(first[name]) or is_identifier(first[name])]
    return [
        name
        for name, column in first.items()
        if column_kind(column) == "category"
        and not isinstance(wanted[name], list)
        and name not in (*unusable, recipe.formula.cluster)
        and (not column.cat.ordered or (name not in file.answers and wording_of(column.cat.categories)))
    ]


def _commonest_spellings(recipe: Recipe, file: TableFile, names: list[str]) -> dict[str, dict[str, Any]]:
    """For each column, its labels in all the files, by their folded form."""
    known: dict[str, dict[str, Any]] = {name: {} for name in names}
    if names:
        parts = [
            task(partial(identity, each)) for each in _frames(recipe, file, dict.fromkeys(names, "category"))
        ]
        for (name, label), _ in total(_spellings, parts).compute().most_common():
            known[name].setdefault(fold(label), label)
    return known


def _frames(
    recipe: Recipe, file: TableFile, columns: Mapping[str, Expected], target: str | None = None
) -> list[FileFrames]:
    names = file.names if recipe.arguments.target else None
    return [
        FileFrames(opener, list(columns.items()), target, names)
        for opener in openers(recipe.arguments, recipe.codebook)
    ]


def _first_values(batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Each column from the first batch in which it is not empty. A batch is read only if one still is."""
    columns: dict[str, pd.Series] = {}
    for batch in batches:
        columns |= {
            name: column
            for name, column in batch.items()
            if name not in columns or columns[name].isna().all()
        }
        if all(column.notna().any() for column in columns.values()):
            break
    if not columns:
        raise InputError("The files have no rows.")
    return pd.DataFrame({name: column.reset_index(drop=True) for name, column in columns.items()})


def _spellings(frames: Iterable[pd.DataFrame]) -> Counter:
    counts: Counter = Counter()
    for frame in frames:
        for name in frame:
            counts.update({(name, label): count for label, count in frame[name].value_counts().items()})
        for name, distinct in Counter(name for name, _ in counts).items():
            refuse_identifier(name, distinct, remedy=f" with --drop {name!r}")
    return counts


def mapped(arguments: Namespace, files: list[FileFrames], work: Work) -> Iterator[Any]:
    """All that `work` yields, in order, with only a few files' results on the cluster at a time."""
    with (
        connected(arguments.scheduler) as client,
        progress(arguments.command, len(files), True, "file") as bar,
    ):
        ahead, running = max(sum(client.nthreads().values()), 1), deque[Any]()
        for place in range(len(files) + ahead):
            if place < len(files):
                running.append(client.submit(partial(_work_on_file, work, files[place]), pure=False))
            if place >= ahead:
                yield from running.popleft().result()
                bar.update()


def _work_on_file(work: Work, frames: FileFrames) -> list[Any]:
    return [result for batch in frames for result in work(batch)]
