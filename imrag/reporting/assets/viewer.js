const PAGE_SIZE = 40;
const { texts, questions } = summary;
const runs = summary.systems.flatMap((system) => system.seeds.map((seed) => ({ name: seed.name, system })));
const view = { matches: [], start: 0, question: null };

// A run is parsed when it is first chosen, and only a page of its questions is ever on the page.
function chosenRun(id) {
  const number = byId(id).value;
  if (number === "") return null;
  const parse = () => JSON.parse(document.querySelectorAll("script.run")[number].textContent);
  runs[number].monologues ??= new Map(parse().map((monologue) => [monologue.question, monologue]));
  return runs[number];
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// Questions that hold the words whole come first, then those that hold them in part.
function relevance({ question }, words) {
  const text = folded(questions[question][1]);
  const whole = new Set(text.match(/[\p{L}\p{N}]+/gu));
  return words.reduce((sum, word) => sum + whole.has(word) + text.includes(word), 0);
}

function searchable(monologue) {
  const { rounds, answer, gold, question, segments } = monologue;
  const written = segments.map((segment) => texts[segment.text]);
  const said = () => rounds.flatMap((r) => [r.thought, r.note, texts[r.query], ...r.kept.flatMap((p) => [texts[p[0]], texts[p[2]]])]);
  return (monologue.searchable ??= folded([...questions[question], answer, ...(gold ?? []), ...said(), ...written].join("\n")));
}

// Runs are compared by the answer's F1 where both runs answer, and else by the share of gold passages found.
function compareRuns(ours, theirs) {
  const key = ["f1", "found"].find((name) => ours[name] != null && theirs?.[name] != null);
  return key ? String(Math.sign(ours[key] - theirs[key])) : null;
}

function filter() {
  const [left, right] = [chosenRun("left"), chosenRun("right")];
  const all = [...left.monologues.values()];
  setOptions("cause", [["", "any"], ...summary.causes.filter((cause) => left.system.causes[cause])]);
  setOptions("type", [["", "any"], ...[...new Set(all.map((monologue) => monologue.type).filter(Boolean))].sort()]);
  setOptions("versus", [["", "any"], ...(right ? [[1, "left is better"], [-1, "right is better"], [0, "they tie"]] : [])]);
  const [cause, type, versus] = ["cause", "type", "versus"].map((id) => byId(id).value);
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  view.matches = all.filter((ours) => {
    const theirs = right?.monologues.get(ours.question);
    if ((cause && ours.cause !== cause) || (type && ours.type !== type)) return false;
    if (versus && compareRuns(ours, theirs) !== versus) return false;
    return words.every((word) => searchable(ours).includes(word) || (theirs && searchable(theirs).includes(word)));
  });
  if (words.length) {
    const ranks = new Map(view.matches.map((monologue) => [monologue, relevance(monologue, words)]));
    view.matches.sort((one, other) => ranks.get(other) - ranks.get(one));
  }
  const place = Math.max(0, view.matches.findIndex((monologue) => monologue.question === view.question));
  showPage(place - (place % PAGE_SIZE));
  choose(view.matches[place]?.question ?? null);
}

function showPage(start) {
  view.start = start;
  const shown = view.matches.slice(start, start + PAGE_SIZE);
  const total = view.matches.length;
  byId("count").textContent = total ? `${start + 1}–${start + shown.length} of ${total}` : "0 questions";
  byId("back").disabled = start === 0;
  byId("next").disabled = start + PAGE_SIZE >= total;
  byId("list").replaceChildren(
    ...shown.map(({ question, cause }) =>
      element(
        "button",
        { "data-question": question, "aria-current": question === view.question, onclick: () => openQuestion(question) },
        questions[question][1],
        element("span", { class: "quiet" }, swatch(causeColour(cause)), cause),
      ),
    ),
  );
  byId("list").scrollTop = 0;
}

// Where the monologue stands below the list, it would be out of sight.
function openQuestion(question) {
  choose(question);
  if (byId("detail").offsetTop > byId("list").offsetTop) byId("detail").scrollIntoView();
}

const focusChosen = () => byId("list").querySelector('[aria-current="true"]')?.focus();

function moveTo(place) {
  if (!view.matches[place]) return;
  showPage(place - (place % PAGE_SIZE));
  choose(view.matches[place].question);
  focusChosen();
}

function writeAddress() {
  const [left, right] = ["left", "right"].map((id) => runs[byId(id).value]?.name ?? "");
  const question = questions[view.question]?.[0] ?? "";
  history.replaceState(null, "", `#${new URLSearchParams({ question, left, right })}`);
}

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (!address.has("question")) return false;
  const [left, right] = ["left", "right"].map((id) => runs.findIndex((run) => run.name === address.get(id)));
  byId("left").value = Math.max(0, left);
  byId("right").value = right < 0 ? "" : right;
  for (const id of ["cause", "type", "versus", "search"]) byId(id).value = "";
  view.question = [...chosenRun("left").monologues.keys()].find((key) => questions[key][0] === address.get("question"));
  filter();
  byId("viewer").scrollIntoView();
  return true;
}

