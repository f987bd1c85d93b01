"""Reads a file of expectations."""

from typing import Annotated, Self, TypeAlias

from pydantic import Field, JsonValue, model_validator

from opfarm_results.analysis.expectations import NEWS, Choice, Expectation, Expectations, KnownCause
from opfarm_results.analysis.symptoms import KINDS, Bounds
from opfarm_results.judging.selectors import Selector
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.reduction import Signature
from opfarm_results.records.statuses import FAILURES
from opfarm_suites.dtypes import TYPE_NAMES
from opfarm_suites.files.decoding import parse_toml
from opfarm_suites.files.forms import (
    Form,
    Items,
    Limit,
    OneOrMore,
    Text,
    at,
    named_in,
    one_of,
    read_by,
    versioned,
)
from opfarm_suites.tensor import DType

MAX_ENTRIES = 10_000

_ChoiceForm: TypeAlias = dict[str, OneOrMore[Text]]
_Status: TypeAlias = Annotated[Status, one_of("status", (*NEWS, Status.INCONCLUSIVE, Status.PASS))]
_Finding: TypeAlias = Annotated[Finding, one_of("finding", KINDS)]


class _EntryForm(Form):
    cases: OneOrMore[Text]
    on: OneOrMore[_ChoiceForm] = ({},)
    status: OneOrMore[_Status] = (Status.FAIL,)
    reason: Text
    findings: OneOrMore[_Finding] = ()
    max_ulp: Limit | None = None
    max_wrong_percent: Annotated[Limit, Field(le=100)] | None = None

    @property
    def bounds(self) -> Bounds:
        """A size in ULP speaks of an inaccurate result, so alone it does not excuse a NaN."""
        implied = () if self.max_ulp is None else (Finding.INACCURATE,)
        return Bounds(self.findings or implied, self.max_ulp, self.max_wrong_percent)

    @model_validator(mode="after")
    def _bounds_apply(self) -> Self:
        if self.max_ulp is not None and Finding.INACCURATE not in self.bounds.kinds:
            raise ValueError("max_ulp bounds the finding `inaccurate`, which this entry does not have.")
        if self.bounds != Bounds() and Status.FAIL not in self.status:
            raise ValueError("findings and sizes describe the status `fail`, which this entry does not have.")
        return self


def _operator(name: JsonValue) -> JsonValue:
    """A name that opfarm lacks is kept, since the file may come from a newer release."""
    from opfarm_suites.operators import OPERATOR_NAMES

    return (OPERATOR_NAMES.get(name) or name) if isinstance(name, str) else name


class _CauseForm(Form):
    reason: Text
    operators: OneOrMore[Annotated[Text, read_by(_operator)]]
    types: OneOrMore[Annotated[DType, named_in(TYPE_NAMES)]]
    needs: Items[Text] = ()
    status: Annotated[Status, one_of("status", FAILURES)] = Status.FAIL
    finding: _Finding | None = None
    slight: bool = False
    message: str = ""
    on: OneOrMore[_ChoiceForm] = ({},)

    @model_validator(mode="after")
    def _has_finding(self) -> Self:
        if (self.finding is None) == (self.status is Status.FAIL):
            raise ValueError("a cause has a finding if its status is `fail`, and otherwise none.")
        return self

    @property
    def known(self) -> KnownCause:
        signature = Signature(
            operators=self.operators,
            dtypes=self.types,
            needs=tuple(sorted(self.needs)),
            status=self.status,
            finding=self.finding,
            gist=self.message,
            slight=self.slight,
        )
        return KnownCause(signature, tuple(map(_choice, self.on)), self.reason)


class _ExpectationsForm(Form):
    require: Items[_ChoiceForm] = ()
    expect: Items[_EntryForm] = Field(default=(), max_length=MAX_ENTRIES)
    cause: Items[_CauseForm] = Field(default=(), max_length=MAX_ENTRIES)


def parse_expectations(name: str, toml_text: str) -> Expectations:
    with at(name):
        form = _ExpectationsForm.model_validate(versioned(parse_toml(toml_text)))
    entries = (
        Expectation(entry.cases, tuple(map(_choice, entry.on)), entry.status, entry.reason, entry.bounds)
        for entry in form.expect
    )
    causes = tuple(cause.known for cause in form.cause)
    return Expectations(name, tuple(map(_choice, form.require)), tuple(entries), causes)


def _choice(form: _ChoiceForm) -> Choice:
    return Choice(
        tuple(tuple(Selector(key.casefold(), glob) for glob in globs) for key, globs in form.items())
    )
