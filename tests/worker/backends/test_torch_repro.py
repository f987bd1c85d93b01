import os
import subprocess
import sys

from opfarm_worker.backends.torch.repro import preamble


def test_a_script_sets_the_variables_that_changed_its_targets_numbers_before_it_imports_torch():
    before_import = preamble("cuda", {"nvidia_tf32_override": "0"}).partition("import torch")[0]
    script = f"{before_import}print(os.environ['NVIDIA_TF32_OVERRIDE'])"

    shown = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"NVIDIA_TF32_OVERRIDE": "1"}
    )

    assert shown.strip() == b"0"
