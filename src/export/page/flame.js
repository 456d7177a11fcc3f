// The flame graph. Only frames that are wide enough to see become elements.

const FRAME_HEIGHT = 20;
const MIN_FRAME_PIXELS = 1.5;
const CHARACTER_PIXELS = 6.7;
const MIN_LABEL_LENGTH = 4;
const MAX_FRAMES = 20000;

const getFrameName = frame => frame ? getFrameFunction(frame).name : "all";

function hashString(text) {
  let hash = 0;
  for (const character of text.slice(0, 200)) hash = Math.imul(hash, 31) + character.codePointAt(0) >>> 0;
  return hash;
}

// Adjacent frames often share a prefix or namespace, so the end of the name is kept.
function shortenName(name, maxLength) {
  if (name.length <= maxLength) return name;
  if (maxLength < MIN_LABEL_LENGTH) return "";
  const parameters = name.lastIndexOf("(");
  const bare = parameters > 0 ? name.slice(0, parameters) : name;
  return bare.length <= maxLength ? bare : "…" + bare.slice(1 - maxLength);
}

// `left` and `width` are fractions of the graph's width.
function createFrameElement(frame, left, width, graphPixels) {
  const owner = getFrameFunction(frame), hash = hashString(owner.name);
  const label = shortenName(getFrameName(frame), Math.floor((width * graphPixels - 6) / CHARACTER_PIXELS));
  const box = createElement("div", { className: "frame", frame }, label);
  box.classList.toggle("ancestor", frame < state.zoom);
  box.classList.toggle("inexact", !frameAccuracies[frame].timeAccurate);
  box.classList.toggle("incomplete", !frameAccuracies[frame].timeExact);
  box.classList.toggle("match", frame > 0 && Boolean(state.matches?.[owner.id]));
  box.classList.toggle("chosen", frame > 0 && owner === state.selected);
  box.style.cssText = `left:${left * 100}%;width:${width * 100}%;top:${getFrameDepth(frame) * FRAME_HEIGHT}px;` +
    `--hue:${14 + hash % 32};--light:${66 + (hash >>> 8) % 10}%`;
  return box;
}

function drawFlame() {
  const graph = byId("flame"), pixels = graph.clientWidth;
  const boxes = document.createDocumentFragment();
  for (let ancestor = frameParents[state.zoom]; ancestor >= 0; ancestor = frameParents[ancestor])
    boxes.append(createFrameElement(ancestor, 0, 1, pixels));

  // Breadth-first, so that MAX_FRAMES omits only the deepest frames.
  const queue = [{ frame: state.zoom, left: 0, width: 1 }];
  for (const { frame, left, width } of queue) {
    boxes.append(createFrameElement(frame, left, width, pixels));
    let next = left;
    for (let child = frame + 1; child < frameEnds[frame]; child = frameEnds[child]) {
      const childWidth = getFrameWidth(child) / getFrameWidth(state.zoom);
      if (childWidth * pixels >= MIN_FRAME_PIXELS && queue.length < MAX_FRAMES)
        queue.push({ frame: child, left: next, width: childWidth });
      next += childWidth;
    }
  }
  graph.style.height = (getFrameDepth(queue.at(-1).frame) + 1) * FRAME_HEIGHT + "px";
  graph.classList.toggle("searching", state.matches !== null);
  graph.replaceChildren(boxes);
  byId("unzoom").hidden = state.zoom === 0;
}

// Returns the cost of the matching frames and their descendants, each counted once.
function sumMatchedCost() {
  let sum = 0;
  for (let frame = 1; frame < frameCount;) {
    const matches = state.matches[getFrameFunction(frame).id];
    sum += matches ? getFrameWidth(frame) : 0;
    frame = matches ? frameEnds[frame] : frame + 1;
  }
  return sum;
}

function showTooltip(event) {
  const tooltip = byId("tooltip"), frame = event.target.frame;
  tooltip.hidden = frame === undefined;
  if (tooltip.hidden) return;
  const accuracy = frameAccuracies[frame];
  const values = [formatCost(getFrameWidth(frame), accuracy), formatPercent(getFrameWidth(frame), rootCost) + " of all",
                  formatCalls(getFrameCalls(frame), accuracy) + " calls", accuracy.name];
  tooltip.replaceChildren(createElement("b", {}, getFrameName(frame)), values.filter(Boolean).join(" · "));
  tooltip.style.left = "0";
  tooltip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 24)) + "px";
  tooltip.style.top = event.clientY + 18 + "px";
}
