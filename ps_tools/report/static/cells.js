// Table cells. Text only ever enters the page as text nodes.
"use strict";

const byId = (name) => document.getElementById(name);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const signed = (value, digits) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits);

function mark(tag, className, left, width) {
  const made = element(tag, className);
  made.style.left = `${100 * left}%`;
  if (width !== undefined) made.style.width = `${100 * width}%`;
  return made;
}

/** A function that draws θ ± σ, on one scale for all of `ratings`. */
function intervalDrawer(ratings) {
  const low = ratings.reduce((least, { theta, sigma }) => Math.min(least, theta - 1.96 * sigma), Infinity);
  const high = ratings.reduce((most, { theta, sigma }) => Math.max(most, theta + 1.96 * sigma), -Infinity);
  const place = (value) => (high > low ? (value - low) / (high - low) : 0.5);
  return ({ theta, sigma }) => {
    const bar = (className, reach) => mark("i", className, place(theta - reach), place(theta + reach) - place(theta - reach));
    const drawn = element("span", "interval", bar("wide", 1.96 * sigma), bar("narrow", sigma), mark("i", "point", place(theta)));
    const written = signed(theta, 2) + (sigma === null ? "" : ` ± ${sigma.toFixed(2)}`);
    return element("span", "beside", drawn, element("span", "", written));
  };
}

/** A column has a `label`, a `className`, and `show(row)`. With `named`, a narrow screen writes the label in the cell. */
function tableRow(columns, row) {
  const cells = columns.map((column) => {
    const cell = element("td", column.className, column.show(row));
    if (column.named) cell.dataset.label = column.label;
    return cell;
  });
  return element("tr", "", ...cells);
}
