// The batch protocol of ps-judge. Its prompt, schema and patterns come from DATA, which ps-report takes from ps-judge's own.
"use strict";

const FAULT_RETRIES = 4;
const REQUEST_SECONDS = 600;

function withoutSentences(text, identifies) {
  const abbreviation = new RegExp(DATA.abbreviation);
  const ends = [...text.matchAll(new RegExp(DATA.sentenceEnd, "g"))].filter(({ index }) => !abbreviation.test(text.slice(Math.max(0, index - 8), index)));
  const starts = [0, ...ends.map((found) => found.index + found[0].length)];
  const sentences = starts.map((start, at) => text.slice(start, starts[at + 1]));
  return sentences.filter((sentence) => !identifies(sentence)).join("").replace(/\s+/g, " ").trim();
}

function anonymized(text) {
  return withoutSentences(text, (sentence) => DATA.identifying.some((pattern) => new RegExp(pattern).test(sentence)));
}

/** Python's str.format, in one pass, so that braces in a paper stay as they are. */
const format = (template, values) => template.replace(/\{\{|\}\}|\{(\w+)\}/g, (found, name) => (name ? values[name] : found[0]));

function messages(shown) {
  const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const labels = [...DATA.labels.slice(0, shown.length)];
  const papers = shown.map((paper, at) => {
    const values = Object.entries(DATA.fieldNames).map(([field, name]) => [name, anonymized(paper[field] ?? "")]);
    const fields = values.filter(([, value]) => value).map(([name, value]) => `${name}: ${escaped(value)}`);
    return format(DATA.prompt.paper, { label: labels[at], fields: fields.join("\n") });
  });
  const question = format(DATA.prompt.question, { count: shown.length, labels: labels.join(", ") });
  return [
    { role: "system", content: DATA.prompt.system },
    { role: "user", content: [...papers, question].join("\n\n") },
  ];
}

/** The shown positions, best first, or null for anything but one full ordering. */
function parseRanking(reply, count) {
  const answer = reply.split("</think>").at(-1).split("<think>")[0];
  const found = new Set([...answer.matchAll(/"ranking"\s*:\s*(\[[^{}]{0,400}?\])\s*[,}]/g)].map((match) => match[1].replace(/\s/g, "")));
  const [listed] = found;
  if (found.size !== 1 || !/^\["[A-Za-z]"(,"[A-Za-z]")*\]$/.test(listed)) return null;
  const labels = JSON.parse(listed.toUpperCase());
  return [...labels].sort().join("") === DATA.labels.slice(0, count) ? labels.map((label) => DATA.labels.indexOf(label)) : null;
}

function shuffled(items) {
  return items.map((item) => [Math.random(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
}

/** Every paper once a round, in batches whose sizes differ by at most one. No round repeats the last one's division. */
function nextRound(size, lastRound) {
  const count = Math.ceil(size / DATA.batchSize);
  const order = shuffled([...Array(size).keys()]);
  const round = Array.from({ length: count }, (_, batch) => order.filter((_, at) => at % count === batch));
  const repeats = count > 1 && lastRound?.some((batch) => batch.length === round[0].length && batch.every((item) => round[0].includes(item)));
  return repeats ? nextRound(size, lastRound) : round;
}

async function send(body, key) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const options = { method: "POST", headers, body: JSON.stringify(body), credentials: "omit", redirect: "error" };
  const response = await fetch(DATA.endpoint, { ...options, signal: AbortSignal.timeout(1000 * REQUEST_SECONDS) }).catch(() => null);
  if (!response) return { status: 408, problem: "the server cannot be reached" };
  const reply = (await response.json().catch(() => null)) ?? {};
  const choice = reply.choices?.[0];
  // Failures also come with status 200.
  const error = reply.error ?? choice?.error;
  if (!error && response.ok && choice) return { content: String(choice.message?.content ?? ""), usage: reply.usage };
  const problem = String(error?.message ?? error ?? "no answer").slice(0, 200);
  return { status: response.ok ? Number(error?.code) || 500 : response.status, problem: key ? problem.replaceAll(key, "[key]") : problem, usage: reply.usage };
}

/** One batch's order. `onReply` is told each reply's cost, or undefined, and `isStopped` is asked before each request. */
async function judgeBatch(shown, { judge, key, onReply, isStopped }) {
  const schema = { type: "json_schema", json_schema: { name: "reply", strict: true, schema: DATA.schemas[shown.length] } };
  const body = { model: judge, messages: messages(shown), max_tokens: DATA.maxTokens, response_format: schema };
  let [invalid, faults] = [0, 0];
  while (!isStopped()) {
    const { content, status, problem, usage } = await send(body, key);
    if (content !== undefined || usage) onReply(usage?.cost);
    if (content !== undefined) {
      const order = parseRanking(content, shown.length);
      if (order) return order;
      if (++invalid === DATA.attempts) throw new Error(`The judge gave ${invalid} replies that were no ordering. Try another judge.`);
    } else if ([400, 422].includes(status) && body.response_format && /response_format|schema|structured output/i.test(problem)) {
      delete body.response_format;
    } else if (([408, 409, 429].includes(status) || status >= 500) && faults < FAULT_RETRIES) {
      await new Promise((resume) => setTimeout(resume, 500 * 2 ** faults++));
    } else {
      const remedy = { 401: "Check the key.", 402: "Add credit.", 408: "Check the network." }[status] ?? "Check the judge's name.";
      throw new Error(`The request failed: ${problem.replace(/\.$/, "")}. ${remedy}`);
    }
  }
  throw new Error("Stopped.");
}
