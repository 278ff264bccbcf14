// The ranking page. The papers and the paid batches are kept in this browser. The key is read from its field, and kept nowhere.
"use strict";

const STORE = "ps-tools ranking 1";
const SETTINGS = ["judge", "rounds", "patience"];
// Two papers tie unless the one above is the stronger in this share of the draws.
const LEAST_LEAD = 0.6;
const blank = () => ({ papers: [], tournaments: {}, costs: {}, settings: {} });
let kept = blank();
let running = null;

function showProblem(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
  if (message) byId("problem").scrollIntoView({ block: "nearest" });
}

function stored() {
  const { spent, ...found } = { ...blank(), ...JSON.parse(localStorage.getItem(STORE)) };
  // An older page kept one total, which is a ranking's own only if there was no other.
  const names = Object.keys(found.tournaments);
  if (spent && names.length === 1) found.costs[names[0]] ??= spent;
  return found;
}

const paidIn = (rounds) => (rounds ?? []).flat().filter((batch) => batch.ranking).length;

/** Takes over the rankings that another tab has taken further. Each tab keeps its own list of papers. */
function takeOthersBatches() {
  const { tournaments, costs } = stored();
  for (const [name, rounds] of Object.entries(tournaments)) {
    if (name in kept.tournaments && (paidIn(rounds) <= paidIn(kept.tournaments[name]) || (running && name === tournamentName()))) continue;
    kept.tournaments[name] = rounds;
    if (name in costs) kept.costs[name] = costs[name];
  }
}

function keep({ alone = false } = {}) {
  kept.settings = Object.fromEntries(SETTINGS.map((name) => [name, byId(name).value]));
  try {
    if (!alone) takeOthersBatches();
    localStorage.setItem(STORE, JSON.stringify(kept));
  } catch {
    byId("unkept").hidden = false;
  }
}

function cost({ dollars, replies, unpriced }) {
  if (unpriced === replies) return "the server gives no cost";
  return `$${dollars.toFixed(4)} spent${unpriced ? `, and ${unpriced} replies of unknown cost` : ""}`;
}

/** By server, judge and papers, so that going on after a failure, or with more rounds, pays for no batch twice. */
const tournamentName = () => JSON.stringify([DATA.endpoint, DATA.prompt.hash, byId("judge").value.trim(), kept.papers.map(({ title, abstract }) => [title, abstract])]);
const plannedBatches = () => (kept.tournaments[tournamentName()] ?? []).slice(0, byId("rounds").valueAsNumber).flat();

function showPlan() {
  const count = kept.papers.length;
  const requests = Math.ceil(count / DATA.batchSize) * byId("rounds").valueAsNumber;
  const paid = plannedBatches().filter((batch) => batch.ranking);
  const spent = kept.costs[tournamentName()];
  byId("status").textContent = count > 1 && requests ? `${count} papers; ${paid.length} of ${requests} batches${spent ? `; ${cost(spent)}` : ""}.` : "";
  byId("result").hidden = true;
  if (requests && paid.length === requests) showResult(kept.papers, paid);
}

function action(label, work) {
  const button = Object.assign(element("button", "", label), { type: "button" });
  button.addEventListener("click", () => {
    work();
    showPapers();
    byId("list").focus();
  });
  return button;
}

