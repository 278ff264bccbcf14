"use strict";

/** Without its publisher, unless that is all that tells two judges apart. */
function judgeName(name) {
  const short = (whole) => whole.split("/").at(-1);
  return DATA.judges.filter((other) => short(other.name) === short(name)).length > 1 ? name : short(name);
}

function notesOn(row) {
  const badge = row in DATA.new ? [element("b", "new", `new ${DATA.new[row]}`.trim())] : [];
  return [...badge, ...(DATA.warnings[row] ?? []).map((warning) => element("span", "warning", `Warning: ${warning}.`))];
}

function describe({ judge, adjust: isChecked }) {
  // ps-fuse adjusts the fused percentile, and no single judge's.
  const adjust = isChecked && !judge;
  byId("adjust").parentElement.hidden = Boolean(judge);
  const own = DATA.judges.find(({ name }) => name === judge) ?? DATA.overall;
  const standing = (row) => (adjust ? DATA.adjusted[row] : null) ?? own.percentile[row];
  const rows = ROWS.filter((row) => own.theta[row] !== null);
  // In another order than the commands', a rank is only the row's place, which equal rows share.
  const ranks = judge || adjust ? ROWS.map(() => null) : DATA.rank;
  if (judge || adjust) {
    rows.sort((a, b) => standing(b) - standing(a));
    rows.forEach((row, at) => (ranks[row] = at && standing(row) === standing(rows[at - 1]) ? ranks[rows[at - 1]] : at + 1));
  }
  const drawInterval = intervalDrawer(rows.map((row) => ({ theta: own.theta[row], sigma: own.sigma[row] })));

  function percentileCell(row) {
    const delta = adjust && (DATA.delta[row] === null ? "no authors" : DATA.delta[row] ? signed(DATA.delta[row], 1) : "±0");
    const ends = adjust || own.low?.[row] == null ? "" : element("small", "", `${own.low[row]} to ${own.high[row]}`);
    return element("span", "", standing(row).toFixed(1), adjust ? element("span", DATA.delta[row] ? "delta" : "delta none", delta) : "", ends);
  }

  const columns = [
    { key: "rank", label: "Rank", className: "number rank", value: (row) => ranks[row], show: (row) => ranks[row].toLocaleString("en") },
    { key: "title", label: "Title", className: "title", show: (row) => titleCell(row, ...notesOn(row)) },
    { key: "theta", label: "θ ± σ", className: "drawn", highFirst: true, value: (row) => own.theta[row], show: (row) => drawInterval({ theta: own.theta[row], sigma: own.sigma[row] }) },
    { key: "percentile", label: "Percentile", className: "number percentile", named: true, highFirst: true, value: standing, show: percentileCell },
    ...DATA.judges.map(({ name, percentile }) => ({
      key: `by ${name}`,
      label: `By ${judgeName(name)}`,
      className: "number judge",
      named: true,
      highFirst: true,
      value: (row) => percentile[row],
      show: (row) => percentile[row]?.toFixed(0) ?? "–",
    })),
  ];
  const lists = {
    rank: ranks,
    id: DATA.id,
    title: DATA.title,
    year: DATA.year,
    theta: own.theta,
    sigma: own.sigma,
    ...(adjust && { adjusted_percentile: ROWS.map(standing), percentile_delta: DATA.delta }),
    percentile: own.percentile,
    ...(own.low && { percentile_low: own.low, percentile_high: own.high }),
    ...Object.fromEntries(DATA.judges.map(({ name, percentile }) => [`percentile by ${name}`, percentile])),
    ...(Object.keys(DATA.new).length && { newcomer: DATA.new }),
  };
  return { rows, columns, fields: Object.fromEntries(Object.entries(lists).map(([name, list]) => [name, (row) => list[row]])) };
}

byId("judge").append(...DATA.judges.map(({ name }) => new Option(judgeName(name), name)));
byId("judge").parentElement.hidden = !DATA.judges.length;
// The site's first page shows the newest board, so its address names the board, and a link still finds it later.
const linkedBoard = new URLSearchParams(location.hash.slice(1)).get("board");
const isOwnPage = location.pathname.endsWith(`/${DATA.board}.html`);
if (/^leaderboard-[\w-]+$/.test(linkedBoard) && linkedBoard !== DATA.board) location.replace(`${linkedBoard}.html${location.hash}`);
else showListing(describe, ["judge", "adjust"], isOwnPage ? {} : { board: DATA.board });
