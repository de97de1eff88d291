// satu for browsers and Node. satu.d.mts describes the interface.
import { Engine, SatuError, encode, invalid } from "./engine.mjs";
import { isPicture, pixelsOf } from "./pictures.mjs";
import { Tensor } from "./tensors.mjs";

export { SatuError };

const FITS = ["stretch", "crop", "letterbox"];

async function bytesOf(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (/ArrayBuffer$/.test(source?.[Symbol.toStringTag])) return new Uint8Array(source);
  if (source?.ok === false) throw new SatuError("IO_ERROR", `${source.url}: ${source.status} ${source.statusText}`);
  if (source?.arrayBuffer) return new Uint8Array(await source.arrayBuffer());
  throw invalid("a model is given as bytes, a Blob or a Response, or as an object of those by file name");
}

// A list of [path, bytes].
async function filesOf(source) {
  const isFolder = source?.constructor === Object;
  const entries = isFolder ? Object.entries(source) : [[source?.name ?? "model", source]];
  const clean = (path) => path.split(/[/\\]/).filter((part) => part !== "" && part !== ".").join("/");
  return Promise.all(entries.map(async ([path, file]) => [clean(path), await bytesOf(await file)]));
}

// An nnpackage's folder, or else the one model among the files.
function pathToOpen(files) {
  const paths = files.map(([path]) => `/${path}`);
  const manifest = paths.find((path) => path.endsWith("/metadata/MANIFEST"));
  if (manifest) return manifest.slice(0, -"metadata/MANIFEST".length);
  const models = paths.length === 1 ? paths : paths.filter((path) => /\.(tflite|circle|onnx)$/i.test(path));
  if (models.length === 1) return models[0];
  throw invalid(`the files must hold one .tflite, .circle or .onnx model, but hold ${models.length}`);
}

function checkAmount(name, value) {
  if (!(Number.isFinite(value) && value >= 0)) throw invalid(`${name} must be a number from 0 on, not ${value}`);
}

export async function load(source, { threads = 1, relaxed = true } = {}) {
  if (!Number.isInteger(threads) || threads < 1) throw invalid(`${threads} is not a number of threads`);
  const files = await filesOf(await source);
  const path = pathToOpen(files);
  const engine = await Engine.create(files, relaxed);
  try {
    const model = engine.withCopies([path], (text) => engine.create("open", text));
    files.length = 0; // The module has its own copy.
    return new Model(engine, model, await engine.startThreads(threads));
  } catch (error) {
    engine.close();
    throw error;
  }
}

class Model {
  #engine;
  #model;
  #pool;

  constructor(engine, model, threads) {
    const { c } = engine;
    this.#engine = engine;
    this.#model = model;
    this.#pool = engine.create("create_pool", threads);
    this.threads = threads;
    this.isa = engine.text(c.satu_model_isa(model));
    const length = c.satu_model_signature_count(model);
    this.signatures = Array.from({ length }, (_, i) => engine.text(c.satu_model_signature_name(model, i)));
  }

  session({ signature, memoryLimit = 0, timeout = 0 } = {}) {
    checkAmount("memoryLimit", memoryLimit);
    checkAmount("timeout", timeout);
    const address = this.#engine.create("create_session", this.#model, this.#pool, memoryLimit, timeout);
    const session = new Session(this.#engine, this.#model, address);
    try {
      session.select(signature);
    } catch (error) {
      session.close();
      throw error;
    }
    return session;
  }

  close() {
    this.#engine.close();
  }
}

function release({ engine, address, metadata }) {
  if (engine.closed) return;
  engine.c.satu_session_destroy(address);
  engine.c.satu_metadata_destroy(metadata);
}

const forgotten = new FinalizationRegistry(release);

class Session {
  #own; // What `release` frees.
  #model;
  #signature;
  #inputs;
  #outputs;
  #picture; // Where the last one lay in its input.

  constructor(engine, model, address) {
    this.#model = model;
    this.#own = { engine, address, metadata: 0 };
    forgotten.register(this, this.#own, this);
  }

  get #engine() {
    if (!this.#own) throw invalid("the session is closed");
    return this.#own.engine;
  }

  // Read on first use, so that a model whose metadata is corrupt still runs on arrays.
  get #metadata() {
    const engine = this.#engine;
    this.#own.metadata ||= engine.withCopies([this.#signature], (name) => engine.create("read_metadata", this.#model, name));
    return this.#own.metadata;
  }

