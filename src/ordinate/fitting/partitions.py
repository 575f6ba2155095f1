"""Prepares partitions for the solver, as `assembly.prepare` does for rows in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ordinate._utils.progress import progress
from ordinate.core import Levels
from ordinate.data import Omissions, Outcome
from ordinate.fitting.assembly import assemble
from ordinate.fitting.fit import Fit
from ordinate.fitting.inventory import Inventory, Partitions, Read, settle
from ordinate.fitting.specification import Prepared, Specification, solver_rows
from ordinate.formula import Matrices, Predictor
from ordinate.solver import Rows
from ordinate.solver.partitioned_rows import PartitionedRows


def fit_partitions(specification: Specification, parts: list[Any], read: Read) -> Fit:
    """Each part is a task whose result yields pieces, and `read` makes a batch of a piece."""
    specification.refuse_unsupported(is_partitioned=True)
    terms, partitions, predictor = specification.terms, Partitions(parts, read), None
    if (found := partitions.total(partial(Inventory.of, terms))) is None:
        # No partition gave a batch, so this refuses the data for having no rows.
        Omissions().announce(0)
    found.omissions.announce(found.rows)
    weights = np.array(list(found.weights.values()), float)
    outcome = specification.outcome(found.labels(), len(weights), weights, found.rows, found.omissions)
    if terms is not None:
        predictor = Predictor.learn(terms, found.examples, found.rows, settle(terms, partitions, found))[0]
    unit = specification.weight_unit(weights, found.rows)
    encode = partial(_encode, read, predictor, outcome, unit)
    with progress(f"fitting {found.rows:,} rows", None, True, "pass") as bar:
        counts = np.bincount(outcome.ranks, weights / unit)
        source = PartitionedRows(parts, encode, counts, found.rows, bar.update)
        return assemble(specification, Prepared(source, outcome, predictor, found.rows, found.omissions))


def _encode(
    read: Read, predictor: Predictor | None, whole: Outcome, unit: float, part: Iterable[Any]
) -> Iterator[tuple[Rows, Any]]:
    observed = Levels(whole.scale.labels[whole.observed])
    for batch in filter(len, map(read, part)):
        inputs = (
            predictor.matrices(batch.features, is_checked=False).dense()
            if predictor
            else Matrices(batch.features)
        )
        weight = None if batch.weight is None else batch.weight / unit
        yield solver_rows(batch, inputs, replace(whole, ranks=observed.encode(batch.labels), weight=weight))
