// What a WebNN conformance file expects of WPT and of a browser. Nothing is computed: cases are only listed.

const opfarm = (() => {
  const registered = [];
  const nothing = () => {};

  /** Older files call this once for each case, with the case last. */
  function register(...given) {
    const [tests, , tolerance] = typeof given[0] === "function" ? [[given[2]], ...given] : given;
    for (const test of tests) registered.push({ test, tolerance });
  }

  function inUtils() {
    throw new ReferenceError("utils.js is needed");
  }

  // These are properties, so that utils.js may declare its own in front of them.
  Object.assign(globalThis, {
    self: globalThis,
    navigator: { ml: {} },
    location: { search: "" },
    URLSearchParams: class {
      get = () => null;
      getAll = () => [];
    },
    console: { log: nothing, warn: nothing, error: nothing },
    test: nothing,
    promise_test: nothing,
    promise_setup: nothing,
    isTargetTest: () => true,
    sizeOfShape: (shape) => shape.reduce((size, length) => size * length, 1),
    buildAndExecuteGraph: inUtils,
    getPrecisionTolerance: inUtils,
    getInstanceNormPrecisionTolerance: inUtils,
    getZeroULPTolerance: () => ({ metricType: "ULP", value: 0 }),
    getExpectedDataTypeOfSingleOutput: (outputs) => Object.values(outputs)[0].descriptor.dataType,
  });

  /** WPT's functions give no number for some types, and the profile then judges the case. */
  function toleranceOf({ test: { graph }, tolerance }, operands, whole) {
    if (!operands && graph?.operators?.length !== 1) return undefined;
    try {
      const found = tolerance?.(graph, operands ?? {});
      return Number.isFinite(found?.value) ? found : undefined;
    } catch (error) {
      if (whole || !(error instanceof ReferenceError)) throw error;
    }
  }

  /** As suite files spell what JSON lacks. A large double is written exactly, for the sake of int64. */
  function spelt(key, value) {
    if (ArrayBuffer.isView(value)) return Array.from(value);
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value !== "number") return value;
    if (Object.is(value, -0)) return "-0";
    if (!Number.isFinite(value)) return String(value);
    return Math.abs(value) > 2 ** 53 && Math.abs(value) < 1e21 ? `${BigInt(value)}n` : value;
  }

  return {
    /** Called after utils.js, which declares a function of this name that would run the cases. */
    listen() {
      globalThis.webnn_conformance_test = register;
    },

    /** `operands` has each case's types by name, once known. `whole` says that no script is missing. */
    cases(operands, whole) {
      const tests = registered.map((each, index) => ({
        name: each.test?.name,
        graph: each.test?.graph,
        tolerance: each.test ? toleranceOf(each, operands[index], whole) : undefined,
      }));
      return JSON.stringify(tests, spelt);
    },
  };
})();
