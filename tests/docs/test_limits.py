"""The manual's one table of limits, against the code."""

import re

from opfarm_orchestrator import limits
from opfarm_orchestrator.access.records import Application, InviteRequest
from opfarm_orchestrator.cli.guests import MAX_LINK_DAYS
from opfarm_orchestrator.guests.lobby import MAX_GUESTS
from opfarm_orchestrator.libraries import contents, wheels
from opfarm_orchestrator.protocol import RunRequest
from opfarm_orchestrator.triage.repro import page
from opfarm_results.analysis.expectations_reader import MAX_ENTRIES
from opfarm_results.judging.profile import MAX_RULES
from opfarm_results.records.records import MAX_RESULTS
from opfarm_results.store import bundle
from opfarm_suites import tensor
from opfarm_suites.cases.shelf import MAX_SENT_BYTES, MAX_TENSOR_BYTES
from opfarm_suites.files import assembly, decoding, sweeps
from opfarm_suites.models import limits as models
from opfarm_worker.backends.wasmtime.user_kernel import MAX_MEMORY_BYTES
from opfarm_worker.environments import cache, installer
from opfarm_worker.protocol.environments import MAX_ENVIRONMENTS, MAX_WHEELS
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.kernel_rules import MAX_KERNEL_BYTES
from opfarm_worker.protocol.messages import MAX_SLOTS
from opfarm_worker.service.slot import REFERENCE_SECONDS
from tests.docs.manual import PAGES

UNITS = {"": 1, "MiB": 2**20, "GiB": 2**30, "day": 86400}


def most(record, field, bound="le"):
    return next(getattr(each, bound) for each in record.model_fields[field].metadata if hasattr(each, bound))


def longest(record, field):
    return most(record, field, "max_length")


def test_the_table_states_the_limits_that_the_code_has():
    section = PAGES["docs/reference/farm.md"].path.read_text(encoding="utf-8").partition("\n## Limits\n")[2]
    rows = re.findall(r"^\| (.*) \| (.*\d.*) \|$", section, re.M)

    stated = {
        what: [
            int(number.replace(",", "")) * UNITS[unit]
            for number, unit in re.findall(r"(-?\d+(?:,\d{3})*) ?(MiB|GiB|day)?", text)
        ]
        for what, text in rows
    }

    assert stated == {
        "A run": [
            *(limits.MAX_CASES, limits.MAX_TARGETS, limits.MAX_RESULTS),
            *(longest(RunRequest, "kernels"), longest(RunRequest, "label")),
        ],
        "A matrix, merged or not": [MAX_RESULTS],
        "A tensor": [tensor.MAX_ELEMENTS, tensor.MAX_RANK],
        "A suite, profile or expectations file": [decoding.MAX_FILE_BYTES],
        "A suite of your own": [assembly.MAX_CASES, sweeps.MAX_SWEEP, assembly.MAX_NAME],
        "A profile": [MAX_RULES],
        "Expectations": [MAX_ENTRIES],
        "A kernel": [MAX_KERNEL_BYTES, MAX_MEMORY_BYTES],
        "A library or a build of one": [contents.MAX_BYTES],
        "A repro or probe page": [page.MAX_BYTES],
        "A bundle, unpacked": [bundle.MAX_TOTAL_BYTES, bundle.MAX_FILE_BYTES],
        "A request that launches a run or imports a bundle": [limits.MAX_UPLOAD_BYTES],
        "A model's tensors, which count toward neither of these two": [MAX_TENSOR_BYTES, MAX_SENT_BYTES],
        "A model": [
            models.MAX_WEIGHT_BYTES,
            models.MAX_MESSAGE_BYTES,
            models.MAX_NODES,
            models.MAX_MADE_ELEMENTS,
        ],
        "A request with one job's results": [limits.MAX_BATCH_BYTES],
        "Any other request": [limits.MAX_REQUEST_BYTES],
        "An invite": [most(InviteRequest, "uses"), most(InviteRequest, "seconds")],
        "A worker": [MAX_SLOTS, longest(Inventory, "offers"), longest(Application, "name")],
        "A wheel": [wheels.MAX_WHEEL_BYTES],
        "A worker's environments": [
            *(cache.DEFAULT_GIB * UNITS["GiB"], MAX_ENVIRONMENTS),
            *(MAX_WHEELS, installer.INSTALL_SECONDS // 60),
        ],
        "A link for guests": [MAX_GUESTS, MAX_LINK_DAYS * UNITS["day"]],
        "`--priority`": [most(RunRequest, "priority", "ge"), most(RunRequest, "priority")],
        "`--timeout`": [most(RunRequest, "case_timeout")],
        "A case's reference": [REFERENCE_SECONDS],
        "`--patience`, `--time-limit`, `--for`": [most(RunRequest, "patience")],
    }
