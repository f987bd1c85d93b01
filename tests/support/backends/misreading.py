"""A plugin backend that is numpy's, but that reads the memory of its first input in a way of its own."""

import numpy as np

from opfarm_worker.backend import Device, Outputs
from opfarm_worker.backends.numpy import BACKEND as NUMPY


def sound(x):
    return x


def ignores_strides(x):
    return np.lib.stride_tricks.as_strided(x, strides=np.empty(x.shape, x.dtype).strides)


def ignores_offset(x):
    return np.ndarray(x.shape, x.dtype, x.base, 0, x.strides)


READERS = {read.__name__: read for read in (sound, ignores_strides, ignores_offset)}


class Session:
    def __init__(self, read, inner):
        self.read, self.inner = read, inner
        self.reset, self.close = inner.reset, inner.close

    def run(self, graph, inputs):
        first = graph.inputs[0]
        misread = {first: self.read(inputs[first])} if first in graph.placements else {}
        return Outputs(self.inner.run(graph, {**inputs, **misread}).arrays)


class Backend:
    def devices(self):
        return [*(Device(variant=name, strided=True) for name in READERS), Device(variant="contiguous")]

    def open(self, setup):
        return Session(READERS.get(setup.device.variant, ignores_strides), NUMPY.open(setup))


BACKEND = Backend()
