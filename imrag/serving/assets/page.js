"use strict";

const byId = (id) => document.getElementById(id);
let conversation = [];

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
  return make("details", "", make("summary", "", `[${first.number}] ${place(first)}`), quote);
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
    return [make("p", "missing", answer.reply), ...lead, ...sources];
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

async function search(question, onRound) {
  const token = byId("token").value.trim();
  const response = await fetch("ask", {
    method: "POST",
    headers: { Accept: "text/event-stream", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ question, history: conversation, within: byId("within").value.trim() }),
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
  for await (const [name, data] of events(response)) {
    if (name === "answer") return data;
    if (name === "error") throw new Error(data.detail);
    onRound(data);
  }
  throw new Error("The server stopped before it had answered.");
}

function setBusy(busy) {
  byId("ask").disabled = byId("clear").disabled = busy;
}

byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const question = byId("question").value.trim();
  if (!question) return;
  const rounds = make("ol", "");
  const waiting = make("p", "quiet waiting", conversation.length ? "Searching…" : "Searching… The first question also loads the models.");
  const turn = make("article", "", make("h2", "", question), rounds, waiting);
  const reveal = () => turn.scrollIntoView({ block: "nearest" });
  byId("turns").append(turn);
  byId("empty").hidden = true;
  byId("clear").hidden = false;
  byId("question").value = "";
  byId("question").focus();
  setBusy(true);
  reveal();
  try {
    const answer = await search(question, (round) => {
      rounds.append(roundItem(round));
      reveal();
    });
    conversation.push({ question, answer: answer.answer, found: answer.found });
    rounds.replaceChildren(...answer.rounds.map(roundItem));
    waiting.replaceWith(...conclusion(answer));
  } catch (error) {
    const failure = make("p", "bad", error.message);
    failure.setAttribute("role", "alert");
    waiting.replaceWith(failure);
    byId("question").value ||= question;
  }
  setBusy(false);
  reveal();
});

byId("clear").addEventListener("click", () => {
  conversation = [];
  byId("turns").replaceChildren();
  byId("empty").hidden = false;
  byId("clear").hidden = true;
  byId("question").focus();
});
