// Answers questions about a matrix, from what summary.py wrote.

export class Results {
  constructor(summary) {
    Object.assign(this, summary);
    this.targets.forEach((target, index) => (target.index = index));
    this.devices = this.devices.map((device, place) => ({
      ...device,
      targets: this.targets.filter((target) => target.device === place),
    }));
    this.rows = this.sheets
      .flatMap((sheet) => sheet.rows.map((row) => ({ ...row, sheet, dtype: sheet.dtype })))
      .map((row, index) => ({ ...row, index, cases: [] }));
    this.cases = this.cases.map(([id, row, ordinary, sweep, size]) => ({ id, row, ordinary, sweep, size }));
    this.cases.forEach(({ row }, index) => this.rows[row].cases.push(index));
  }

  status(target, index) {
    return this.statuses[this.status_grid[target.index][index]];
  }

  ulp(target, index) {
    return this.ulp_grid[target.index][index];
  }

  findingsOf(target, index) {
    return this.findings.filter((_, bit) => this.finding_grid[target.index][index] & (1 << bit));
  }

  cell(row, target) {
    return this.cells[row.cells[target.index]];
  }

  #rank = ({ target, index }) => this.status_grid[target.index][index];
  #error = ({ target, index }) => Number(this.ulp(target, index) ?? -1);

  worstFirst(row, target) {
    const found = ({ index }) => this.finding_grid[target.index][index] !== 0;
    return row.cases
      .filter((index) => this.status(target, index))
      .map((index) => ({ target, index }))
      .sort((a, b) => this.#rank(a) - this.#rank(b) || this.#error(b) - this.#error(a) || found(b) - found(a))
      .map(({ index }) => index);
  }

  /** The failing results of these targets: no answer at all, then ordinary inputs, then extreme ones. */
  failuresOf(targets) {
    const ordinary = ({ index }) => this.cases[index].ordinary;
    return targets
      .flatMap((target) => this.cases.map((_, index) => ({ target, index })))
      .filter(({ target, index }) => this.status(target, index)?.failing)
      .sort(
        (a, b) =>
          this.#rank(a) - this.#rank(b) || ordinary(b) - ordinary(a) || this.#error(b) - this.#error(a),
      );
  }

  /** Whether any of the row's results is `failing`, or has this status or finding. */
  has(row, targets, what) {
    const statuses = this.statuses.filter(({ name, failing }) =>
      what === "failing" ? failing : name === what,
    );
    const bit = this.findings.includes(what) ? 1 << this.findings.indexOf(what) : 0;
    const shows = (target, index) =>
      this.finding_grid[target.index][index] & bit || statuses.includes(this.status(target, index));
    return targets.some((target) => row.cases.some((index) => shows(target, index)));
  }

  /** Whether some case passes on one target and fails on another. */
  disagree(row, targets) {
    return row.cases.some((index) => {
      const statuses = targets.map((target) => this.status(target, index));
      return statuses.some((each) => each?.name === "pass") && statuses.some((each) => each?.failing);
    });
  }

  /** The statuses and findings that occur, apart from a plain pass. */
  occurring() {
    const codes = new Set();
    const names = this.statuses.map(({ name }) => name);
    let bits = 0;
    for (const line of this.status_grid) for (const code of line) codes.add(code);
    for (const line of this.finding_grid) for (const mask of line) bits |= mask;
    return {
      statuses: names.filter((name, code) => codes.has(code) && name !== "pass"),
      findings: this.findings.filter((_, bit) => bits & (1 << bit)),
    };
  }

  /** Each dimension that tells targets apart, with its values. */
  dimensions() {
    const byKey = Map.groupBy(
      this.targets.flatMap((target) => target.facts),
      ([key]) => key,
    );
    return [...byKey]
      .map(([key, facts]) => [key, [...new Set(facts.map(([, value]) => value))].sort(), facts.length])
      .filter(([, values, count]) => values.length > 1 || count < this.targets.length);
  }

  /** As with --on: different keys must all match, and a repeated key matches any of its values. */
  pick(selectors) {
    const wanted = [...Map.groupBy(selectors, (selector) => selector.split("=")[0]).values()];
    const matches = (target, any) => target.facts.some(([key, value]) => any.includes(`${key}=${value}`));
    return this.targets.filter((target) => wanted.every((any) => matches(target, any)));
  }
}
