"""The command that shows a result again."""

import re
import shlex

from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Entry
from opfarm_results.matrix.merging import plain_id
from opfarm_results.records.records import (
    CASE_TIMEOUT,
    PROBE_SUITE,
    TYPED_SUITE,
    Finding,
    Run,
    Status,
    Target,
)
from opfarm_results.records.statuses import FAILURES
from opfarm_results.text import printable


def reproduce(entry: Entry, profile: Profile | None = None) -> str:
    """The command, for a POSIX shell, that shows this result again. It is empty where there is none."""
    run, target, case = entry.run, entry.column.target, plain_id(entry.case)
    if run is None or run.suites == (PROBE_SUITE,):
        return ""
    if entry.coverage and entry.status is not Status.PASS:
        case = entry.coverage.leading
    primed_by_others = Finding.ORDER_DEPENDENT in entry.findings and entry.case.sequence is None
    if run.suites == (TYPED_SUITE,) or primed_by_others:
        # Only the stored run has the case, or what ran before it.
        words = ["shrink", case, "--target", target.id, "--run", run.id] if entry.status in FAILURES else []
    else:
        suites = [word for suite in run.suites for word in ("--suite", suite)]
        words = ["run", *suites, *run.model_flags, "--case", case, *flags_of(run, target, profile)]
        if entry.member:
            words += ["--on", f"worker={entry.member.worker}"]
    return shlex.join(map(printable, ["opfarm", *words])) if words else ""


def shrinking(entry: Entry) -> str:
    """The command that makes a repro of a failure."""
    assert entry.run is not None
    target = _name_in(entry.run, entry.column.target)
    words = ["opfarm", "shrink", plain_id(entry.case), "--target", target, "--run", entry.run.id]
    return shlex.join(map(printable, words))


def _name_in(run: Run, target: Target) -> str:
    """The plainest word by which `--target` finds this target and no other."""
    others = [other for other in run.targets if other.id != target.id]
    taken = {word for t in others for word in (t.spec, t.backend, t.worker, t.dimensions.get("kernel"))}
    words = target.spec, target.dimensions.get("kernel"), target.worker
    return next((word for word in words if word and word not in taken), target.id)


def path_of(run: Run, target: Target) -> str | None:
    """The path that the user typed, where the target is a build's or a plugin's."""
    return run.builds.get(re.split("[:,]", target.spec)[0])


def _naming(run: Run, target: Target) -> list[str]:
    """A build is named by its path, since its name means nothing to a later command."""
    if (path := path_of(run, target)) is None:
        return ["--backend", target.spec]
    head = re.split("[:,]", target.spec)[0]
    name, rest = head.partition("@")[2], target.spec.removeprefix(head)
    if "plugin_version" in target.dimensions:
        return ["--plugin", f"{path},name={name}", "--backend", f"{target.backend}{rest}"]
    return ["--backend", f"{target.backend}@{path}{rest},name={name}"]


def flags_of(run: Run, target: Target, profile: Profile | None = None) -> list[str]:
    """What makes `opfarm run` measure a target as this run did, and judge it by the profile or the run's."""
    words = _naming(run, target)
    if kernel := target.dimensions.get("kernel"):
        words += ["--kernel", run.kernels.get(kernel, kernel)]
    if (name := profile.name if profile else run.profile) != "default":
        words += ["--profile", name]
    if run.case_timeout != CASE_TIMEOUT:
        words += ["--timeout", f"{run.case_timeout:g}s"]
    return words
