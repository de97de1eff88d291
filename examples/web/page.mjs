// The page's own work: files in, results out. All text from a model or a file goes through textContent.
import { Pad } from "./pad.mjs";

const SCALINGS = {
  stated: {},
  unit: { mean: 0, std: 255 },
  signed: { mean: 127.5, std: 127.5 },
  imagenet: { mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375] },
  raw: { mean: 0, std: 1 },
};

const byId = (id) => document.getElementById(id);
const pad = new Pad(byId("picture"), update);

let runner; // The worker with the model, once that is open.
let opening; // The worker with the newest model.
let labelText;
let running = false;
let stale = false;

// ---- Showing ----

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function bar(share) {
  const shown = element("div", "", "bar");
  shown.style.setProperty("--share", `${100 * share}%`);
  return shown;
}

function say(status, error) {
  byId("status").textContent = status;
  byId("error").textContent = error ?? "";
  byId("error").hidden = !error;
}

function clearResult() {
  const { width, height } = byId("picture");
  Object.assign(byId("overlay"), { width, height });
  byId("result").replaceChildren();
  byId("time").textContent = "";
  byId("profile").hidden = true;
}

function drawBoxes(rows) {
  const context = byId("overlay").getContext("2d");
  const unit = context.canvas.width / 200;
  Object.assign(context, { lineWidth: unit, strokeStyle: "#ffd400", font: `${7 * unit}px sans-serif`, textBaseline: "top" });
  for (const { name, box: [left, top, right, bottom] } of rows.toReversed()) {
    context.strokeRect(left, top, right - left, bottom - top);
    context.fillStyle = context.strokeStyle;
    context.fillRect(left, top, context.measureText(name).width + 2 * unit, 9 * unit);
    context.fillStyle = "black";
    context.fillText(name, left + unit, top + unit);
  }
}

// Steps of one kind share a row.
function showProfile(steps, runs) {
  const kinds = new Map();
  for (const { operators, kernel, milliseconds } of steps) {
    const kind = kinds.get(`${operators} ${kernel}`) ?? { operators, kernel, count: 0, each: 0 };
    kinds.set(`${operators} ${kernel}`, { ...kind, count: kind.count + 1, each: kind.each + milliseconds / runs });
  }
  const slowest = [...kinds.values()].sort((a, b) => b.each - a.each);
  const total = slowest.reduce((sum, { each }) => sum + each, 0) || 1;
  byId("steps").replaceChildren(...slowest.slice(0, 12).map(({ operators, kernel, count, each }) => {
    const row = element("tr", "");
    const share = element("td", "");
    share.append(bar(each / total));
    row.append(element("td", operators.replaceAll("+", " + ")), element("td", kernel), element("td", count, "number"),
      element("td", each.toFixed(3), "number"), share);
    return row;
  }));
  byId("profile").hidden = steps.length === 0;
}

function showResult({ rows, areBoxes, steps, runs, milliseconds, onZeros }) {
  byId("result").replaceChildren(...rows.slice(0, 10).map(({ name, value, share }) => {
    const item = element("li", "");
    item.append(element("span", name));
    if (share !== undefined) item.append(element("span", value.toPrecision(3), "number"), bar(share));
    return item;
  }));
  if (areBoxes && pad.hasPhoto) drawBoxes(rows);
  byId("time").textContent = `${+milliseconds.toPrecision(3)} ms a run${onZeros ? "" : " with resizing"}, the mean of ${runs}`;
  say(onZeros ? "This model takes no picture, so it ran on zeros." : areBoxes ? `${rows.length} found` : "");
  showProfile(steps, runs);
}

// ---- Running ----

function ask(worker, message) {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage(message, [port2]);
  return new Promise((resolve, reject) => {
    port1.onmessage = ({ data }) => (data.error === undefined ? resolve(data.result) : reject(new Error(data.error)));
    worker.onerror = () => reject(new Error("satu did not load. Run `make wasm`, and serve this page with `make web`."));
  });
}

// One run at a time. Changes that come meanwhile get one more.
async function update() {
  byId("hint").hidden = !pad.isEmpty;
  stale = running;
  if (running || !runner) return;
  running = true;
  const worker = runner;
  const picture = pad.isEmpty ? undefined : pad.pixels();
  const { result, error } = await ask(worker, { picture, scaling: SCALINGS[byId("scaling").value], labelText })
    .then((answer) => ({ result: answer }), (failure) => ({ error: failure.message }));
  if (worker !== runner) return;
  running = false;
  clearResult();
  if (result) showResult(result);
  else if (!error) say("Draw a digit, or open a picture.");
  else if (/--mean|mean and std|normalis/.test(error)) say("", "The model does not say how to scale pixels. Choose under “Pixels”.");
  else say("", error);
  if (stale) update();
}

// A model that does not open leaves the one before in place.
async function openModel(name, files) {
  if (opening !== runner) opening.terminate();
  const worker = (opening = new Worker(new URL("runner.mjs", import.meta.url), { type: "module" }));
  say(`Opening ${name}…`);
  const { isa, threads, input } = await ask(worker, { files });
  runner?.terminate();
  [runner, running, labelText] = [worker, false, undefined];
  const takes = input ? `takes ${input.type} [${input.shape.join(", ")}], and ` : "";
  byId("model").textContent = `${name} ${takes}runs on ${isa} with ${threads} thread${threads > 1 ? "s" : ""}.`;
}

async function openFiles(files) {
  const picture = files.find(({ type }) => type.startsWith("image/"));
  const labels = files.find(({ name }) => /\.(txt|pbtxt)$/i.test(name));
  const parts = files.filter((file) => !file.type.startsWith("image/") && file !== labels);
  try {
    if (parts.length > 0) {
      const { name } = parts.find((file) => /\.(tflite|circle|onnx)$/i.test(file.name)) ?? parts[0];
      await openModel(name, Object.fromEntries(parts.map((file) => [file.name, file])));
    }
    if (labels) labelText = await labels.text();
    if (picture) {
      const unreadable = () => Promise.reject(new Error(`${picture.name} is no picture that this browser reads`));
      pad.show(await createImageBitmap(picture).catch(unreadable));
    }
    clearResult();
    update();
  } catch (error) {
    say("", error.message);
  }
}

// ---- Events ----

byId("clear").onclick = () => {
  pad.clear();
  clearResult();
  update();
};
byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  openFiles([...target.files]);
  target.value = "";
};
byId("scaling").onchange = update;
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") openFiles([...event.dataTransfer.files]);
  });
}

const digits = await fetch(new URL("../demo/digits.tflite", import.meta.url));
await openFiles([new File([await digits.blob()], "digits.tflite")]);
