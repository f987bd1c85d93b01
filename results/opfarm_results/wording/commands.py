"""The command that shows a result again."""

import shlex

from opfarm_results.judging.profile import Profile, profile_of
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


class Commands:
    """Writes commands for a POSIX shell. What the results of one column share is put together once."""

    def __init__(self, profile: Profile | None = None) -> None:
        self._profile = profile
        self._around: dict[tuple[str, str, str], tuple[str, str]] = {}

    def reproduce(self, entry: Entry) -> str:
        """The command that shows this result again, from any folder. It is empty where there is none."""
        run, target, case = entry.run, entry.column.target, plain_id(entry.case)
        if run is None or run.suites == (PROBE_SUITE,):
            return ""
        if entry.coverage and entry.status is not Status.PASS:
            case = entry.coverage.leading
        primed_by_others = Finding.ORDER_DEPENDENT in entry.findings and entry.case.sequence is None
        if run.suites == (TYPED_SUITE,) or primed_by_others:
            # Only the stored run has the case, or what ran before it.
            shrink = _joined("opfarm", "shrink", case, "--target", target.id, "--run", run.id)
            return shrink if entry.status in FAILURES else ""
        worker = entry.member.worker if entry.member else ""
        if (key := (run.id, entry.column.id, worker)) not in self._around:
            on = ("--on", f"worker={worker}") if worker else ()
            self._around[key] = _opening(run), _joined(*flags_of(run, target, self._profile), *on)
        before, after = self._around[key]
        return f"{before} --case {shlex.quote(printable(case))} {after}"


def reproduce(entry: Entry, profile: Profile | None = None) -> str:
    return Commands(profile).reproduce(entry)


def _opening(run: Run) -> str:
    """Paths stay as they were typed, since names and ids come from them, so it starts where they did."""
    suites = [word for suite in run.suites for word in ("--suite", suite)]
    opening = _joined("opfarm", "run", *suites, *run.model_flags)
    return f"cd {_folder_word(run.folder)} && {opening}" if run.folder else opening


def _folder_word(folder: str) -> str:
    """A shell expands only a `~` that stands outside the quotes."""
    start, _, rest = folder.partition("/")
    if start == "~":
        return f"~/{_joined(rest)}" if rest else "~"
    return _joined(folder)


def _joined(*words: str) -> str:
    return shlex.join(map(printable, words))


def shrinking(entry: Entry) -> str:
    """The command that makes a repro of a failure."""
    assert entry.run is not None
    target = _name_in(entry.run, entry.column.target)
    return _joined("opfarm", "shrink", plain_id(entry.case), "--target", target, "--run", entry.run.id)


def _name_in(run: Run, target: Target) -> str:
    """The plainest word by which `--target` finds this target and no other."""
    others = [other for other in run.targets if other.id != target.id]
    taken = {word for t in others for word in (t.spec, t.backend, t.worker, t.dimensions.get("kernel"))}
    words = target.dimensions.get("kernel"), target.spec, target.worker
    return next((word for word in words if word and word not in taken), target.id)


def path_of(run: Run, target: Target) -> str | None:
    """The path that the user typed, where the target is a build's or a plugin's."""
    return run.builds.get(target.versioned)


def _naming(run: Run, target: Target) -> list[str]:
    """A build is named by its path, since its name means nothing to a later command."""
    if (path := path_of(run, target)) is None:
        return ["--backend", target.spec]
    name, rest = target.versioned.partition("@")[2], target.spec.removeprefix(target.versioned)
    if "plugin_version" in target.dimensions:
        return ["--plugin", f"{path},name={name}", "--backend", f"{target.backend}{rest}"]
    return ["--backend", f"{target.backend}@{path}{rest},name={name}"]


def flags_of(run: Run, target: Target, profile: Profile | None = None) -> list[str]:
    """What makes `opfarm run` measure a target as this run did, and judge it by the profile or the run's."""
    words = _naming(run, target)
    if kernel := target.dimensions.get("kernel"):
        words += ["--kernel", run.kernels.get(kernel, kernel)]
    if (name := profile.name if profile else run.profile) != "default":
        # A report's own profile may have been named in another folder than the run's.
        elsewhere = profile.path if profile and profile != profile_of(run) else ""
        words += ["--profile", elsewhere or name]
    if run.case_timeout != CASE_TIMEOUT:
        words += ["--timeout", f"{run.case_timeout:g}s"]
    return words
