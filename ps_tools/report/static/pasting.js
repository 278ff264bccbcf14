// From pasted text or a file of records to papers, without their authors. The reader sees the result before it is sent.
"use strict";

const LONGEST_TITLE = 250;
const WIDTH_SLACK = 3; // characters
const SMALL_WORDS = /^(?:and|of|for|at|the|et|al|by|in|de|del|der|den|van|von|da|di|dos|du|la|le|bin|und|y)$/;
const PROSE_WORDS = /\b(?:we|our|is|are|was|were|this|that|these|which|has|have|can|with|from|to|it|on|an?)\b/;
const NAME = String.raw`\p{Lu}[\p{L}'’.-]*(?: (?:(?:de|del|der|den|van|von|da|di|dos|la|le|bin) )*\p{Lu}[\p{L}'’.-]*){1,3}`;
const NAME_LIST = String.raw`${NAME}(?:(?:,| and| &|, and) ${NAME})*(?:,? et al\.?)?`;
const BYLINE_IN_TITLE = new RegExp(String.raw`(?:, by | by (?!\p{L}+ing \p{L}{6}|Using )| [—–|] | -{1,2} )${NAME}(?:(?:(?:,| and| &|, and) ${NAME})+|,? et al\.?)$|, by ${NAME_LIST}$| ?[([][^()[\]]*(?:et al\.?|\p{Lu}\p{L}+,? (?:19|20)\d\d)[^()[\]]*[)\]]$`, "gu");
const LEADING_BYLINE = new RegExp(String.raw`^(?:[Bb]y )?${NAME_LIST}(?: \([^()]*\))?(?:[.:]| [—–-]) (?=\p{Lu})`, "u");
const SENTENCE_END = /[.!?]["”)]?$/;
const LABEL = /^(?:written by|(?:authors?|affiliations?|comments?|subjects?|cite as|journal[- ]ref\w*|doi|arxiv|keywords?)\s*:|\[?submitted on|view pdf|published|accepted (?:at|to|by|for))/i;
const ABSTRACT = /^(?:Abstract|ABSTRACT|abstract)(?:\s*[:.—–]\s*|$| (?=\p{Lu}\p{Ll}* \p{Ll}.{100}))/u;
const SEVERAL_NAMES = new RegExp(String.raw`^[Aa]uthors?:|^${NAME}(?:(?:,| and|, and) ${NAME}){2,}$|^${NAME} et al`, "u");
const CONNECTIVE = "of|for|in|on|to|with|without|via|from|through|under|over|as|an?|the|is|are";
const ENDS_OPEN = new RegExp(String.raw`(?:[:,-]| (?:${CONNECTIVE}|and|using))$`);
const GOES_ON = new RegExp(String.raw`^(?:${CONNECTIVE}|[Uu]sing|With|Without|Via|From|Through|Under) `);
const oneLine = (text) => text.replace(/\s+/g, " ").trim();
const unwrapped = (lines) => lines.join("\n").replace(/(?<=\p{L}-)\n(?=\p{L})/gu, "").replaceAll("\n", " ");
const linesOf = (text) => text.split("\n").map(oneLine).filter(Boolean);

/** Names, institutions and addresses, in any case or script: whatever does not read as a sentence. */
function isByline(line) {
  const words = (line.match(/\p{L}{2,}/gu) ?? []).filter((word) => !SMALL_WORDS.test(word));
  const lower = words.filter((word) => /^\p{Ll}/u.test(word)).length;
  if (line.length < 400 && LABEL.test(line)) return true;
  if (PROSE_WORDS.test(line) || /^(?:We|Our|This|It|An?) \p{Ll}/u.test(line)) return 4 * lower < words.length;
  const isList = words.length < 7 || line.split(/[,;]/).length > words.length / 3;
  return 2 * lower < words.length || (isList && !/[.!?]$/.test(line));
}

/** Whether a line of a wrapped paragraph is full: it is as wide as the others, or would be with the next word. */
function isFull(lines, at) {
  const width = Math.max(...lines.filter((_, other) => other !== at).map((line) => line.length));
  const [nextWord] = lines[at + 1].split(" ");
  return lines.length > 3 && lines[at].length <= width + WIDTH_SLACK && lines[at].length + nextWord.length >= width - WIDTH_SLACK;
}

/** Whether a line breaks off in mid-sentence: it has words of prose, and is full or goes on with more. */
function isWrapped(lines, at) {
  const [line, next] = lines.slice(at, at + 2);
  if (next === undefined || SENTENCE_END.test(line)) return false;
  const lower = (line.match(/(?<!\S)\p{Ll}{2,}(?=[\s,]|$)/gu) ?? []).filter((word) => !SMALL_WORDS.test(word));
  const hasCapital = /\p{Lu}/u.test(line);
  if (hasCapital && lower.length && !line.includes("@") && isFull(lines, at)) return true;
  return !isByline(next) && (/^\p{Ll}/u.test(next) || (hasCapital && lower.length > (PROSE_WORDS.test(line) ? 1 : 3)));
}

/** Whether a title goes on in the next line, as a small word at the break shows. Any other short line may be a name. */
const isWrappedTitle = (line, next) => (ENDS_OPEN.test(line) || GOES_ON.test(next)) && ![LABEL, ABSTRACT, SEVERAL_NAMES].some((other) => other.test(next));

/** Whether a paragraph's first line is no title, but the start of a sentence that the next line goes on with. */
const opensSentence = (lines) => isWrapped(lines, 0) && !isTitleCase(lines[0]) && (!/^\p{Lu}\p{Ll}* /u.test(lines[1]) || / (?:\p{Ll}{1,4}|\S+,)$/u.test(lines[0]));
const isTitleCase = (line) => (line.match(/(?<!\S)\p{Lu}/gu) ?? []).length > 2 * (line.match(/(?<!\S)\p{Ll}{4}/gu) ?? []).length + 1;

function withoutNames(text, names) {
  const known = names.map(oneLine).filter((name) => name.includes(" ")).map((name) => name.toLowerCase());
  return withoutSentences(text, (sentence) => known.some((name) => oneLine(sentence).toLowerCase().includes(name)));
}

/** Its `title` and `abstract` as the judge will see them, what was `removed`, and both as they were `typed`. */
function cleanPaper(typedTitle, lines, authors = []) {
  const removed = [];
  const remove = (text) => removed.push(oneLine(text)) && "";
  const wholeTitle = oneLine(typedTitle.replace(/^\s*(?:title:|\d{1,2}[.)] |[-*•#]+ )/i, ""));
  const title = anonymized(wholeTitle.replace(BYLINE_IN_TITLE, remove));
  if (title.length < wholeTitle.length && !removed.length) remove(wholeTitle);
  const labelled = lines.findIndex((line) => ABSTRACT.test(line));
  lines.slice(0, Math.max(0, labelled)).forEach(remove);
  const kept = [];
  const body = labelled < 0 ? lines : [lines[labelled].replace(ABSTRACT, ""), ...lines.slice(labelled + 1)].filter(Boolean);
  body.forEach((line, at) => {
    // A line that goes on with a sentence, or whose sentence goes on, is prose whatever its capitals.
    const isInSentence = (kept.length && !SENTENCE_END.test(kept.at(-1))) || (!LABEL.test(line) && isWrapped(body, at));
    if (!isInSentence && isByline(line)) remove(line);
    else kept.push(line);
  });
  const text = unwrapped(kept).replace(LEADING_BYLINE, remove);
  const names = removed.flatMap((line) => line.replace(LABEL, "").split(/[,;&()\d*†‡]| and |\b[Bb]y /)).map((name) => name.replace(/[.:]\s*$/, ""));
  const abstract = anonymized(withoutNames(text, [...authors, ...names]));
  if (abstract.length < oneLine(text).length) removed.push("sentences with a name, a link or thanks");
  return { title, abstract, removed, typed: { title: wholeTitle, abstract: oneLine([...lines.slice(0, Math.max(0, labelled)), ...body].join(" ")) } };
}

/** An empty line starts a new paper where a title follows it and the last paper has its abstract. So does "Title:". In a list without titles, each paragraph is a paper. */
function pastedPapers(text) {
  const papers = [];
  const blocks = text.split(/\n\s*\n|\n(?=title:)/i).map(linesOf);
  for (const lines of blocks.filter((own) => own.length)) {
    const last = papers.at(-1);
    const [first] = lines;
    const isProse = first.length > LONGEST_TITLE || ABSTRACT.test(first) || (lines.length === 1 && first.endsWith("."));
    const isUntitled = (isProse || opensSentence(lines)) && lines.join(" ").length > LONGEST_TITLE && !last?.title;
    if (isUntitled && !/^title:/i.test(first)) papers.push({ title: "", lines });
    else if (last && (isProse || !cleanPaper(last.title, last.lines).abstract) && !/^title:/i.test(first)) last.lines.push(...lines);
    else if (lines.length > 2 && SEVERAL_NAMES.test(first)) papers.push({ title: lines[1], lines: [`Authors: ${first}`, ...lines.slice(2)] });
    else if (lines.length > 2 && isWrappedTitle(first, lines[1])) papers.push({ title: unwrapped(lines.slice(0, 2)), lines: lines.slice(2) });
    else papers.push({ title: first, lines: lines.slice(1) });
  }
  return papers.map(({ title, lines }) => cleanPaper(title, lines));
}

/** The records of ps-fetch, as JSONL or as a JSON array. */
function papersInFile(text) {
  let records;
  try {
    records = text.trim().startsWith("[") ? JSON.parse(text) : text.split("\n").filter(oneLine).map((line) => JSON.parse(line));
  } catch {
    throw new Error("This file is not JSONL. Make one with: ps-fetch arxiv ID... --no-pdf -o papers.jsonl");
  }
  return records.map((record) => {
    const { title, id, abstract, authors } = record ?? {};
    const names = [authors ?? []].flat().flatMap((author) => String(author).split(";"));
    return cleanPaper(String(title ?? id ?? ""), abstract ? ["Abstract:", oneLine(String(abstract))] : [], names);
  });
}
