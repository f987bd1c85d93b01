// WebNN's device types. Asking for one is only a wish, and Chromium quietly takes the CPU instead.

export function createContext(deviceType) {
  // The specification has replaced `deviceType` with `accelerated`, and browsers read one or the other.
  return navigator.ml.createContext({ deviceType, accelerated: deviceType !== "cpu" });
}

/** On Windows, Chromium hands a graph to ONNX Runtime, and does not learn where that puts it. */
export function isUnconfirmed(graph) {
  return graph.devices?.length === 0 && navigator.platform === "Win32";
}

/** `devices` is Chromium's. Without it, only the CPU can be counted on. */
export function runsOn(graph, deviceType) {
  if (isUnconfirmed(graph)) return true;
  if (deviceType === "cpu") return (graph.devices ?? []).every((device) => device === "cpu");
  return (graph.devices ?? []).includes(deviceType);
}
