// These charts are plain SVG. With plotly.js 4.4 inlined, a page took 2 s of CPU to open, not 0.1 s, and 4.7 MB more.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c6bb1", "#8a8f3a"];
const systemColour = (number) => PALETTE[number] ?? `hsl(${(number * 137) % 360} 45% 50%)`;
const PLOT = { width: 620, height: 300, left: 56, right: 16, top: 10, bottom: 42 };

// Round ticks that cover the values, and where a value falls between two pixel positions.
function axis(values, from, to) {
  let low = values.reduce((a, b) => Math.min(a, b));
  let high = values.reduce((a, b) => Math.max(a, b));
  if (high - low < 1e-9) [low, high] = [low - 1, high + 1];
  const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= (high - low) / 6 - 1e-12);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, n) => Number(((first + n) * step).toPrecision(10)));
  return { ticks, at: (value) => from + ((value / step - first) / (last - first)) * (to - from) };
}

function plot(xs, ys, xName, yName, draw) {
  const { width, height, left, right, top, bottom } = PLOT;
  const [x, y] = [axis(xs, left, width - right), axis(ys, height - bottom, top)];
  const label = (text, attributes) => shape("text", { "text-anchor": "middle", ...attributes }, String(text));
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yName} against ${xName}` },
    y.ticks.map((tick) => shape("line", { class: "grid", x1: left, x2: width - right, y1: y.at(tick), y2: y.at(tick) })),
    y.ticks.map((tick) => label(tick, { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" })),
    x.ticks.map((tick) => label(tick, { x: x.at(tick), y: height - bottom + 16 })),
    label(xName, { x: (left + width - right) / 2, y: height - 6 }),
    label(yName, { transform: `translate(12 ${(top + height - bottom) / 2}) rotate(-90)` }),
    draw(x.at, y.at),
  );
}

const average = (points) => points.reduce((sum, point) => sum + point[1], 0) / points.length;

// A step's few questions make a curve jump, so this is a moving average over a fifth of the curve.
function smoothed(points) {
  const radius = Math.floor(points.length / 10);
  return points.map(([step], n) => {
    const neighbours = points.slice(Math.max(0, n - radius), n + radius + 1);
    return [step, average(neighbours)];
  });
}

// A faint line for each seed, and a strong one for their smoothed mean.
function drawCurves() {
  const name = byId("curve").value;
  const lines = summary.systems.flatMap((system, number) => {
    const seeds = system.seeds
      .map((seed) => seed.curves.filter((row) => row[name] != null).map((row) => [row.step, row[name]]))
      .filter((points) => points.length);
    if (!seeds.length) return [];
    const mean = seeds[0].map(([step], n) => [step, average(seeds.flatMap((seed) => seed.slice(n, n + 1)))]);
    const faint = seeds.map((points) => ({ points, opacity: 0.2, size: 1 }));
    return [...faint, { points: smoothed(mean), opacity: 1, size: 2.2 }].map((line) => ({ ...line, system, number }));
  });
  const all = lines.flatMap((line) => line.points);
  if (!all.length) return byId("curves").replaceChildren(quiet("None of these folders holds a PPO stage."));
  const draw = (x, y) =>
    lines.map(({ points, opacity, size, system, number }) => {
      // The first point comes twice, so that a curve of one point shows as a dot.
      const path = [points[0], ...points].map(([step, value]) => `${x(step)},${y(value)}`).join(" ");
      const style = { fill: "none", stroke: systemColour(number), opacity, "stroke-linecap": "round" };
      return shape("polyline", { points: path, "stroke-width": size, ...style }, shape("title", {}, system.name));
    });
  byId("curves").replaceChildren(plot(all.map((p) => p[0]), all.map((p) => p[1]), "step", name, draw));
}

function drawScatter() {
  const [metric, cost] = [byId("quality").value, byId("cost").value];
  const dots = summary.systems.flatMap((system, number) => {
    const score = system.scores[metric]?.map((value) => 100 * value);
    const dot = { name: system.name, colour: systemColour(number), cost: system.costs[cost], score };
    return score && cost in system.costs ? [dot] : [];
  });
  if (!dots.length) return byId("scatter").replaceChildren(quiet("These questions have no labels."));
  const draw = (x, y) =>
    dots.map(({ name, colour, cost: spent, score: [mean, low, high] }) =>
      shape(
        "g",
        { stroke: colour, fill: colour },
        shape("title", {}, `${name}: ${mean.toFixed(1)} at ${spent.toFixed(2)} ${cost}`),
        shape("line", { x1: x(spent), x2: x(spent), y1: y(low), y2: y(high), "stroke-width": 1.5 }),
        shape("circle", { cx: x(spent), cy: y(mean), r: 5 }),
      ),
    );
  const [xs, ys] = [dots.map((dot) => dot.cost), dots.flatMap((dot) => dot.score)];
  byId("scatter").replaceChildren(plot(xs, ys, `${cost} per question`, `${metric}, with its 95% interval`, draw));
}

function drawCauses() {
  const seen = summary.causes.filter((cause) => summary.systems.some((system) => system.causes[cause]));
  byId("causes").append(...seen.map((cause) => element("span", {}, swatch(causeColour(cause)), cause)));
  for (const system of summary.systems) {
    const total = Object.values(system.causes).reduce((sum, count) => sum + count);
    const parts = seen.filter((cause) => system.causes[cause]).map((cause) => {
      const share = (100 * system.causes[cause]) / total;
      const title = `${cause}: ${share.toFixed(1)}%`;
      const style = `width: ${share}%; background: ${causeColour(cause)}`;
      const onclick = () => showCause(system, cause);
      return element("button", { style, title, "aria-label": title, onclick }, share >= 3 ? share.toFixed(1) : "");
    });
    byId("bars").append(element("span", {}, system.name), element("div", { class: "bar" }, parts));
  }
}

const logged = summary.systems.flatMap((system) => system.seeds.flatMap((seed) => seed.curves.flatMap(Object.keys)));
setOptions("curve", [...new Set(logged)].filter((name) => name !== "step").sort(), "return");
setOptions("quality", summary.metrics, "f1");
const spentTokens = summary.systems.some((system) => system.costs.tokens);
setOptions("cost", Object.keys(summary.systems[0].costs), spentTokens ? "tokens" : "passages");
byId("systems").append(...summary.systems.map((system, n) => element("span", {}, swatch(systemColour(n)), system.name)));
byId("curve").onchange = drawCurves;
byId("quality").onchange = byId("cost").onchange = drawScatter;
drawCurves();
drawScatter();
drawCauses();
