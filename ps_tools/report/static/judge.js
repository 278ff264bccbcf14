// The batch protocol of ps-judge. Its prompt, schema and patterns come from DATA, which ps-report takes from ps-judge's own.
"use strict";

const FAULT_RETRIES = 4;
const LONGEST_WAIT = 300;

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
    const values = Object.entries(DATA.fieldNames).map(([field, name]) => [name, paper[field] ?? ""]);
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

/** The seconds that `Retry-After` asks for, which may be a date. */
function retryAfter(response) {
  const value = response.headers.get("Retry-After")?.trim();
  const seconds = /^[\d.]+$/.test(value) ? Number(value) : (Date.parse(value) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}

async function send(body, { key, signal, seconds }) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const deadline = AbortSignal.timeout(1000 * seconds);
  const options = { method: "POST", headers, body: JSON.stringify(body), credentials: "omit", redirect: "error", signal: AbortSignal.any([signal, deadline]) };
  const response = await fetch(DATA.endpoint, options).catch(() => null);
  const reply = (await response?.json().catch(() => null)) ?? {};
  const choice = reply.choices?.[0];
  // Failures also come with status 200.
  const error = reply.error ?? choice?.error;
  if (!error && response?.ok && choice) return { content: String(choice.message?.content ?? ""), usage: reply.usage };
  if (signal.aborted) throw new Error("Stopped. The request that was under way may still be billed.");
  if (deadline.aborted) throw new Error(`The server gave no answer in ${seconds} seconds. Try later, or wait longer for a judge that reasons.`);
  if (!response) return { status: 0, problem: "the server cannot be reached" };
  const problem = String(error?.message ?? error ?? "no answer").slice(0, 200);
  const status = response.ok ? Number(error?.code) || 500 : response.status;
  const isPassing = [408, 409, 429].includes(status) || status >= 500 || (status === 402 && /in.flight/.test(JSON.stringify(error)));
  return { status, isPassing, problem: key ? problem.replaceAll(key, "[key]") : problem, usage: reply.usage, wait: retryAfter(response) };
}

function remedy(status, problem) {
  if (status === 403) return /limit/i.test(problem) ? "Raise the key's limit." : "The server refuses these papers or this key. Check the key's permissions, or try another judge.";
  if (status >= 500) return "The server is down or busy. Try later, or try another judge.";
  const known = { 0: "Check the network, and that the server allows requests from a browser.", 401: "Check the key.", 402: "Add credit.", 408: "Try later.", 429: "That is the rate limit. Wait, and try again." };
  return known[status] ?? "Check the judge's name.";
}

function pause(seconds, signal) {
  return new Promise((resume) => AbortSignal.any([signal, AbortSignal.timeout(1000 * seconds)]).addEventListener("abort", resume));
}

/** One batch's order. `onReply` is told each reply's cost, or undefined, and `onWait` what the page is waiting for. */
async function judgeBatch(shown, terms) {
  const { judge, signal, onReply, onWait } = terms;
  const schema = { type: "json_schema", json_schema: { name: "reply", strict: true, schema: DATA.schemas[shown.length] } };
  const body = { model: judge, messages: messages(shown), max_tokens: DATA.maxTokens, response_format: schema };
  let [invalid, faults] = [0, 0];
  while (!signal.aborted) {
    onWait(`Waiting for the judge, for up to ${terms.seconds} seconds.`);
    const { content, status, isPassing, problem, usage, wait = 0.5 * 2 ** faults } = await send(body, terms);
    if (content !== undefined || usage) onReply(usage?.is_byok ? usage.cost + (usage.cost_details?.upstream_inference_cost ?? 0) : usage?.cost);
    if (content !== undefined) {
      const order = parseRanking(content, shown.length);
      if (order) return order;
      if (++invalid === DATA.attempts) throw new Error(`The judge gave ${invalid} replies that were no ordering. Try another judge.`);
    } else if ([400, 422].includes(status) && body.response_format && /response_format|schema|structured output/i.test(problem)) {
      delete body.response_format;
    } else if (isPassing && wait > LONGEST_WAIT) {
      throw new Error(`The server asks for a wait of ${Math.ceil(wait / 60)} minutes.`);
    } else if (isPassing && faults++ < FAULT_RETRIES) {
      onWait(`The server answered ${status}. Trying again in ${Math.ceil(wait)} seconds.`);
      await pause(wait, signal);
    } else {
      throw new Error(`The request failed: ${problem.replace(/\.$/, "")}. ${remedy(status, problem)}`);
    }
  }
  throw new Error("Stopped.");
}
