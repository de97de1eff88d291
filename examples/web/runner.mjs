// A worker that holds one model, so that the page stays alive while it runs.
import { load } from "../../dist/wasm/satu.mjs";

const TIMING_MS = 150; // Fast models run again and again for this long, since a browser's clock is coarse.

let model;
let session;

const elements = (shape) => shape.reduce((a, b) => a * b, 1);
const takesPictures = ({ role, shape }) =>
  role === "picture" || (shape.length === 4 && [shape[1], shape[3]].some((size) => size === 1 || size === 3));

async function open({ files }) {
  model = await load(files, { threads: 4 });
  session = model.session({ timeout: 60 });
  return { isa: model.isa, threads: model.threads, input: session.inputs[0] };
}

const nameOf = (labels, index) => labels?.[index] || `class ${index}`;

function boxes(labelText) {
  const labels = labelText ? session.labels(labelText, 0, { detector: true }) : session.outputs.find((p) => p.labels)?.labels;
  const found = session.detections({ threshold: 0.4 });
  return found.map(({ index, score, box }) => ({ name: nameOf(labels, index), value: score, share: score, box }));
}

// Scores that are no probabilities are taken for logits.
function classes({ data }, labels) {
  const scores = Array.from(data, Number);
  const best = scores.reduce((a, b) => Math.max(a, b));
  const areShares = scores.every((score) => score >= 0 && score <= 1);
  const total = scores.reduce((sum, score) => sum + Math.exp(score - best), 0);
  const rows = scores.map((value, index) => ({
    name: nameOf(labels, index),
    value,
    share: areShares ? value : Math.exp(value - best) / total,
  }));
  return rows.sort((a, b) => b.value - a.value).slice(0, 5);
}

function summary(port, { data, shape }) {
  const start = Array.from(data.slice(0, 4), (value) => (typeof value === "number" ? +value.toPrecision(4) : value));
  return { name: `${port.name} [${shape}]: ${start.join(", ")}${data.length > 4 ? ", …" : ""}` };
}

function describe(outputs, labelText) {
  const ports = session.outputs;
  const isDetector = ports.some(({ role }) => role === "boxes" || role === "raw_boxes");
  if (isDetector) return { rows: boxes(labelText), areBoxes: true };
  const [{ data, shape }] = outputs;
  if (data.length < 2 || shape.at(-1) !== data.length || Array.isArray(data)) {
    return { rows: ports.map((port, i) => summary(port, outputs[i])) };
  }
  const labels = labelText ? session.labels(labelText, data.length) : ports[0].labels;
  if (labels && labels.length !== data.length) {
    throw new Error(`there are ${labels.length} labels, but the model has ${data.length} classes`);
  }
  return { rows: classes(outputs[0], labels) };
}

// The picture goes to the first input that takes one, and the others get zeros.
function run({ picture, scaling, labelText }) {
  const ports = session.inputs;
  const place = ports.findIndex(takesPictures);
  const zeros = ({ type, shape }) => Array(elements(shape)).fill(type === "string" ? "" : 0);
  if (place >= 0 && !picture) return undefined;
  const inputs = ports.map((port, i) => (i === place ? { picture, ...scaling } : zeros(port)));
  session.reset();
  const result = describe(session.runFloats(...inputs), labelText);
  let runs = 0;
  const start = performance.now();
  const steps = session.profile(() => {
    do session.runFloats(...inputs);
    while (++runs < 1000 && performance.now() - start < TIMING_MS);
  });
  return { ...result, steps, runs, milliseconds: (performance.now() - start) / runs, onZeros: place < 0 };
}

self.onmessage = async ({ data, ports: [reply] }) => {
  try {
    reply.postMessage({ result: await (data.files ? open(data) : run(data)) });
  } catch (error) {
    reply.postMessage({ error: error.message });
  }
};