function paperCard(paper, at) {
  const title = Object.assign(element("input"), { value: paper.title });
  const abstract = Object.assign(element("textarea"), { value: paper.abstract, rows: 4 });
  const removed = element("p", "small");
  const putBack = action("Put it back", () => Object.assign(paper, paper.typed, { removed: [], isAsTyped: true }));
  function showRemoved() {
    removed.textContent = paper.removed.length ? `Left out: ${paper.removed.join(" · ")}` : paper.isAsTyped ? "The judge sees this as it stands, with any names." : "";
    putBack.hidden = !paper.removed.length || !paper.typed;
  }
  for (const field of [title, abstract]) {
    field.addEventListener("change", () => {
      const typed = { title: oneLine(title.value), abstract: oneLine(abstract.value) };
      const cleaned = paper.isAsTyped ? { ...typed, removed: [] } : cleanPaper(title.value, linesOf(abstract.value));
      // An edit that loses nothing keeps the way back to what was lost before.
      Object.assign(paper, cleaned, cleaned.removed.length ? {} : { removed: paper.removed, typed: paper.typed });
      [title.value, abstract.value] = [paper.title, paper.abstract];
      showRemoved();
      keep();
      showPlan();
    });
  }
  showRemoved();
  const join = action("Join to the one above", () => {
    kept.papers[at - 1].abstract = oneLine(`${kept.papers[at - 1].abstract} ${paper.title} ${paper.abstract}`);
    kept.papers.splice(at, 1);
  });
  const split = action("Split at the cursor", () => {
    const rest = paper.abstract.slice(abstract.selectionStart).trim();
    const end = rest.search(/[.?!] /) + 1 || rest.length;
    kept.papers.splice(at + 1, 0, cleanPaper(rest.slice(0, end), linesOf(rest.slice(end))));
    paper.abstract = paper.abstract.slice(0, abstract.selectionStart).trim();
  });
  const tools = element("div", "tools", putBack, at ? join : "", split, action("Remove", () => kept.papers.splice(at, 1)));
  return element("li", "", element("label", "", `Title of paper ${at + 1}`, title), element("label", "", `Abstract of paper ${at + 1}`, abstract), removed, tools);
}

function drawPapers() {
  byId("list").replaceChildren(...kept.papers.map(paperCard));
  byId("check").hidden = !kept.papers.length;
  showPlan();
}

function showPapers() {
  keep();
  drawPapers();
}

function add(papers) {
  const fresh = papers.filter((paper) => !kept.papers.some(({ title, abstract }) => title === paper.title && abstract === paper.abstract));
  if (fresh.length > 5 * DATA.mostPapers) throw new Error(`That is ${fresh.length} papers, and this page ranks ${DATA.mostPapers}. Use ps-judge for more.`);
  kept.papers.push(...fresh);
  showPapers();
}

function addPasted() {
  add(pastedPapers(byId("papers").value));
  byId("papers").value = "";
}

function checkPapers({ papers }) {
  if (papers.length < 2 || papers.length > DATA.mostPapers) throw new Error(`Give from 2 to ${DATA.mostPapers} papers. There are ${papers.length}.`);
  papers.forEach(({ title, abstract }, at) => {
    if (title.length + abstract.length > DATA.maxCharacters) throw new Error(`Paper ${at + 1} is too long. Give its title and abstract alone.`);
    if (!abstract) throw new Error(`Paper ${at + 1} has no abstract. Give one, or remove the paper.`);
  });
}

function onReply(dollars) {
  const earlier = paidIn(kept.tournaments[tournamentName()]);
  const spent = (kept.costs[tournamentName()] ??= { dollars: 0, replies: earlier, unpriced: earlier });
  spent.replies += 1;
  if (typeof dollars === "number") spent.dollars += dollars;
  else spent.unpriced += 1;
  keep();
}

async function rank(signal) {
  if (byId("papers").value.trim()) {
    addPasted();
    throw new Error("Nothing was sent yet. Check how the text was split into papers, and press Rank again.");
  }
  checkPapers(kept);
  const [judge, key] = [byId("judge").value.trim(), byId("key").value.trim()];
  if (DATA.needsKey && !key) throw new Error("Give your OpenRouter key.");
  if (/[^!-~]/.test(key)) throw new Error("The key holds characters that no key has. Paste it again.");
  if (key && !DATA.isSafeForKeys) throw new Error("The key would cross the network unencrypted. Build the site with an https --base-url.");
  const rounds = (kept.tournaments[tournamentName()] ??= []);
  while (rounds.length < byId("rounds").valueAsNumber) {
    rounds.push(nextRound(kept.papers.length, rounds.at(-1)?.map((batch) => batch.shown)).map((shown) => ({ shown })));
  }
  const terms = { judge, key, signal, onReply, seconds: byId("patience").valueAsNumber, onWait: (text) => (byId("waiting").textContent = text) };
  for (const batch of plannedBatches().filter(({ ranking }) => !ranking)) {
    showPlan();
    const order = await judgeBatch(batch.shown.map((item) => kept.papers[item]), terms).catch((error) => {
      throw new Error(`${error.message} Batches that are done are kept: press Rank to go on.`);
    });
    batch.ranking = order.map((position) => batch.shown[position]);
    keep();
  }
  showPlan();
  byId("result").scrollIntoView({ block: "nearest" });
}

