"""What the flags of `fit` and `compare` ask for: which columns to read, and how to fit a model to them."""

import re
from argparse import Namespace
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import pandas as pd

from ordinate.cli.audience import Audience
from ordinate.cli.codebook import numbered
from ordinate.cli.messages import as_list
from ordinate.cli.options import as_terms, levels_of, sampling_of
from ordinate.cli.predictors import announce_left_out, reason_to_leave_out
from ordinate.data import (
    Codebook,
    column_kind,
    fold,
    is_free_text,
    whole_labels,
    wording_of,
)
from ordinate.errors import InputError, listing, warn
from ordinate.fitting import Sampling, Specification
from ordinate.formula import ParsedFormula, Terms, parse_parts, variables_of
from ordinate.io.reading import TableFile
from ordinate.io.reading.columns import Expected
from ordinate.io.reading.non_answers import refuse_stray_codes
from ordinate.models.linear.from_formula import fit_frame
from ordinate.solver import Settings

_SETTINGS = ("family", "link", "thresholds", "alpha", "l1_ratio")
_DESIGN = ("strata", "population_size", "subpopulation", "replicate_weights", "replicate_scale")
_LINEAR_ONLY = (
    "formula",
    *_SETTINGS,
    "nominal",
    "scale",
    "cluster",
    "errors",
    "quadrature_points",
    "bias_reduction",
    *_DESIGN,
)
_ROLES = ("frequency_weights", "sampling_weights", "cluster")
_NAME = re.compile(r"`([^`]+)`|([\w.]+)(?![\w.(])")


