"""From a graph to a list of TensorFlow.js calls, which `backends/browser/tfjs.js` makes one by one.

Every value is computed by the library. The only tensors made here are tables that follow from shapes.
An operator for which tfjs has no function is made of several calls, so a fault of any of those shows in
that operator's row.
"""
