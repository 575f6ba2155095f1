"""What the flags of `fit` and `compare` ask for: which columns to read, and how to fit a model to them."""

from __future__ import annotations

import re
import shlex
from argparse import Namespace
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import pandas as pd

from ordinate.cli.audience import Audience
from ordinate.data import column_kind, fold, is_free_text, is_row_number, refuse_identifier, whole_labels
from ordinate.errors import InputError, listing, warn
from ordinate.fitting import Specification
from ordinate.formula import ParsedFormula, Terms, parse_parts, variables_of
from ordinate.io.reading import TableFile
from ordinate.io.reading.columns import Expected
from ordinate.models.linear.from_formula import fit_frame
from ordinate.solver import Settings

_SETTINGS = ("family", "link", "thresholds", "alpha", "l1_ratio")
_LINEAR_ONLY = ("formula", *_SETTINGS, "nominal", "scale", "cluster", "errors", "quadrature_points")
_ROLES = ("frequency_weights", "sampling_weights", "cluster")
_MOST_UNASKED_CATEGORIES = 200
_NAME = re.compile(r"`([^`]+)`|([\w.]+)(?![\w.(])")


@dataclass(frozen=True)
class Recipe:
    arguments: Namespace
    formula: ParsedFormula
    levels: list[Any] | None
    audience: Audience = field(default_factory=Audience)

    @classmethod
    def of(cls, arguments: Namespace, file: TableFile) -> Recipe:
        roles = {role: (name := getattr(arguments, role)) and file.find(name) for role in _ROLES}
        dropped = {file.find(name) for name in arguments.drop}
        aside = {file.find(name) for name in (arguments.group, arguments.time) if name}
        columns = tuple(name for name in file.names if name not in dropped | aside)
        if arguments.formula:
            # Names are taken as the formula spells them, so that the dot does not bring them in a second time.
            exact = [quoted or bare for quoted, bare in _NAME.findall(arguments.formula)]
            typed = {fold(name): name for name in exact if name not in file.names}
            columns = tuple(name if name in exact else typed.get(fold(name), name) for name in columns)
            formula = ParsedFormula.of(
                arguments.formula, arguments.nominal, arguments.scale, columns, **roles
            )
            if clash := dropped & {file.find(name) for name in formula.needed_columns()}:
                raise InputError(f"{listing(clash)} is both in the model and in --drop. Choose one.")
        else:
            target = file.find(arguments.target)
            others = [name for name in columns if name not in (target, *roles.values())]
            suffix, nominal, dispersion = parse_parts(arguments.nominal, arguments.scale, others)
            spelled = {file.find(name): name for name in variables_of([*nominal, *dispersion])}
            location = Terms.of_columns(spelled.get(name, name) for name in others).location
            formula = ParsedFormula(
                f"{target} ~ .{suffix}", target, Terms(location, nominal, dispersion), **roles
            )
        return cls(arguments, formula, _levels(arguments.levels))

    def wanted(self, file: TableFile) -> dict[str, Expected]:
        forced = {file.find(name) for name in self.arguments.categorical}
        columns: dict[str, Expected] = {
            name: "category" if file.find(name) in forced else None for name in self.formula.needed_columns()
        }
        if self.levels is not None:
            columns[self.formula.target] = self.levels
        return columns | ({self.formula.weights: "number"} if self.formula.weights else {})

    def read(self, file: TableFile, holds_out: bool) -> tuple[Recipe, pd.DataFrame]:
        """If any rows are to be held out, it also finds which belong together."""
        frame = file.without_padding(file.read(self.wanted(file)))
        target = self.formula.target
        recipe, frame = self.checked_against(frame), frame.assign(**{target: whole_labels(frame[target])})
        if not holds_out:
            return recipe, frame
        audience, frame = Audience.of(self.arguments, recipe.formula, file, frame)
        return replace(recipe, audience=audience), frame

    def checked_against(self, frame: pd.DataFrame) -> Recipe:
        """Refuses unordered labels and unusable columns, with flags as the remedy. Drops terms that `frame` lacks."""
        formula, target = self.formula, frame[self.formula.target]
        is_ordered = getattr(target.dtype, "ordered", False)
        if self.levels is None and column_kind(target) != "number" and not is_ordered:
            found = [f'"{label}"' if "," in str(label) else str(label) for label in target.dropna().unique()]
            typed = ",".join(found[:20]) + ",..." * (len(found) > 20)
            raise InputError(
                f"The labels of {formula.target!r} have no known order. Give it, lowest first, by rearranging "
                f"--levels {shlex.quote(typed)}"
            )
        terms = tuple(term for term in formula.terms.location if term[0].is_code or term[0].text in frame)
        for name in [term[0].text for term in terms] if self.arguments.target else []:
            column = frame[name]
            if column.isna().all():
                raise InputError(f"The column {name!r} is empty. Leave it out with --drop {name!r}.")
            if is_free_text(column) and (
                self.arguments.model != "linear" or self.arguments.command == "compare"
            ):
                continue
            if column_kind(column) == "category":
                distinct = column.nunique()
                refuse_identifier(
                    name,
                    distinct,
                    column.count(),
                    f" with --drop {name!r}"
                    + ", learn from its words with --model ensemble" * is_free_text(column),
                )
                is_asked = fold(name) in map(fold, self.arguments.categorical)
                if distinct > _MOST_UNASKED_CATEGORIES and not is_asked and self.arguments.model == "linear":
                    raise InputError(
                        f"The column {name!r} has {distinct:,} different values, each of which would get a coefficient. "
                        f"Leave it out with --drop {name!r}, or keep it with --categorical."
                    )
            elif is_row_number(column):
                warn(
                    f"The column {name!r} looks like an identifier, but is used as a number. To leave it out: --drop {name!r}."
                )
        return replace(self, formula=replace(formula, terms=replace(formula.terms, location=terms)))

    def refuse_linear_options(self, kind: str) -> None:
        options = [name for name in _LINEAR_ONLY if (name, kind) != ("link", "boosting")]
        given = [name for name in options if getattr(self.arguments, name) is not None]
        if given and kind != "linear":
            flags = listing(f"--{name.replace('_', '-')}" for name in given)
            raise InputError(
                f"{flags} is for the linear model, not for {kind}. Drop it; --target and --drop choose columns."
            )

    def specification(self) -> Specification:
        pairs = zip(_SETTINGS, astuple(Settings()), strict=True)
        settings = Settings(*(getattr(self.arguments, name) or default for name, default in pairs))
        return Specification.of_formula(
            self.formula, settings, self.levels, self.arguments.quadrature_points, self.arguments.errors
        )

    def fit(self, kind: str, frame: Any) -> Any:
        if kind == "linear":
            return fit_frame(self.specification(), self.formula, frame)
        from ordinate.models.learners.ensemble import OrdinalEnsemble
        from ordinate.models.learners.estimators import OrdinalBoosting, OrdinalMLP

        if (unlabelled := frame[self.formula.target].isna()).any():
            warn(
                f"{unlabelled.sum():,} of {len(frame):,} rows are left out, as {self.formula.target!r} is missing."
            )
            frame = frame[~unlabelled]
        options = {"link": self.arguments.link} if kind == "boosting" and self.arguments.link else {}
        learner = {"boosting": OrdinalBoosting, "mlp": OrdinalMLP, "ensemble": OrdinalEnsemble}[kind]
        model = learner(levels=self.levels, random_state=self.arguments.seed, verbose=True, **options)
        held_out = {"groups": self.audience.groups(frame), "time": self.audience.times(frame)}
        return model.fit(
            frame[self.formula.terms.variables()], frame[self.formula.target], self.weights(frame), **held_out
        )

    def without_text(self, frame: pd.DataFrame) -> Recipe:
        """For the linear model, beside learners that read the text."""
        terms = self.formula.terms
        texts = [
            term for term in terms.location if self.arguments.target and is_free_text(frame[term[0].text])
        ]
        if texts:
            warn(f"The linear model goes without the free text of {listing(term[0].text for term in texts)}.")
        location = tuple(term for term in terms.location if term not in texts)
        return replace(self, formula=replace(self.formula, terms=replace(terms, location=location)))

    def labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that have a label and a weight."""
        has_weight = self.weights(frame) > 0 if self.formula.weights else True
        return frame[frame[self.formula.target].notna() & has_weight]

    def weights(self, frame: pd.DataFrame) -> Any:
        return frame[self.formula.weights] if self.formula.weights else None


def _levels(labels: list[str] | None) -> list[Any] | None:
    """Numbers if they all look like numbers, to match the labels as the file's reader gives them."""
    if labels is None or not all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", label) for label in labels):
        return labels
    values = [float(label) for label in labels]
    return [int(value) for value in values] if all(value.is_integer() for value in values) else values