  #call(name, ...values) {
    this.#engine.call(name, this.#own.address, ...values);
  }

  select(signature) {
    const engine = this.#engine;
    const { address } = this.#own;
    engine.withCopies([signature], (name) => this.#call("satu_session_select", name));
    engine.c.satu_metadata_destroy(this.#own.metadata);
    this.#own.metadata = 0;
    this.#signature = signature;
    [this.#inputs, this.#outputs] = ["input", "output"].map((side) =>
      Array.from(
        { length: engine.c[`satu_session_${side}_count`](address) },
        (_, i) => new Tensor(engine, engine.c[`satu_session_${side}`](address, i), `${side} ${i}`),
      ));
  }

  #ports(tensors, isOutput) {
    const stated = (i) => this.#engine.json("describe_port", this.#metadata, isOutput, i);
    return tensors.map((tensor, i) => ({ ...stated(i), ...tensor.describe() }));
  }

  get inputs() {
    return this.#ports(this.#inputs, false);
  }

  get outputs() {
    return this.#ports(this.#outputs, true);
  }

  run(...inputs) {
    return this.#run(inputs, false);
  }

  runFloats(...inputs) {
    return this.#run(inputs, true);
  }

  #run(inputs, asFloats) {
    const engine = this.#engine;
    if (inputs.length !== this.#inputs.length) {
      throw invalid(`the model takes ${this.#inputs.length} input(s), but was given ${inputs.length}`);
    }
    this.#picture = undefined;
    this.#inputs.forEach((tensor, i) => {
      const input = isPicture(inputs[i]) ? { picture: inputs[i] } : inputs[i];
      if (input?.shape) tensor.resize(input.shape);
      if (input?.picture) this.#writePicture(i, input);
      else if (asFloats && tensor.holdsReals) tensor.writeFloats(input?.data ?? input);
      else tensor.write(input?.data ?? input);
    });
    engine.call("satu_session_run", this.#own.address);
    return this.#outputs.map((tensor) => ({
      data: asFloats && tensor.holdsReals ? tensor.readFloats() : tensor.read(),
      shape: tensor.shape,
    }));
  }

  #writePicture(index, { picture, mean, std, fit }) {
    const engine = this.#engine;
    const { data, width, height } = pixelsOf(picture);
    if (fit !== undefined && !FITS.includes(fit)) throw invalid(`fit is one of ${FITS.join(", ")}, not ${fit}`);
    const stated = mean !== undefined || std !== undefined;
    const perChannel = (given) => (Array.isArray(given) ? given : [given, given, given]);
    const numbers = stated ? [...perChannel(mean ?? 0), ...perChannel(std ?? 1)] : Array(6).fill(0);
    if (numbers.length !== 6 || (stated && numbers.slice(3).includes(0))) {
      throw invalid("mean and std are each one number or three, and std is not 0");
    }
    engine.withCopies([data, Float32Array.from(numbers), new Float64Array(4)], (pixels, scaling, transform) => {
      this.#call("write_picture", this.#metadata, index, pixels, width, height, scaling, FITS.indexOf(fit), transform);
      this.#picture ??= { width, height, transform: engine.view(Float64Array, transform, 4).slice() };
    });
  }

  detections({ threshold = 0.5 } = {}) {
    const engine = this.#engine;
    const { transform, width = 0, height = 0 } = this.#picture ?? {};
    return engine.withCopies([transform], (where) =>
      engine.json("detect", this.#own.address, this.#metadata, threshold, where, width, height));
  }

  labels(text, classes, { detector = false } = {}) {
    const engine = this.#engine;
    return engine.withCopies([text], (copy) => engine.json("choose_labels", copy, encode(text).length, classes, detector));
  }

  profile(work) {
    this.#call("satu_session_profile", true);
    try {
      work();
      return this.#engine.json("describe_profile", this.#own.address);
    } finally {
      this.#call("satu_session_profile", false);
    }
  }

  reset() {
    this.#call("satu_session_reset");
  }

  close() {
    if (this.#own) release(this.#own);
    forgotten.unregister(this);
    this.#own = undefined;
  }
}
