// The profile data from html.c, and the formatting of its values.

const profile = JSON.parse(document.getElementById("profile").textContent);

// The rows of lg_accuracy_flags, by flag value. Value 0 stands for exact values.
const accuracyByFlag = new Map(profile.accuracyFlags.map(accuracy => [accuracy.flag, accuracy]));

// Function 0 is the root. calleeAccuracy is what a function passes on to the calls made under it.
const functions = profile.functions.map(
  ([name, object, file, line, flag, calleeFlag, remark, calls, self, total], id) =>
    ({ id, name, object, file, line, remark, calls, self, total,
       accuracy: accuracyByFlag.get(flag), calleeAccuracy: accuracyByFlag.get(calleeFlag) }));

// Costs under a missed call were attributed to another path, so its callees are inexact too.
const propagateAccuracy = (accuracy, ...inherited) =>
  inherited.find(candidate => candidate.callsMissing) ?? accuracy;

// Frames are in depth-first order, so a frame's descendants follow it directly.
const FRAME_FIELDS = 4;
const frameCount = profile.frames.length / FRAME_FIELDS;
const getFrameFunction = frame => functions[profile.frames[frame * FRAME_FIELDS]];
const getFrameDepth = frame => profile.frames[frame * FRAME_FIELDS + 1];
const getFrameCalls = frame => profile.frames[frame * FRAME_FIELDS + 2];
const getFrameWidth = frame => profile.frames[frame * FRAME_FIELDS + 3];
const frameParents = new Int32Array(frameCount).fill(-1);
const frameAccuracies = new Array(frameCount).fill(accuracyByFlag.get(0));
const frameEnds = new Int32Array(frameCount).fill(frameCount); // past the last descendant
for (let frame = 1; frame < frameCount; frame++) {
  let open = frame - 1;
  for (; getFrameDepth(open) >= getFrameDepth(frame); open = frameParents[open]) frameEnds[open] = frame;
  frameParents[frame] = open;
  frameAccuracies[frame] = propagateAccuracy(
    getFrameFunction(frame).accuracy, getFrameFunction(open).calleeAccuracy, frameAccuracies[open]);
}
const rootCost = getFrameWidth(0);

// Returns the callers or callees of `subject` as table rows. The costs are those of the callee.
function findNeighbours(subject, findCallers) {
  const rows = [], edges = profile.edges;
  for (let offset = 0; offset < edges.length; offset += 5) {
    if (edges[findCallers ? offset + 1 : offset] !== subject.id) continue;
    const [caller, callee, calls, self, total] = edges.slice(offset, offset + 5);
    const { id, name } = functions[findCallers ? caller : callee];
    const accuracy = propagateAccuracy(functions[callee].accuracy, functions[caller].calleeAccuracy);
    rows.push({ id, name, accuracy, calls, self, total });
  }
  return rows;
}

const formatCount = count => count.toLocaleString("en-US");
const formatPercent = (part, whole) => (whole ? 100 * part / whole : 0).toFixed(1) + "%";

// Indexed by lg_unit. A unit without `step` is a plain count.
const UNIT = [
  {},
  { step: 1000, names: ["ns", "µs", "ms", "s"] },
  {},
  { step: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB"] },
  { step: 1000, names: ["µJ", "mJ", "J", "kJ", "MJ"], estimated: true },
  { alwaysExact: true },
][profile.unit];

function formatAmount(amount) {
  if (!UNIT.step) return formatCount(amount < 100 ? amount : Math.round(amount));
  let unit = 0;
  for (; amount >= 999.5 && unit < UNIT.names.length - 1; unit++) amount /= UNIT.step;
  return amount.toFixed(unit ? (amount < 99.95) + (amount < 9.995) : 0) + " " + UNIT.names[unit];
}

const isUntimed = accuracy => !accuracy.timed && !accuracy.sampled;

function formatCalls(calls, accuracy) {
  if ((accuracy.skipped || accuracy.sampled) && !calls) return accuracy.name;
  return (accuracy.callsMissing ? "≥ " : "") + formatCount(calls);
}

function formatCost(cost, accuracy, sign = "≥ ") {
  if (UNIT.alwaysExact) return formatAmount(cost);
  if (accuracy.sampled) return cost ? formatAmount(cost) : "";
  if (isUntimed(accuracy) && !cost) return "untimed";
  const isEstimate = UNIT.estimated || (accuracy.timeExact && !accuracy.timeAccurate);
  return (isEstimate ? "~ " : accuracy.timeExact ? "" : sign) + formatAmount(cost);
}

// Strings are inserted only as text nodes, never as markup.
function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const byId = id => document.getElementById(id);

// The zoomed frame, the selected function and the search matches.
const state = { zoom: 0, selected: null, matches: null };
