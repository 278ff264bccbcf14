// The form of the ranking page. The key is read from its field for each run, and is kept nowhere else.
"use strict";

const ARXIV_ID = /\d{4}\.\d{4,5}(?:v\d+)?|[a-z-]+(?:\.[A-Z]{2})?\/\d{7}(?:v\d+)?/g;
const LONGEST_TITLE = 250;
const SMALL_WORDS = /^(?:and|of|for|at|the|et|al|de|der|den|van|von|da|di|la|le)$/;
const oneLine = (text) => text.replace(/\s+/g, " ").trim();
// By judge and papers, so that going on after a failure, or with more rounds, pays for no batch twice.
const tournaments = new Map();
const spent = { dollars: 0, replies: 0, unpriced: 0 };
let state = "idle";

function showProblem(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

/** Whether a line is of authors or their institutions, whose words have capitals. */
function isByline(line) {
  const words = line.match(/\p{L}+/gu) ?? [];
  return /^\s*authors?:/i.test(line) || (words.length > 1 && words.every((word) => /^\p{Lu}/u.test(word) || SMALL_WORDS.test(word)));
}

/** What a page of arXiv or a paper has between its title and its abstract must not reach the judge. */
function abstractIn(lines) {
  const labelled = lines.findIndex((line) => /^\s*abstract\s*(?:[:.]|$)/i.test(line));
  const start = labelled >= 0 ? labelled : lines.findIndex((line) => line.trim() && !isByline(line));
  return start < 0 ? "" : oneLine(lines.slice(start).join("\n").replace(/^\s*abstract\s*(?:[:.]|\n)/i, ""));
}

/** An empty line starts a new paper, unless prose and not a title follows it. */
function pastedPapers() {
  const papers = [];
  for (const block of byId("papers").value.split(/\n\s*\n/).map((text) => text.trim()).filter(Boolean)) {
    const [first, ...rest] = block.split("\n");
    const last = papers.at(-1);
    const isProse = first.length > LONGEST_TITLE || (!rest.length && first.endsWith("."));
    if (last && isProse) last.lines.push(first, ...rest);
    else papers.push({ title: first, lines: rest });
  }
  return papers.map(({ title, lines }) => ({ title: oneLine(title.replace(/^title:/i, "")), abstract: abstractIn(lines) }));
}

function checked(papers) {
  if (papers.length < 2 || papers.length > DATA.mostPapers) throw new Error(`Give from 2 to ${DATA.mostPapers} papers, with an empty line between them. There are ${papers.length}.`);
  for (const { title, abstract } of papers) {
    if (title.length + abstract.length > DATA.maxCharacters) throw new Error(`“${title.slice(0, 60)}” is too long. Give its title and abstract alone.`);
    if (!anonymized(abstract)) throw new Error(`“${title.slice(0, 60)}” has no abstract. Put it on the line below the title.`);
  }
  return papers;
}

async function lookUp() {
  const ids = [...new Set(byId("ids").value.match(ARXIV_ID) ?? [])].map((id) => id.replace(/\.[A-Z]{2}\//, "/"));
  if (!ids.length || ids.length > DATA.mostPapers) throw new Error(`Give from 1 to ${DATA.mostPapers} arXiv ids, such as 1706.03762.`);
  const query = new URLSearchParams({ id_list: ids.join(","), max_results: ids.length });
  const response = await fetch(`${DATA.arxiv}?${query}`, { credentials: "omit", signal: AbortSignal.timeout(20000) }).catch(() => null);
  if (!response?.ok) {
    byId("papers").focus();
    throw new Error("This browser cannot reach arXiv. Paste the titles and abstracts into the box instead.");
  }
  const entries = [...new DOMParser().parseFromString(await response.text(), "text/xml").querySelectorAll("entry")];
  const text = (entry, name) => oneLine(entry.querySelector(name)?.textContent ?? "");
  const entryOf = (id) => entries.find((entry) => text(entry, "id").includes(`/abs/${id}`) && text(entry, "summary"));
  const added = ids.map(entryOf).filter(Boolean).map((entry) => {
    const authors = [...entry.querySelectorAll("author name")].map((name) => oneLine(name.textContent)).filter((name) => name.includes(" "));
    return `${text(entry, "title")}\n${withoutSentences(text(entry, "summary"), (sentence) => authors.some((name) => sentence.includes(name)))}`;
  });
  byId("papers").value = [byId("papers").value.trim(), ...added.filter((paper) => !byId("papers").value.includes(paper))].filter(Boolean).join("\n\n");
  const unknown = ids.filter((id) => !entryOf(id));
  byId("ids").value = unknown.join(" ");
  showPlan();
  if (unknown.length) throw new Error(`arXiv has no paper ${unknown.join(", ")}.`);
}

function cost() {
  if (spent.replies && spent.unpriced === spent.replies) return "the server gives no cost";
  return `$${spent.dollars.toFixed(4)} spent${spent.unpriced ? `, and ${spent.unpriced} replies of unknown cost` : ""}`;
}

function showPlan() {
  const count = pastedPapers().length;
  const requests = Math.ceil(count / DATA.batchSize) * byId("rounds").valueAsNumber;
  if (state === "idle") byId("status").textContent = count > 1 && requests ? `${count} papers take ${requests} requests${spent.replies ? `; ${cost()}` : ""}.` : "";
}

async function rank() {
  if (byId("ids").value.trim()) await lookUp();
  const [papers, judge, key] = [checked(pastedPapers()), byId("judge").value.trim(), byId("key").value.trim()];
  if (DATA.needsKey && !key) throw new Error("Give your OpenRouter key.");
  if (/[^!-~]/.test(key)) throw new Error("The key holds characters that no key has. Paste it again.");
  const name = JSON.stringify([judge, papers]);
  const rounds = tournaments.get(name) ?? tournaments.set(name, []).get(name);
  while (rounds.length < byId("rounds").valueAsNumber) {
    rounds.push(nextRound(papers.length, rounds.at(-1)?.map((batch) => batch.shown)).map((shown) => ({ shown })));
  }
  const batches = rounds.slice(0, byId("rounds").valueAsNumber).flat();
  const showProgress = () => (byId("status").textContent = `${batches.filter((batch) => batch.ranking).length} of ${batches.length} batches; ${cost()}.`);
  const onReply = (dollars) => {
    spent.replies += 1;
    if (typeof dollars === "number") spent.dollars += dollars;
    else spent.unpriced += 1;
    showProgress();
  };
  byId("result").hidden = true;
  for (const batch of batches.filter((batch) => !batch.ranking)) {
    showProgress();
    const order = await judgeBatch(batch.shown.map((item) => papers[item]), { judge, key, onReply, isStopped: () => state === "stopping" }).catch((error) => {
      throw new Error(`${error.message} Batches that are done are kept while this page is open: press Rank to go on.`);
    });
    batch.ranking = order.map((position) => batch.shown[position]);
  }
  showProgress();
  showResult(papers, batches, judge);
}

function showResult(papers, batches, judge) {
  const fitted = fitPlackettLuce(papers.length, batches.map((batch) => batch.ranking), byId("prior").valueAsNumber);
  const rows = fitted.map((rating, at) => ({ ...rating, title: papers[at].title })).sort((a, b) => b.theta - a.theta);
  const columns = [
    { label: "Rank", className: "number rank", show: (row) => rows.indexOf(row) + 1 },
    { label: "Title", className: "title", show: (row) => row.title },
    { label: "θ ± σ", className: "drawn", show: intervalDrawer(rows) },
  ];
  document.querySelector("#result thead").replaceChildren(element("tr", "", ...columns.map(({ label, className }) => element("th", className, label))));
  document.querySelector("#result tbody").replaceChildren(...rows.map((row) => tableRow(columns, row)));
  const idOf = (item) => `paper-${item + 1}`;
  const lines = batches.map(({ shown, ranking }) => {
    const titles = Object.fromEntries(shown.map((item) => [idOf(item), papers[item].title]));
    return JSON.stringify({ ranking: ranking.map(idOf), judge, prompt: DATA.prompt.hash, shown: shown.map(idOf), titles }) + "\n";
  });
  byId("orderings").href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  byId("result").hidden = false;
  byId("result").scrollIntoView({ block: "nearest" });
}

const attempt = (work) => async (event) => {
  event.preventDefault();
  if (state !== "idle") return;
  showProblem("");
  [state, byId("start").ariaDisabled, byId("stop").hidden] = ["working", true, work !== rank];
  await work().catch((error) => showProblem(error.message));
  [state, byId("start").ariaDisabled, byId("stop").hidden] = ["idle", false, true];
};

byId("prior").value = DATA.priorSd;
byId("form").addEventListener("submit", attempt(rank));
byId("look-up").addEventListener("click", attempt(lookUp));
// Enter in this field must not start paid work.
byId("ids").addEventListener("keydown", (event) => event.key === "Enter" && attempt(lookUp)(event));
byId("stop").addEventListener("click", () => (state = "stopping"));
for (const field of ["papers", "rounds"]) byId(field).addEventListener("input", showPlan);
addEventListener("beforeunload", (event) => state !== "idle" && event.preventDefault());