function choose(question) {
  view.question = question;
  if (view.touched) writeAddress();
  for (const item of byId("list").children) item.setAttribute("aria-current", item.dataset.question === String(question));
  if (question === null) return byId("detail").replaceChildren(quiet("No question matches."));
  const sides = [chosenRun("left"), chosenRun("right")].filter(Boolean);
  const { type, gold, goldTitles } = sides[0].monologues.get(question);
  const facts = [
    gold && `Gold answer: ${gold.join(" | ")}`,
    goldTitles.length && `Gold passages: ${goldTitles.map((title) => texts[title]).join("; ")}`,
    type,
    questions[question][0],
  ];
  byId("detail").replaceChildren(
    element("h3", {}, questions[question][1]),
    quiet(facts.filter(Boolean).join(" · ")),
    element("div", { class: "pair" }, sides.map((run) => column(run.name, run.monologues.get(question)))),
  );
}

const signed = (amount) => (amount == null ? "not a number" : (amount < 0 ? "−" : "+") + Math.abs(amount).toFixed(2));
const itemised = (rewards) => Object.entries(rewards).map(([name, amount]) => `${name} ${signed(amount)}`).join(", ");
const titled = ([title, gold], tag = "span") =>
  element(tag, {}, texts[title], gold ? element("span", { class: "gold" }, "gold") : null);

function card(round, name) {
  const candidates = round.candidates.map((hit) =>
    element("li", {}, titled(hit), element("span", { class: "quiet" }, ` ${hit[2] ?? ""}${hit[3] ? ", kept" : ""}`)),
  );
  const ranks = round.candidates.flatMap(([, gold], place) => (gold ? [place + 1] : []));
  const outline = `${candidates.length} candidates${ranks.length ? `, gold at rank ${ranks.join(" and ")}` : ""}`;
  const parts = itemised(round.rewards);
  const reward = round.reward == null ? "" : `reward ${signed(round.reward)}${parts && ` (${parts})`}`;
  return element(
    "div",
    { class: "round" },
    element("div", { class: "head" }, element("b", {}, name), element("span", { class: "reward" }, reward)),
    round.thought && round.thought !== texts[round.query] && element("p", {}, element("i", {}, round.thought)),
    element("p", { class: "query" }, texts[round.query]),
    round.kept.map((passage) => element("p", { class: "kept" }, titled(passage, "b"), " ", texts[passage[2]])),
    round.kept.length ? element("details", {}, element("summary", {}, outline), element("ol", {}, candidates)) : quiet("Found nothing."),
    round.note && element("p", {}, element("i", {}, `Note: ${round.note}`)),
  );
}

function column(name, monologue) {
  if (!monologue) return element("article", {}, element("h4", {}, name), quiet("This run lacks the question."));
  const { rounds, abandoned, stop, evidence, answer, f1, cause, final, segments, disputes } = monologue;
  const read = evidence.flatMap((passage, place) => [place ? "; " : "Reads: ", titled(passage)]);
  const abandonedCards = abandoned.map((round) => card(round, "Abandoned"));
  return element(
    "article",
    {},
    element("h4", {}, name),
    rounds.map((round, number) => card(round, `Round ${number + 1}`)),
    abandonedCards.length ? element("details", {}, element("summary", {}, `${abandonedCards.length} abandoned rounds`), abandonedCards) : null,
    segments.map(segmentCard),
    disputes.length ? disputeCard(disputes) : null,
    element(
      "div",
      { class: "ending" },
      element("div", { class: "head" }, element("b", {}, `Stops: ${String(stop).replaceAll("_", " ")}`), itemised(final)),
      element("p", {}, read),
      answer != null && element("p", {}, "Answer: ", element("b", {}, answer), f1 != null && ` (F1 ${f1.toFixed(2)})`),
      element("p", {}, swatch(causeColour(cause)), cause),
    ),
  );
}

function showCause(system, cause) {
  const before = byId("left").value;
  byId("left").value = runs.findIndex((run) => run.system === system);
  if (runs[byId("right").value]?.system === system) byId("right").value = runs[before].system === system ? "" : before;
  for (const id of ["type", "versus", "search"]) byId(id).value = "";
  setOptions("cause", [cause], cause);
  filter();
  focusChosen();
  byId("viewer").scrollIntoView();
}

const names = runs.map((run, number) => [number, run.name]);
setOptions("left", names);
setOptions("right", [["", "none"], ...names], String(runs.findIndex((run) => run.system !== runs[0].system)));
for (const id of ["left", "right", "cause", "type", "versus"]) byId(id).onchange = filter;
byId("search").oninput = () => {
  view.question = null;
  filter();
};
byId("back").onclick = () => moveTo(view.start - PAGE_SIZE);
byId("next").onclick = () => moveTo(view.start + PAGE_SIZE);
byId("list").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  moveTo(view.matches.findIndex(({ question }) => String(question) === event.target.dataset.question) + step);
};
onhashchange = readAddress;
if (!readAddress()) filter();
// Until the reader chooses something, a reload should open at the top.
view.touched = true;
