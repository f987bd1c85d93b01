"""Profiles: the tolerances that turn a measurement into a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from opfarm_results.records.records import Run
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.files import fields
from opfarm_suites.files.decoding import parse_toml, read_text
from opfarm_suites.globs import matches_folded
from opfarm_suites.reference.expected import Allowance
from opfarm_suites.tensor import DType

MAX_RULES = 5000


class Policy(StrEnum):
    PASS = "pass"
    MEASURE = "measure"
    """Held against the budget like any other error. Only for subnormals."""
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
    """None allows no difference at all."""
    floats: FlatLimit | None = None
    """Stands in for the allowance on float outputs, as `integers` does on integer ones."""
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
    """In order: each setting comes from the last rule that matches and gives it."""
    source: str | None = None
    """The TOML text, where it is a user's file."""

    def on(self, dimensions: Mapping[str, str]) -> "Profile":
        """This profile with only the rules that cover a target, given its `selectors.facts_of`."""
        return replace(self, rules=tuple(rule for rule in self.rules if rule.covers_target(dimensions)))

    def terms(self, operator: str, row: str, dtype: DType, has_tolerance: bool) -> Terms:
        """Call it on the result of `on`.

        A case's own tolerance replaces the budget, and holds for flushes too unless a rule says otherwise.
        """
        terms = replace(self.base, subnormals=Policy.MEASURE) if has_tolerance else self.base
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


def load_profile(name_or_path: str) -> Profile:
    if name_or_path in BUILT_IN:
        return BUILT_IN[name_or_path]
    path = Path(name_or_path)
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return parse_profile(name_or_path, read_text(path))
    raise unknown("profile", name_or_path, BUILT_IN)


def profile_of(run: Run) -> Profile:
    """The profile that a run was launched with. It reads no file, so it works on any machine."""
    if run.profile_source is not None:
        return parse_profile(run.profile, run.profile_source)
    if run.profile not in BUILT_IN:
        raise unknown("profile", run.profile, BUILT_IN)
    return BUILT_IN[run.profile]


_POLICIES = {
    "signed_zero": (Policy.PASS, Policy.FAIL),
    "subnormals": tuple(Policy),
    "unspecified": (Policy.PASS, Policy.FAIL),
}
_SETTINGS = ("ulp", "absolute", *_POLICIES)


def parse_profile(name: str, toml_text: str) -> Profile:
    with fields.at(name):
        top = fields.table(fields.versioned(parse_toml(toml_text)), ("base", "rule", *_SETTINGS))
        if not top:
            raise BadInput("sets nothing. The shortest profile is one line, such as: ulp = 2")
        with fields.at("base"):
            base = fields.text(top.get("base", "default"))
            if base not in BUILT_IN:
                raise unknown("built-in profile", base, BUILT_IN)
        with fields.at("rule"):
            tables = fields.one_or_more(top["rule"]) if "rule" in top else []
        if len(tables) > MAX_RULES:
            raise BadInput(f"has {len(tables):,} rules, over the limit of {MAX_RULES:,}.")
        rules = [_with_settings(Rule(), top, f"the flat limit of {name}")]
        for number, table in enumerate(tables, 1):
            with fields.at(f"rule {number}"):
                rules.append(_rule(table, f"rule {number} of {name}"))
    return Profile(name, BUILT_IN[base].base, tuple(rules), toml_text)


def _rule(value: object, origin: str) -> Rule:
    from opfarm_suites.operators import OPERATORS

    table = fields.table(value, ("operator", "row", "dtype", "on", *_SETTINGS))
    if not table.keys() & set(_SETTINGS):
        raise BadInput(f"sets nothing. Give it one of: {', '.join(_SETTINGS)}.")
    with fields.at("on"):
        on = fields.table(table.get("on", {}))
        dimensions = tuple((key.casefold(), _globs(on, key)) for key in on)
    rule = Rule(
        operators=_globs(table, "operator", known=tuple(OPERATORS)),
        rows=_globs(table, "row"),
        dtypes=_globs(table, "dtype", known=tuple(dtype.value for dtype in DType)),
        on=dimensions,
    )
    return _with_settings(rule, table, origin)


def _globs(table: Mapping[str, object], key: str, known: tuple[str, ...] = ()) -> tuple[str, ...]:
    with fields.at(key):
        globs = [fields.text(glob) for glob in fields.one_or_more(table.get(key, "*"))]
    for glob in globs:
        if known and not any(matches_folded(name, (glob.casefold(),)) for name in known):
            raise unknown(key, glob, known)
    return tuple(glob.casefold() for glob in globs)


def _with_settings(rule: Rule, table: Mapping[str, object], origin: str) -> Rule:
    if "ulp" in table and "absolute" in table:
        raise BadInput(
            "gives both ulp and absolute. Choose one: stored maxima cannot say which each element met."
        )
    limit = None
    for key in table.keys() & {"ulp", "absolute"}:
        with fields.at(key):
            limit = FlatLimit(fields.limit(table[key]), key == "absolute", origin)
    return replace(
        rule,
        limit=limit,
        signed_zero=_policy(table, "signed_zero"),
        subnormals=_policy(table, "subnormals"),
        unspecified=_policy(table, "unspecified"),
    )


def _policy(table: Mapping[str, object], key: str) -> Policy | None:
    if key not in table:
        return None
    if table[key] not in _POLICIES[key]:
        with fields.at(key):
            raise fields.wrong(table[key], " or ".join(f'"{policy}"' for policy in _POLICIES[key]))
    return Policy(str(table[key]))
