"use strict";

function titleCell({ title, page }) {
  return page ? Object.assign(element("a", "", title), { href: page }) : title;
}

function chanceCell({ chance, rate, written }) {
  return element("span", "beside", element("span", "meter", mark("i", "", 0, chance), mark("u", "", rate)), element("span", "", written));
}

const modelColumn = { key: "model", label: "Model", className: "quiet", show: (row) => row.model };
showListing([
  { key: "rank", label: "Rank", className: "number rank", show: (row) => row.rank.toLocaleString("en") },
  { key: "title", label: "Title", className: "title", show: titleCell },
  { key: "chance", label: "Chance", className: "drawn", show: chanceCell },
  { key: "standing", label: "Standing", className: "quiet", show: (row) => row.standing },
  ...(ROWS.some((row) => row.model !== ROWS[0].model) ? [modelColumn] : []),
]);