function showResult(papers, batches) {
  const nameOf = ({ title, abstract }) => title || `${abstract.slice(0, 80)}…`;
  const rows = fitPlackettLuce(papers.length, batches).map((rating, item) => ({ ...rating, item })).sort((a, b) => b.theta - a.theta);
  rows.forEach((row, at) => {
    const leader = at && rows[rows[at - 1].rank - 1];
    row.rank = leader && leader.beats[row.item] < LEAST_LEAD ? leader.rank : at + 1;
  });
  const isTied = (row) => rows.some((other) => other !== row && other.rank === row.rank);
  const columns = [
    { label: "Rank", className: "number rank", show: (row) => (isTied(row) ? `=${row.rank}` : row.rank) },
    { label: "Title", className: "title", show: (row) => nameOf(papers[row.item]) },
    { label: "θ ± σ", className: "drawn", show: intervalDrawer(rows) },
    { label: "Likely rank", className: "number quiet", named: true, show: (row) => [...new Set(row.ranks)].join(" to ") },
  ];
  document.querySelector("#result thead").replaceChildren(element("tr", "", ...columns.map(({ label, className }) => element("th", className, label))));
  document.querySelector("#result tbody").replaceChildren(...rows.map((row) => tableRow(columns, row)));
  const idOf = (item) => `paper-${item + 1}`;
  const lines = batches.map(({ shown, ranking }) => {
    const titles = Object.fromEntries(shown.map((item) => [idOf(item), papers[item].title]));
    return JSON.stringify({ ranking: ranking.map(idOf), judge: byId("judge").value.trim(), prompt: DATA.prompt.hash, shown: shown.map(idOf), titles }) + "\n";
  });
  byId("orderings").href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  byId("result").hidden = false;
}

const reporting = (work) => async (event) => {
  showProblem("");
  try {
    await work(event);
  } catch (error) {
    showProblem(error.message);
  }
};

function setRunning(controller) {
  running = controller;
  for (const part of document.querySelectorAll("fieldset")) part.disabled = Boolean(running);
  byId("start").ariaDisabled = Boolean(running);
  if (!running && document.activeElement === byId("stop")) byId("start").focus();
  byId("stop").hidden = !running;
  byId("waiting").textContent = "";
}

async function start(event) {
  event.preventDefault();
  if (running) return;
  setRunning(new AbortController());
  await rank(running.signal).finally(() => setRunning(null));
}

async function load({ target }) {
  const [file] = target.files;
  if (file?.size > 5e6) throw new Error("This file is over 5 MB. Give one of up to ten papers.");
  if (file) add(papersInFile(await file.text()));
  target.value = "";
}

function forget() {
  kept = blank();
  keep({ alone: true });
  drawPapers();
}

try {
  kept = stored();
} catch {
  byId("unkept").hidden = false;
}
for (const name of SETTINGS) {
  byId(name).value = kept.settings[name] ?? byId(name).value;
  byId(name).addEventListener("change", () => {
    keep();
    showPlan();
  });
}
byId("form").addEventListener("submit", reporting(start));
byId("add").addEventListener("click", reporting(addPasted));
byId("file").addEventListener("change", reporting(load));
byId("forget").addEventListener("click", () => (!Object.values(kept.tournaments).some(paidIn) || confirm("Forget the papers, and the batches that you paid for?")) && forget());
byId("stop").addEventListener("click", () => running?.abort());
addEventListener("beforeunload", (event) => running && event.preventDefault());
addEventListener("storage", ({ key }) => {
  if (key !== STORE || running) return;
  takeOthersBatches();
  if (kept.papers.length) return showPlan();
  kept.papers = stored().papers;
  drawPapers();
});
drawPapers();
