// What the policy read and wrote in training, and how each action was judged.
const trainedRuns = summary.systems.flatMap((system) => system.seeds).filter((seed) => seed.rollouts.length);

function actionCard([prompt, action, reward, advantage], number) {
  const judged = `reward ${signed(reward)}, ${advantage == null ? "not trained on" : `advantage ${signed(advantage)}`}`;
  return element(
    "div",
    { class: "action" },
    element("div", { class: "head" }, element("b", {}, `Action ${number + 1}`), judged),
    element("details", {}, element("summary", {}, "Prompt"), element("p", { class: "raw" }, texts[prompt])),
    element("p", { class: "raw written" }, action),
  );
}

function showRollouts() {
  if (!trainedRuns.length) return byId("episodes").replaceChildren(quiet("None of these folders holds rollouts."));
  const { rollouts } = trainedRuns[byId("trained").value];
  setOptions("step", rollouts.map(({ step }) => step));
  const { question, episodes } = rollouts[byId("step").selectedIndex];
  const columns = episodes.map((actions, n) => element("div", {}, element("h4", {}, `Sample ${n + 1}`), actions.map(actionCard)));
  byId("episodes").replaceChildren(element("p", {}, element("b", {}, question)), element("div", { class: "pair" }, columns));
}

setOptions("trained", trainedRuns.map((run, number) => [number, run.name]));
setOptions("step", []);
byId("trained").onchange = byId("step").onchange = showRollouts;
showRollouts();
