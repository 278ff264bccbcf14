// A table that can be searched, sorted and filtered. It draws one page of rows, so 20,000 are as quick as 100.
"use strict";

const ROWS = DATA.rows.map((cells) => Object.fromEntries(DATA.columns.map((name, at) => [name, cells[at]])));

/** Each column also has a `key` to sort by. Returns a function to call when the rows' values have changed. */
function showListing(columns) {
  const PAGE = 100;
  const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const compareText = new Intl.Collator("en").compare;
  const years = [...new Set(ROWS.map((row) => row.year).filter(Boolean))].sort((a, b) => b - a);
  const yearColumn = { key: "year", label: "Year", className: "number quiet", named: true, show: (row) => row.year ?? "–" };
  if (years.length > 1) columns.splice(2, 0, yearColumn);
  let [sorted, descending, page, ordered, matching] = [columns[0], false, 0, [], []];

  function sort() {
    const { key } = sorted;
    const compare = (a, b) => (typeof a === "string" ? compareText(a, b) : a - b) * (descending ? -1 : 1);
    // Rows without a value come last in either direction.
    ordered = [...ROWS].sort((a, b) => (a[key] === null) - (b[key] === null) || (a[key] === null ? 0 : compare(a[key], b[key])) || a.rank - b.rank);
    for (const column of columns) {
      column.heading.removeAttribute("aria-sort");
      if (column === sorted) column.heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    }
    byId("sort").selectedIndex = columns.indexOf(sorted);
    filter();
  }

  function filter() {
    const [words, year] = [folded(byId("search").value).split(/\s+/), Number(byId("year").value)];
    matching = ordered.filter((row) => (!year || row.year === year) && words.every((word) => row.searched.includes(word)));
    page = 0;
    draw();
  }

  function draw() {
    const shown = matching.slice(page * PAGE, (page + 1) * PAGE);
    const [first, last, total] = [page * PAGE + 1, page * PAGE + shown.length, matching.length].map((n) => n.toLocaleString("en"));
    document.querySelector(".listing tbody").replaceChildren(...shown.map((row) => tableRow(columns, row)));
    byId("shown").textContent = shown.length ? `${first} to ${last} of ${total}` : "No paper matches.";
    // Not `disabled`, which would take the keyboard's focus away.
    byId("previous").ariaDisabled = page === 0;
    byId("next").ariaDisabled = (page + 1) * PAGE >= matching.length;
    byId("previous").hidden = byId("next").hidden = matching.length <= PAGE;
  }

  function sortBy(column) {
    descending = column === sorted ? !descending : column.key !== "rank" && typeof ROWS[0][column.key] !== "string";
    sorted = column;
    sort();
  }

  function turn(button, step) {
    if (button.ariaDisabled === "true") return;
    page += step;
    draw();
    byId("listing").scrollIntoView();
  }

  for (const row of ROWS) row.searched = folded(`${row.title} ${row.id}`);
  for (const column of columns) {
    const button = element("button", "", column.label);
    button.addEventListener("click", () => sortBy(column));
    column.heading = element("th", column.className, button);
    column.heading.scope = "col";
    byId("sort").append(new Option(column.label));
  }
  document.querySelector(".listing thead").append(element("tr", "", ...columns.map((column) => column.heading)));
  byId("year").append(...years.map((year) => new Option(year)));
  byId("year").parentElement.hidden = years.length < 2;
  byId("sort").addEventListener("change", (event) => sortBy(columns[event.target.selectedIndex]));
  byId("search").addEventListener("input", filter);
  byId("year").addEventListener("change", filter);
  byId("previous").addEventListener("click", () => turn(byId("previous"), -1));
  byId("next").addEventListener("click", () => turn(byId("next"), 1));
  sort();
  return sort;
}
