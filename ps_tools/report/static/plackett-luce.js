// The model of ps-pl-fit, for a handful of papers. Every unknown is standard normal under the prior: each paper's
// strength over the spread, each position's effect, and the log of the spread. So elliptical slice sampling needs no tuning.
"use strict";

const [WARM_UP, SWEEPS] = [300, 3000];

/** Each batch has `shown` and `ranking`, as papers' numbers. Gives each paper's θ, σ, its chance to beat each other paper, and the 95% interval of its rank. */
function fitPlackettLuce(size, batches) {
  let seed = 42;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  const { medianSd, logSd, positionSd } = DATA.prior;
  const state = new Float64Array(size + DATA.batchSize + 1);
  const last = state.length - 1;
  const spreadOf = (value) => medianSd * Math.exp(logSd * value);
  const worstFirst = batches.map(({ shown, ranking }) => ranking.map((item) => [item, size + shown.indexOf(item)]).reverse());

  function logLikelihood() {
    const spread = spreadOf(state[last]);
    let total = 0;
    for (const batch of worstFirst) {
      let below = -Infinity;
      for (const [item, position] of batch) {
        const utility = spread * state[item] + positionSd * state[position];
        below = Math.max(below, utility) + Math.log1p(Math.exp(-Math.abs(below - utility)));
        total += utility - below;
      }
    }
    return total;
  }

  let current = logLikelihood();
  function slice(at) {
    const [start, other, least] = [state[at], normal(), current + Math.log(random())];
    let angle = 2 * Math.PI * random();
    let [low, high] = [angle - 2 * Math.PI, angle];
    for (;;) {
      state[at] = start * Math.cos(angle) + other * Math.sin(angle);
      if ((current = logLikelihood()) >= least - 1e-9) return;
      if (angle < 0) low = angle;
      else high = angle;
      angle = low + (high - low) * random();
    }
  }

  /** Moves that the likelihood cannot see, and that single steps are slow to make: a common shift, and a new spread for the same θ. */
  function redraw() {
    const z = state.subarray(0, size);
    const shift = normal() / Math.sqrt(size) - z.reduce((sum, value) => sum + value) / size;
    z.forEach((value, item) => (z[item] = value + shift));
    const squares = z.reduce((sum, value) => sum + value ** 2, 0);
    const growth = Math.sqrt(squares / z.reduce((sum) => sum + normal() ** 2, 0));
    const proposed = state[last] + Math.log(growth) / logSd;
    if (Math.log(random()) > (state[last] ** 2 - proposed ** 2) / 2) return;
    z.forEach((value, item) => (z[item] = value / growth));
    state[last] = proposed;
  }

  const draws = [];
  for (let sweep = -WARM_UP; sweep < SWEEPS; sweep++) {
    state.forEach((_, at) => slice(at));
    redraw();
    const z = [...state.subarray(0, size)];
    const mean = z.reduce((sum, value) => sum + value) / size;
    if (sweep >= 0) draws.push(z.map((value) => (value - mean) * spreadOf(state[last])));
  }
  return draws[0].map((_, item) => {
    const theta = draws.reduce((sum, draw) => sum + draw[item], 0) / SWEEPS;
    const sigma = Math.sqrt(draws.reduce((sum, draw) => sum + (draw[item] - theta) ** 2, 0) / SWEEPS);
    const ranks = draws.map((draw) => draw.filter((value) => value >= draw[item]).length).sort((a, b) => a - b);
    const beats = draws[0].map((_, other) => draws.filter((draw) => draw[item] > draw[other]).length / SWEEPS);
    return { theta, sigma, beats, ranks: [0.025, 0.975].map((share) => ranks[Math.floor(share * SWEEPS)]) };
  });
}