@dataclass(frozen=True)
class Recipe:
    arguments: Namespace
    formula: ParsedFormula
    levels: list[Any] | None
    audience: Audience = field(default_factory=Audience)
    sampling: Sampling = field(default_factory=Sampling)
    codebook: Codebook = field(default_factory=lambda: Codebook({}))

    @classmethod
    def of(cls, arguments: Namespace, file: TableFile) -> Recipe:
        roles: dict[str, Any] = {
            role: (name := getattr(arguments, role)) and file.find(name) for role in _ROLES
        }
        arguments.nominal, arguments.scale = (
            as_terms(each, file) for each in (arguments.nominal, arguments.scale)
        )
        dropped = {file.find(name) for name in arguments.drop}
        sampling = sampling_of(arguments, file)
        aside = {file.find(name) for name in (arguments.group, arguments.time, *sampling.columns()) if name}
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
            asked = {file.find(name) for name in arguments.categorical}
            aside = {target, *roles.values(), *set(file.tool_columns) - asked}
            others = [name for name in columns if name not in aside]
            suffix, nominal, dispersion = parse_parts(arguments.nominal, arguments.scale, others)
            spelled = {file.find(name): name for name in variables_of([*nominal, *dispersion])}
            location = Terms.of_columns(spelled.get(name, name) for name in others).location
            formula = ParsedFormula(
                f"{target} ~ .{suffix}", target, Terms(location, nominal, dispersion), **roles
            )
        return cls(arguments, formula, levels_of(arguments.levels), sampling=sampling)

    def wanted(self, file: TableFile) -> dict[str, Expected]:
        forced = {file.find(name) for name in self.arguments.categorical}
        columns: dict[str, Expected] = {
            name: "category" if file.find(name) in forced else None for name in self.formula.needed_columns()
        }
        columns |= {name: None for name in self.sampling.columns() if name not in columns}
        if self.levels is not None:
            columns |= dict.fromkeys(self.formula.outcome_columns, self.levels)
        return columns | ({self.formula.weights: "number"} if self.formula.weights else {})

    def read(self, file: TableFile, holds_out: bool) -> tuple[Recipe, pd.DataFrame]:
        """If any rows are to be held out, it also finds which belong together."""
        frame = file.without_padding(file.read(self.wanted(file)))
        if holds_out and self.formula.bounds:
            raise InputError(
                "Held-out scores need one level for each row, and this outcome has ranges. Use fit, without --report or --coverage."
            )
        recipe, frame = self.settled(file, frame)
        frame = frame.assign(**{name: whole_labels(frame[name]) for name in self.formula.outcome_columns})
        if (strata := self.sampling.strata) and (cluster := self.formula.cluster):
            # Folds must tell one stratum's first unit from another's.
            frame[cluster] = (
                frame.groupby([strata, cluster], observed=True).ngroup().where(lambda codes: codes >= 0)
            )
        if not holds_out:
            return recipe, frame
        audience, frame = Audience.of(self.arguments, recipe.formula, file, frame)
        return replace(recipe, audience=audience), frame

    def settled(
        self, file: TableFile, frame: pd.DataFrame, is_whole: bool = True
    ) -> tuple[Recipe, pd.DataFrame]:
        """Chooses the predictors, and turns ratings and ticks into numbers. Unless it `is_whole`, `frame` has only some rows."""
        formula, arguments, ticks = self.formula, self.arguments, dict[str, list[str]]()
        asked = {name for name in frame if file.find(name) in map(file.find, arguments.categorical)}
        if arguments.target:
            special = {*asked, *variables_of([*formula.terms.nominal, *formula.terms.dispersion])}
            names = [name for name in variables_of(formula.terms.location) if name in frame]
            frame, ticks = file.with_choices(frame, [name for name in names if name not in special])
            names = [each for name in names for each in ticks.get(name, [name])]
            in_use = {
                *names,
                *formula.columns(),
                *map(file.find, filter(None, [*arguments.drop, arguments.group, arguments.time])),
            }
            reasons = {name: "the tool's own" for name in file.tool_columns if name not in in_use}
            reasons |= {
                name: reason
                for name in names
                if name not in special and (reason := reason_to_leave_out(frame[name], arguments, is_whole))
            }
            announce_left_out(reasons)
            location = Terms.of_columns(name for name in names if name not in reasons).location
            formula = replace(formula, terms=replace(formula.terms, location=location))
            frame = frame[list(dict.fromkeys([*formula.columns(), *self.sampling.columns()]))]
        if not arguments.keep_non_answers:
            coded = formula.terms.coded_variables()
            measured = [name for name in formula.terms.variables() if name not in {*coded, *asked}]
            refuse_stray_codes(
                frame[list(dict.fromkeys(formula.outcome_columns * (self.levels is None) + measured))]
            )
        for name in formula.outcome_columns:
            self._require_order(frame[name], file.answers.get(name, {}))
        file.non_answers.announce()
        codebook = numbered(
            arguments, formula, file, frame, {name for own in ticks.values() for name in own}, asked
        )
        return replace(self, formula=formula, codebook=codebook), frame

    def _require_order(self, target: pd.Series, codes: dict[str, float]) -> None:
        if (
            self.levels is not None
            or column_kind(target) == "number"
            or getattr(target.dtype, "ordered", False)
        ):
            return
        found = [label for label in codes if (target == label).any()] or list(target.dropna().unique())
        remedy = f"Give it, lowest first, by rearranging --levels {as_list(found[:20] + ['...'] * (len(found) > 20))}"
        for odd in found if 3 < len(found) <= 12 else ():
            if wording_of(label for label in found if label != odd):
                remedy = f"If {odd!r} is no answer, pass --missing {as_list([odd])}. Otherwise g{remedy[1:]}"
                break
        raise InputError(f"The labels of {target.name!r} have no known order. {remedy}")

    def inside(self, frame: pd.DataFrame) -> tuple[Recipe, pd.DataFrame]:
        """For the refits to some of the rows, which need no design: the subpopulation, as a plain table."""
        if name := self.sampling.subpopulation:
            frame = frame[frame[name] == 1].reset_index(drop=True)
        return replace(self, sampling=Sampling()), frame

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
        specification = Specification.of_formula(
            self.formula, settings, self.levels, self.arguments.quadrature_points, self.arguments.errors
        )
        return replace(specification, bias_reduction=bool(self.arguments.bias_reduction))

    def fit(self, kind: str, frame: Any) -> Any:
        if kind == "linear":
            return fit_frame(self.specification(), self.formula, frame, self.sampling)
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
