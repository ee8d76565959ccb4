"use strict";

const byId = (id) => document.getElementById(id);
const LONGEST_QUESTION = 2000;
// The answered turns. They quote private documents, so they are kept only as long as the tab.
let conversation = JSON.parse(sessionStorage.getItem("conversation") ?? "[]");
let searching = null;

// Strings become text nodes, so nothing in a document is ever parsed as markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const place = (where) =>
  [where.file ?? where.title, ...["page", "line", "sheet"].filter((name) => where[name]).map((name) => `${name} ${where[name]}`)].join(", ");

function roundItem({ query, kept, note }) {
  const found = kept.length ? `Reads ${kept.map(place).join("; ")}` : "Finds nothing";
  return make("li", "", query, make("span", "quiet", note ? `${found}, and notes: ${note}` : found));
}

function source(citations) {
  const [first] = citations;
  const quote = make("blockquote", "", make("b", "", first.title));
  let rest = first.passage;
  for (const citation of citations) {
    const sentence = citation.sentence.split(/\s+/).join(" ");
    const start = rest.indexOf(sentence);
    if (start < 0) continue;
    quote.append(rest.slice(0, start), make("mark", "", sentence));
    rest = rest.slice(start + sentence.length);
  }
  quote.append(rest);
  const details = make("details", "", make("summary", "", `[${first.number}] ${place(first)}`), quote);
  details.addEventListener("toggle", () => details.open && details.scrollIntoView({ block: "nearest" }));
  return details;
}

// A citation's number in the reply opens its source.
function linked(reply, sources) {
  return reply.split(/(\[\d+\])/).map((part, index) => {
    const details = index % 2 && sources[Number(part.slice(1, -1)) - 1];
    if (!details) return part;
    const link = Object.assign(make("a", "", part), { href: "#" });
    link.addEventListener("click", (event) => {
      event.preventDefault();
      details.open = true;
      details.firstChild.focus();
    });
    return link;
  });
}

function conclusion(answer) {
  const sources = [...Map.groupBy(answer.citations, ({ number }) => number).values()].map(source);
  if (!answer.found) {
    const lead = sources.length ? [make("p", "quiet", "What they do say:")] : [];
    const guess = answer.guess ? [make("p", "quiet guess", `A guess, which they do not confirm: ${answer.guess}`)] : [];
    return [make("p", "missing", answer.reply), ...guess, ...lead, ...sources];
  }
  const parts = [make("p", "reply", ...linked(answer.reply, sources))];
  if (answer.from_picture) parts.push(make("p", "bad", "Read from a picture, and not checked: see that it is the right picture."));
  if (answer.supported !== null) {
    const verdict = answer.supported ? "The evidence supports this answer" : "Uncertain: read the sources";
    parts.push(make("p", answer.supported ? "good" : "bad", `${verdict} (support ${answer.support.toFixed(2)}).`));
  }
  return [...parts, ...sources];
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const blocks = (buffer + piece.value).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks) {
      const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/s);
      yield [name, JSON.parse(data)];
    }
  }
}

function authorised() {
  const token = byId("token").value.trim();
  return token ? { Authorization: `Bearer ${token}` } : {};
}

async function offerFiles() {
  const response = await fetch("files", { headers: authorised() }).catch(() => null);
  if (response?.ok) byId("files").replaceChildren(...(await response.json()).map((path) => new Option(path)));
}

async function search(question, within, onRound) {
  const history = conversation.map(({ answer: { question, standalone, answer, found, rounds } }) => {
    return { question, standalone, answer, found, rounds: rounds.map(({ note }) => ({ note })) };
  });
  const response = await fetch("ask", {
    method: "POST",
    headers: { Accept: "text/event-stream", ...authorised() },
    body: JSON.stringify({ question, history, within }),
    signal: searching.signal,
  }).catch(() => {
    throw new Error("The server cannot be reached. Is imrag serve still running?");
  });
  if (response.status === 401) {
    byId("locked").hidden = false;
    byId("token").focus();
    throw new Error("This server needs its token. Enter it below, and ask again.");
  }
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({}));
    throw new Error(detail ?? `The server answered ${response.status}.`);
  }
  try {
    for await (const [name, data] of events(response)) {
      if (name === "answer") return data;
      if (name === "error") throw new Error(data.detail);
      onRound(data);
    }
  } catch (error) {
    // A broken connection is a TypeError, whose text differs between browsers.
    if (!(error instanceof TypeError)) throw error;
  }
  throw new Error("The server stopped before it had answered.");
}

function setSearching(controller) {
  searching = controller;
  byId("ask").disabled = byId("clear").disabled = Boolean(controller);
  byId("cancel").hidden = !controller;
}

function remember(turns) {
  conversation = turns;
  try {
    sessionStorage.setItem("conversation", JSON.stringify(turns));
  } catch {
    // The storage is full, so a reload will lose the newest turns.
  }
}

function addTurn(question, within) {
  const rounds = make("ol", "");
  const turn = make("article", "", make("h2", "", question), within ? make("p", "quiet within", `Only in ${within}`) : "", rounds);
  byId("turns").append(turn);
  byId("empty").hidden = true;
  byId("clear").hidden = false;
  return { turn, rounds };
}

function showAnswer({ turn, rounds }, answer) {
  rounds.replaceChildren(...answer.rounds.map(roundItem));
  turn.append(...conclusion(answer));
}

function showFailure(turn, message, retry) {
  const failure = make("p", "bad", message);
  failure.setAttribute("role", "alert");
  const button = make("button", "", "Retry");
  button.addEventListener("click", () => {
    if (searching) return;
    turn.remove();
    retry();
  });
  turn.append(failure, button);
}

async function ask(question, within) {
  const shown = addTurn(question, within);
  const waiting = make("p", "quiet waiting", conversation.length ? "Searching…" : "Searching… The first question also loads the models.");
  const reveal = () => shown.turn.scrollIntoView({ block: "nearest" });
  shown.turn.append(waiting);
  if (byId("question").value.trim() === question) byId("question").value = "";
  byId("question").focus();
  setSearching(new AbortController());
  reveal();
  try {
    const answer = await search(question, within, (round) => {
      shown.rounds.append(roundItem(round));
      reveal();
    });
    remember([...conversation, { within, answer }]);
    showAnswer(shown, answer);
  } catch (error) {
    showFailure(shown.turn, searching.signal.aborted ? "Cancelled." : error.message, () => ask(question, within));
    byId("question").value ||= question;
  }
  waiting.remove();
  setSearching(null);
  reveal();
}

function isTooLong() {
  const length = [...byId("question").value.trim()].length;
  byId("long").hidden = length <= LONGEST_QUESTION;
  byId("long").textContent = `This has ${length} characters, and a question may have ${LONGEST_QUESTION}.`;
  return length > LONGEST_QUESTION;
}

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const question = byId("question").value.trim();
  if (question && !searching && !isTooLong()) ask(question, byId("within").value.trim());
});
byId("question").addEventListener("input", isTooLong);
byId("within").addEventListener("focus", offerFiles);
byId("cancel").addEventListener("click", () => {
  searching?.abort();
  byId("question").focus();
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && searching?.abort());
byId("clear").addEventListener("click", () => {
  remember([]);
  byId("turns").replaceChildren();
  byId("within").value = "";
  byId("empty").hidden = false;
  byId("clear").hidden = true;
  byId("question").focus();
});

for (const { within, answer } of conversation) showAnswer(addTurn(answer.question, within), answer);
byId("within").value = conversation.at(-1)?.within ?? "";
byId("turns").lastChild?.scrollIntoView({ block: "nearest" });
