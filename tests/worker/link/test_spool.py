from opfarm_results.records.records import Batch, Outcome, Result
from opfarm_worker.link.spool import Spool
from opfarm_worker.protocol.uplink import Refused

BATCH = Batch(
    id="a" * 32,
    run="r",
    target="t",
    shard=0,
    results=tuple(Result(case=case, outcome=Outcome.CRASH, detail="x" * 5000) for case in (3, 4)),
)


class Fussy:
    def __init__(self, limit):
        self.limit = limit
        self.stored = []

    def deliver(self, batch):
        if len(batch.model_dump_json()) > self.limit:
            raise Refused("this request is past the limit")
        self.stored += batch.results


def carry(uplink, spool):
    carrier = Spool(uplink, spool)
    carrier.take(BATCH)
    carrier.stop(patience=60)
    assert (carrier.held(), list(spool.iterdir())) == ([], [])
    return uplink.stored


def test_refused_results_become_errors_that_say_why_so_the_job_is_not_run_for_ever(tmp_path):
    stored = carry(Fussy(limit=2000), tmp_path)

    assert [(result.case, result.outcome) for result in stored] == [(3, Outcome.ERROR), (4, Outcome.ERROR)]
    assert "past the limit" in stored[0].detail


def test_a_batch_that_is_refused_in_any_form_is_dropped(tmp_path):
    assert carry(Fussy(limit=0), tmp_path) == []
