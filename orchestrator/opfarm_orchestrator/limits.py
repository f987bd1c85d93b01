"""The sizes past which opfarm refuses."""

MAX_CASES = 200_000
MAX_TARGETS = 10_000
MAX_RESULTS = 20_000_000
"""Cases times targets, in one run."""

MAX_HEAD_BYTES = 2**16
MAX_REQUEST_BYTES = 2**20
MAX_BATCH_BYTES = 32 * 2**20
MAX_UPLOAD_BYTES = 256 * 2**20
"""A launch with its suite files, or a bundle. Tensors travel apart from both."""
