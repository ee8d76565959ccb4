// What Self-RAG and Tok-RAG add to a monologue.
const figure = (value) => element("td", {}, value == null ? "–" : value.toFixed(2).replace("-", "−"));

function grid(header, rows) {
  const head = element("tr", {}, header.map((name) => element("th", {}, name)));
  return element("div", { class: "scroll inner" }, element("table", {}, element("thead", {}, head), element("tbody", {}, rows)));
}

function segmentCard(segment, number) {
  const row = ({ cites, text, scores }, kind) =>
    element(
      "tr",
      { class: kind },
      element("td", { class: "words" }, cites ? titled(cites) : "no passage", kind === "rival" && quiet(texts[text])),
      scores.map(figure),
    );
  const header = ["cites", "fluency", "ISREL", "ISSUP", "ISUSE", "score"];
  const rivals = grid(header, segment.rivals.map((rival) => row(rival, "rival")));
  return element(
    "div",
    { class: "round segment" },
    element("div", { class: "head" }, element("b", {}, `Segment ${number + 1}`), `p(retrieve) ${segment.pRetrieve?.toFixed(4)}`),
    element("p", { class: "query" }, texts[segment.text]),
    quiet(texts[segment.tokens]),
    grid(header, [row(segment, "own")]),
    segment.rivals.length ? element("details", {}, element("summary", {}, "The other passages' candidates"), rivals) : null,
  );
}

function disputeCard(disputes) {
  // In quotes, so that a space or a line break shows.
  const token = (text, won) => element("td", { class: won ? "token found" : "token quiet" }, JSON.stringify(text));
  const rows = disputes.map(([position, rag, llm, chosen, ...figures]) =>
    element("tr", {}, element("td", {}, String(position + 1)), token(rag, chosen === "rag"), token(llm, chosen === "llm"), figures.map(figure)),
  );
  return element(
    "div",
    { class: "round disputes" },
    element("div", { class: "head" }, element("b", {}, "Disputed tokens"), "the chosen one is bold"),
    grid(["token", "RAG", "LLM", "p RAG", "p LLM", "share RAG", "share LLM", "cos to passages", "cos to LLM"], rows),
  );
}
