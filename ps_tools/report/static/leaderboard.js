"use strict";

const JUDGE_PREFIX = "percentile by ";
const toggle = byId("adjust");

/** Without its publisher, unless that is all that tells two judges apart. */
function judgeName(key) {
  const short = (name) => name.slice(JUDGE_PREFIX.length).split("/").at(-1);
  return DATA.columns.filter((other) => short(other) === short(key)).length > 1 ? key.slice(JUDGE_PREFIX.length) : short(key);
}

function adjust() {
  for (const row of ROWS) row.standing = Math.max(0, row.percentile + (toggle.checked ? row.percentile_delta : 0));
  const ranked = [...ROWS].sort((a, b) => b.standing - a.standing || a.plainRank - b.plainRank);
  ranked.forEach((row, at) => (row.rank = at + 1));
}

function percentileCell(row) {
  const delta = row.percentile_delta === null ? "no authors" : row.percentile_delta ? signed(row.percentile_delta, 1) : "±0";
  return element("span", "", row.standing.toFixed(1), toggle.checked ? element("span", row.percentile_delta ? "delta" : "delta none", delta) : "");
}

for (const row of ROWS) row.plainRank = row.rank;
// A browser may restore the box's state on a reload.
toggle.checked = false;
adjust();
const redraw = showListing([
  { key: "rank", label: "Rank", className: "number rank", show: (row) => row.rank.toLocaleString("en") },
  { key: "title", label: "Title", className: "title", show: (row) => row.title },
  { key: "theta", label: "θ ± σ", className: "drawn", show: intervalDrawer(ROWS) },
  { key: "standing", label: "Percentile", className: "number", named: true, show: percentileCell },
  ...DATA.columns
    .filter((key) => key.startsWith(JUDGE_PREFIX))
    .map((key) => ({ key, label: `By ${judgeName(key)}`, className: "number judge", named: true, show: (row) => row[key]?.toFixed(0) ?? "–" })),
]);
toggle.addEventListener("change", () => {
  adjust();
  redraw();
});
