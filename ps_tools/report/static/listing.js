// A table that can be searched, sorted and filtered. The address holds its view, and the controls only show that.
// A row is an index into DATA's lists, and one page of rows is drawn, so 20,000 are as quick as 100.
"use strict";

const ROWS = DATA.id.map((_, row) => row);
const DETAILS = {};
const PAGE = 100;
const GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma tau upsilon phi chi psi omega".split(" ");

const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th" };

/** Without accents, case or punctuation, and with Greek letters spelled out. Hyphens go, so that "k-NN" is "kNN". */
function folded(text) {
  const plain = /^[ -~]*$/.test(text) ? text : text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  const spelled = plain.toLowerCase().replace(/[α-ωøłđðıßæœþ]/g, (letter) => PLAIN_LETTERS[letter] ?? GREEK[letter.charCodeAt(0) - 945]);
  return spelled.replace(/['’‘`"“”$\\{}^_\-‐‑–−]/g, "").replace(/[—,:;!?()]/g, " ");
}

/** The words of a search. A hyphen parts them, since a title may have a space there, and a file's suffix is no part of an id. */
const searchWords = (typed) => folded(typed.replace(/\.(?:pdf|tex|md|txt|zip)\s*$/i, "").replace(/[-‐‑–−]/g, " ")).split(/\s+/).filter(Boolean);

let foldedTitles;
const searchedTexts = () => (foldedTitles ??= ROWS.map((row) => folded(`${DATA.title[row]} ${DATA.id[row]} ${DATA.typed[row] ?? ""}`)));

/** What to say when no row matches: which paper that was left out does, and why it was. */
function noMatch(words) {
  const [id, , cause] = DATA.leftOut.find(([id, title]) => words.length && words.every((word) => folded(`${title} ${id}`).includes(word))) ?? [];
  return id ? `${id} is left out: ${cause}.` : "No paper matches.";
}

function showDetails(row, into) {
  const number = Math.floor(row / DATA.detailsAFile);
  function fill() {
    const { abstract, link } = DETAILS[number][row % DATA.detailsAFile];
    const linked = link ? Object.assign(element("a", "", link.replace(/^https?:\/\//, "")), { href: link }) : "No link is known.";
    into.replaceChildren(element("p", "", abstract || "This site has no abstract of this paper."), element("p", "", linked));
  }
  if (DETAILS[number]) return fill();
  const onerror = () => into.replaceChildren("The site's folder “details” is missing.");
  document.head.append(Object.assign(element("script"), { src: `details/${DATA.name}-${number}.data.js`, onload: fill, onerror }));
}

/** It links to the paper's page or, if there is none, opens to its abstract. */
function titleCell(row, ...notes) {
  const name = element("span", "name", DATA.title[row]);
  const under = element("small", "", DATA.id[row], ...notes);
  if (DATA.page?.[row]) return element("div", "", Object.assign(element("a", "", name), { href: DATA.page[row] }), under);
  const body = element("div", "abstract");
  const details = element("details", "", element("summary", "", name, under), body);
  details.addEventListener("toggle", () => details.open && showDetails(row, body));
  return details;
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
}

/** `describe(view)` gives the `rows` in order of rank, the `columns`, and the `fields` of the CSV. A column has a `key` and a `value(row)`. The address always holds `inAddress`. */
function showListing(describe, ownControls = [], inAddress = {}) {
  const controls = ["search", "year", ...ownControls].map(byId);
  const years = [...new Set(DATA.year.filter(Boolean))].sort((a, b) => b - a);
  const yearColumn = { key: "year", label: "Year", className: "number quiet", named: true, value: (row) => DATA.year[row], show: (row) => DATA.year[row] ?? "–" };
  let view, shown;
  let [ordered, orderedFor] = [[], null];

  /** Sets the controls from the address. One that cannot take the value there goes back to its default. */
  function readView() {
    const given = new URLSearchParams(location.hash.slice(1));
    view = { sort: given.get("sort") ?? "rank", page: Math.max(1, Number.parseInt(given.get("page")) || 1) };
    for (const control of controls) {
      const value = given.get(control.id) ?? "";
      if (control.type === "checkbox") control.checked = Boolean(value) && !control.disabled;
      else if (control.value !== value) control.value = value;
      if (control.selectedIndex < 0) control.selectedIndex = 0;
      view[control.id] = valueOf(control);
    }
  }

  const valueOf = (control) => (control.type === "checkbox" ? (control.checked ? "1" : "") : control.value);

  function go(changes, replaces = false) {
    const wanted = Object.entries({ ...view, page: 1, ...changes, ...inAddress }).filter(([name, value]) => value && `${name}=${value}` !== "sort=rank" && `${name}=${value}` !== "page=1");
    history[replaces ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(wanted)}`);
    draw();
  }

  function sorted(rows, column, descending) {
    const values = column.key === "title" ? searchedTexts() : ROWS.map(column.value);
    const known = rows.filter((row) => values[row] !== null).sort((a, b) => (values[a] < values[b] ? -1 : values[a] > values[b] ? 1 : 0) * (column.highFirst ? -1 : 1));
    // Rows without a value come last in either direction.
    return [...(descending === Boolean(column.highFirst) ? known : known.reverse()), ...rows.filter((row) => values[row] === null)];
  }

  function drawHeadings(columns, current, descending) {
    const headings = columns.map((column) => {
      const button = Object.assign(element("button", "", column.label), { id: `by-${columns.indexOf(column)}` });
      button.addEventListener("click", () => {
        go({ sort: ((column === current ? !descending : column.highFirst) ? "-" : "") + column.key });
        byId(button.id).focus();
      });
      const heading = Object.assign(element("th", column.className, button), { scope: "col" });
      if (column === current) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      return heading;
    });
    document.querySelector(".listing thead").replaceChildren(element("tr", "", ...headings));
    byId("sort").replaceChildren(...columns.map((column) => new Option(column.label, (column.highFirst ? "-" : "") + column.key, false, column === current)));
    byId("reverse").textContent = descending ? "↓ Descending" : "↑ Ascending";
    byId("reverse").onclick = () => go({ sort: (descending ? "" : "-") + current.key });
  }

  function draw() {
    readView();
    const { rows, columns, fields } = describe(view);
    if (years.length > 1) columns.splice(2, 0, yearColumn);
    const named = columns.find(({ key }) => key === view.sort.replace(/^-/, ""));
    const [column, descending] = [named ?? columns[0], Boolean(named) && view.sort.startsWith("-")];
    const order = JSON.stringify([view.sort, ...ownControls.map((name) => view[name])]);
    if (order !== orderedFor) [ordered, orderedFor] = [sorted(rows, column, descending), order];
    const words = searchWords(view.search);
    const texts = words.length && searchedTexts();
    const matching = ordered.filter((row) => (!view.year || DATA.year[row] === Number(view.year)) && words.every((word) => texts[row].includes(word)));
    const pages = Math.max(1, Math.ceil(matching.length / PAGE));
    view.page = Math.min(view.page, pages);
    const drawn = matching.slice((view.page - 1) * PAGE, view.page * PAGE);
    const [first, last, total] = [(view.page - 1) * PAGE + 1, (view.page - 1) * PAGE + drawn.length, matching.length].map((n) => n.toLocaleString("en"));
    drawHeadings(columns, column, descending);
    document.querySelector(".listing tbody").replaceChildren(...drawn.map((row) => tableRow(columns, row)));
    for (const pager of document.querySelectorAll(".pager")) {
      const [status, previous, next] = pager.children;
      status.textContent = drawn.length ? `${first} to ${last} of ${total}` : noMatch(words);
      // Not `disabled`, which would take the keyboard's focus away.
      previous.ariaDisabled = view.page === 1;
      next.ariaDisabled = view.page === pages;
      previous.hidden = next.hidden = pages === 1;
    }
    shown = { matching, fields };
  }

  function download() {
    const lines = [Object.keys(shown.fields), ...shown.matching.map((row) => Object.values(shown.fields).map((value) => value(row)))];
    const text = lines.map((cells) => cells.map(csvCell).join(",") + "\r\n").join("");
    Object.assign(element("a"), { href: URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })), download: `${DATA.name}.csv` }).click();
  }

  byId("year").append(...years.map((year) => new Option(year)));
  byId("year").parentElement.hidden = years.length < 2;
  // One search is one step back, however many keys it took.
  let isTyping = false;
  for (const control of controls) {
    control.addEventListener(control.id === "search" ? "input" : "change", () => {
      go({ [control.id]: valueOf(control) }, isTyping && control.id === "search");
      isTyping = control.id === "search";
    });
  }
  byId("search").addEventListener("blur", () => (isTyping = false));
  byId("sort").addEventListener("change", (event) => go({ sort: event.target.value }));
  byId("download").addEventListener("click", download);
  for (const button of document.querySelectorAll(".pager button")) {
    button.addEventListener("click", () => {
      if (button.ariaDisabled === "true") return;
      go({ page: view.page + Number(button.value) });
      document.querySelector(".pager").scrollIntoView();
    });
  }
  // As a link it would put its own target in the place of the view.
  document.querySelector(".skip").addEventListener("click", (event) => {
    event.preventDefault();
    byId("main").focus();
  });
  addEventListener("popstate", () => {
    isTyping = false;
    draw();
  });
  draw();
  if (Object.keys(inAddress).length) go({ page: view.page }, true);
}
