"""Profiles: the tolerances that turn a measurement into a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from opfarm_results.records.case_info import is_extension
from opfarm_results.records.records import Run
from opfarm_suites.dtypes import TYPE_NAMES
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.files.decoding import parse_toml, read_text
from opfarm_suites.files.forms import TEXT, Form, Limit, OneOrMore, Text, at, one_of, read_by, versioned
from opfarm_suites.globs import matches_folded
from opfarm_suites.names import N, Names
from opfarm_suites.reference.expected import Allowance
from opfarm_suites.spelling import respelt_word
from opfarm_suites.tensor import DType

MAX_RULES = 5000


class Policy(StrEnum):
    PASS = "pass"
    MEASURE = "measure"
    """A flushed subnormal is held against the budget like any other error."""
    FAIL = "fail"


@dataclass(frozen=True)
class FlatLimit:
    value: float
    absolute: bool
    origin: str


@dataclass(frozen=True)
class Terms:
    """How one case is judged on one target."""

    allowance: Allowance | None
    """An allowance of None permits no difference at all."""
    floats: FlatLimit | None = None
    """This limit replaces the allowance on float outputs, as `integers` does on integer ones."""
    integers: FlatLimit | None = None
    signed_zero: Policy = Policy.PASS
    subnormals: Policy = Policy.PASS
    unspecified: Policy = Policy.PASS


@dataclass(frozen=True)
class Rule:
    operators: tuple[str, ...] = ("*",)
    rows: tuple[str, ...] = ("*",)
    dtypes: tuple[str, ...] = ("*",)
    on: tuple[tuple[str, tuple[str, ...]], ...] = ()
    limit: FlatLimit | None = None
    signed_zero: Policy | None = None
    subnormals: Policy | None = None
    unspecified: Policy | None = None

    def covers_target(self, dimensions: Mapping[str, str]) -> bool:
        return all(key in dimensions and matches_folded(dimensions[key], globs) for key, globs in self.on)

    def covers_row(self, row: str) -> bool:
        return matches_folded(row, self.rows)

    def apply(self, terms: Terms, operator: str, row: str, dtype: DType) -> Terms:
        if not (
            matches_folded(operator, self.operators)
            and matches_folded(dtype, self.dtypes)
            and self.covers_row(row)
        ):
            return terms
        # A blanket "2 ULP" must not excuse a wrong comparison, index or integer sum.
        meant_for_integers = (
            operator.casefold() in self.operators
            or row.casefold() in self.rows
            or (not dtype.is_float and not matches_folded(DType.FLOAT32, self.dtypes))
        )
        return Terms(
            terms.allowance,
            floats=self.limit or terms.floats,
            integers=self.limit if self.limit and meant_for_integers else terms.integers,
            signed_zero=self.signed_zero or terms.signed_zero,
            subnormals=self.subnormals or terms.subnormals,
            unspecified=self.unspecified or terms.unspecified,
        )


@dataclass(frozen=True)
class Profile:
    name: str
    base: Terms
    rules: tuple[Rule, ...] = ()
    """Each setting comes from the last rule that matches and gives it."""
    source: str | None = None
    """The TOML text, where it is a user's file."""
    path: str = field(default="", compare=False)
    """Where that file lies, if it was named for this report. A run's own lies in the run's folder."""

    def on(self, dimensions: Mapping[str, str]) -> "Profile":
        """This profile with only the rules that cover a target, given its `selectors.facts_of`."""
        if not self.rules:
            return self
        return replace(self, rules=tuple(rule for rule in self.rules if rule.covers_target(dimensions)))

    def terms(self, operator: str, row: str, dtype: DType, has_tolerance: bool) -> Terms:
        """How a case is judged. The profile must first be narrowed to one target, with `on`.

        A case's own tolerance replaces the budget, and holds for flushes too unless a rule says otherwise.
        """
        base = self.base
        if base.allowance is Allowance.WEBNN and is_extension(operator, row, dtype):
            base = BUILT_IN["default"].base  # WPT has no budget for what WebNN lacks.
        terms = replace(base, subnormals=Policy.MEASURE) if has_tolerance else base
        for rule in self.rules:
            terms = rule.apply(terms, operator, row, dtype)
        return (
            replace(terms, allowance=Allowance.CASE, floats=None, integers=None) if has_tolerance else terms
        )


