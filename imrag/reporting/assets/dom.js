"use strict";

const byId = (id) => document.getElementById(id);
const summary = JSON.parse(byId("summary").textContent);

// Strings become text nodes, so nothing in the data is ever read as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.onclick = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const quiet = (text) => element("p", { class: "quiet" }, text);
const swatch = (colour) => element("span", { class: "swatch", style: `background: ${colour}` });

// Each option is a name, or a pair of value and name. The choice stays if it is still among them.
function setOptions(id, options, preferred = byId(id).value) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  byId(id).replaceChildren(...pairs.map(([value, name]) => element("option", { value }, name)));
  if (pairs.some(([value]) => String(value) === preferred)) byId(id).value = preferred;
  byId(id).disabled = pairs.length < 2;
}

// In the order of summary.causes: greens where all went well, then the ways to go wrong.
const CAUSE_COLOURS = [
  "#4dbd8f", "#b4e2cd", "#8fd0c8", "#f0d54a", "#a99be0", "#8fbbe8",
  "#d9a0c4", "#f0a43c", "#e8734a", "#b5bcc7", "#d1b89a", "#dfe3e9",
];
const causeColour = (cause) => CAUSE_COLOURS[summary.causes.indexOf(cause)];
