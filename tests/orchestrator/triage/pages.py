"""A repro page for the square roots of answers.py."""

import json

from opfarm_orchestrator.triage.repro.page import repro_page
from tests.orchestrator.triage.answers import REPORTED, ROOTS, key_of


def returning(answer):
    return f"return tf.tensor({json.dumps(answer.tolist())})"


def roots_page(target, key=None, **more):
    return repro_page(target, (ROOTS,), key or key_of(ROOTS), REPORTED, "Roots", "It gave 100.", **more)
