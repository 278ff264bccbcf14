"use strict";

function chanceCell(row) {
  if (DATA.chance[row] === null) return element("span", "beside", element("span", "meter"), element("span", "", DATA.written[row]));
  const meter = element("span", "meter", mark("i", "", 0, DATA.chance[row]), mark("u", "", DATA.rate[row]));
  return element("span", "beside", meter, element("span", "", DATA.written[row]));
}

const from = (list) => (row) => list[row];
const textColumn = (key, label) => ({ key, label, className: "quiet", value: from(DATA[key]), show: from(DATA[key]) });
const figureColumn = (key, label, written) => ({ key, label, className: "number quiet", named: true, highFirst: true, value: from(DATA.figures[key]), show: (row) => written[row] || "–" });
showListing(() => ({
  rows: ROWS,
  columns: [
    { key: "rank", label: "Rank", className: "number rank", value: from(DATA.rank), show: (row) => DATA.rank[row]?.toLocaleString("en") ?? "–" },
    { key: "title", label: "Title", className: "title", show: (row) => titleCell(row) },
    { key: "chance", label: "Chance", className: "drawn", highFirst: true, value: from(DATA.chance), show: chanceCell },
    ...(DATA.figures.p_low ? [figureColumn("p_low", "Range", DATA.written_range)] : []),
    ...(DATA.figures.expected_rating ? [figureColumn("expected_rating", "Expected rating", DATA.written_rating)] : []),
    textColumn("standing", "Standing"),
    ...(new Set(DATA.model).size > 1 ? [textColumn("model", "Model")] : []),
  ],
  fields: {
    ...Object.fromEntries(["rank", "id", "title", "year", "model", "chance"].map((name) => [name, from(DATA[name])])),
    ...Object.fromEntries(Object.entries(DATA.figures).map(([name, list]) => [name, from(list)])),
    standing: from(DATA.standing),
    base_rate: from(DATA.rate),
  },
}));
