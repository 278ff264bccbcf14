// The fit of ps-pl-fit, for a handful of papers: the most probable strengths, and σ of each less their mean.
"use strict";

function fitPlackettLuce(size, rankings, priorSd) {
  const zeros = () => Array(size).fill(0);

  function derivatives(theta) {
    let loss = theta.reduce((sum, value) => sum + value ** 2, 0) / (2 * priorSd ** 2);
    const gradient = theta.map((value) => value / priorSd ** 2);
    const hessian = theta.map((_, row) => zeros().map((_, column) => (row === column) / priorSd ** 2));
    for (const ranking of rankings) {
      for (let place = 0; place < ranking.length - 1; place++) {
        const left = ranking.slice(place);
        const worths = left.map((item) => Math.exp(theta[item] - theta[left[0]]));
        const total = worths.reduce((sum, worth) => sum + worth);
        loss += Math.log(total);
        left.forEach((item, at) => {
          gradient[item] += worths[at] / total - (at === 0);
          left.forEach((other, to) => (hessian[item][other] += (worths[at] / total) * ((at === to) - worths[to] / total)));
        });
      }
    }
    return { loss, gradient, hessian };
  }

  // Gauss-Jordan, which needs no pivoting on a positive definite matrix.
  function inverse(matrix) {
    const rows = matrix.map((row, at) => [...row, ...zeros().map((_, column) => Number(column === at))]);
    for (let at = 0; at < size; at++) {
      const pivot = rows[at].map((value) => value / rows[at][at]);
      rows.forEach((row, other) => (rows[other] = other === at ? pivot : row.map((value, column) => value - row[at] * pivot[column])));
    }
    return rows.map((row) => row.slice(size));
  }

  let theta = zeros();
  for (let round = 0; round < 200; round++) {
    const { loss, gradient, hessian } = derivatives(theta);
    const covariance = inverse(hessian);
    let step = covariance.map((row) => row.reduce((sum, value, at) => sum + value * gradient[at], 0));
    if (step.every((value) => Math.abs(value) < 1e-7)) {
      return theta.map((value, at) => ({ theta: value, sigma: Math.sqrt(Math.max(covariance[at][at] - priorSd ** 2 / size, 0)) }));
    }
    const moved = () => theta.map((value, at) => value - step[at]);
    while (!(derivatives(moved()).loss <= loss + 1e-9)) step = step.map((value) => value / 2);
    theta = moved();
  }
  throw new Error("The fit did not converge. Lower the prior sd.");
}