BUILT_IN = {
    profile.name: profile
    for profile in (
        Profile("default", Terms(Allowance.DEFAULT)),
        Profile("webnn", Terms(Allowance.WEBNN, subnormals=Policy.MEASURE)),
        Profile("wgsl", Terms(Allowance.WGSL)),
        Profile(
            "exact", Terms(None, signed_zero=Policy.FAIL, subnormals=Policy.MEASURE, unspecified=Policy.FAIL)
        ),
    )
}
PROFILE_NAMES = Names("profile", BUILT_IN)


def load_profile(name_or_path: str) -> Profile:
    if name_or_path in BUILT_IN:
        return BUILT_IN[name_or_path]
    path = profile_path(name_or_path)
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return parse_profile(name_or_path, read_text(path))
    return BUILT_IN[PROFILE_NAMES.find(name_or_path)]


def profile_path(name: str) -> Path:
    """A report's command names the file from `~`, within quotes that keep a shell from expanding that."""
    return Path(name).expanduser() if name.startswith("~/") else Path(name)


def profile_of(run: Run) -> Profile:
    """The profile that a run was launched with. It reads no file, so it works on any machine."""
    if run.profile_source is not None:
        return parse_profile(run.profile, run.profile_source)
    if run.profile not in BUILT_IN:
        raise unknown("profile", run.profile, BUILT_IN)
    return BUILT_IN[run.profile]


_PassOrFail = Annotated[Policy, one_of("policy", (Policy.PASS, Policy.FAIL))]


class _SettingsForm(Form):
    ulp: Limit | None = None
    absolute: Limit | None = None
    signed_zero: _PassOrFail | None = None
    subnormals: Annotated[Policy, one_of("policy", Policy)] | None = None
    unspecified: _PassOrFail | None = None

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if self.ulp is not None and self.absolute is not None:
            raise ValueError(
                "gives both ulp and absolute. Choose one: stored maxima cannot say which each element met."
            )
        return self

    def as_rule(self, origin: str) -> Rule:
        value = self.absolute if self.ulp is None else self.ulp
        return Rule(
            limit=None if value is None else FlatLimit(value, self.ulp is None, origin),
            signed_zero=self.signed_zero,
            subnormals=self.subnormals,
            unspecified=self.unspecified,
        )


def _glob_over(names: Names[N], glob: JsonValue) -> str:
    """A glob that matches some of the names as it stands, or else once its word is respelt."""
    text = TEXT.validate_python(glob)

    def matches(glob: str) -> bool:
        return any(matches_folded(name, (glob.casefold(),)) for name in names)

    if matches(text) or matches(text := respelt_word(text, names)):
        return text
    raise unknown(names.kind, text, map(str, names))


def _operator_glob(glob: JsonValue) -> str:
    from opfarm_suites.operators import OPERATOR_NAMES

    return _glob_over(OPERATOR_NAMES, glob)


class _RuleForm(_SettingsForm):
    operator: OneOrMore[Annotated[str, read_by(_operator_glob)]] = ("*",)
    row: OneOrMore[Text] = ("*",)
    dtype: OneOrMore[Annotated[str, read_by(partial(_glob_over, TYPE_NAMES))]] = ("*",)
    on: dict[str, OneOrMore[Text]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        if self.model_fields_set.isdisjoint(_SettingsForm.model_fields):
            raise ValueError(f"sets nothing. Give it one of: {', '.join(_SettingsForm.model_fields)}.")
        return self

    def as_rule(self, origin: str) -> Rule:
        return replace(
            super().as_rule(origin),
            operators=_folded(self.operator),
            rows=_folded(self.row),
            dtypes=_folded(self.dtype),
            on=tuple((key.casefold(), _folded(globs)) for key, globs in self.on.items()),
        )


class _ProfileForm(_SettingsForm):
    base: Annotated[str, one_of("built-in profile", BUILT_IN)] = "default"
    rule: OneOrMore[_RuleForm] = Field(default=(), max_length=MAX_RULES)


def _folded(globs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(glob.casefold() for glob in globs)


def parse_profile(name: str, toml_text: str) -> Profile:
    with at(name):
        form = _ProfileForm.model_validate(versioned(parse_toml(toml_text)))
        if not form.model_fields_set:
            raise BadInput("sets nothing. The shortest profile is one line, such as: ulp = 2")
    rules = (rule.as_rule(f"rule {number} of {name}") for number, rule in enumerate(form.rule, 1))
    return Profile(
        name, BUILT_IN[form.base].base, (form.as_rule(f"the flat limit of {name}"), *rules), toml_text
    )
