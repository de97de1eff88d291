// One instance of the WebAssembly module, with its memory, its workers and the files of one model.

const IN_NODE = typeof process === "object" && process.versions?.node !== undefined;
const PAGE_BYTES = 65536;
const FIRST_PAGES = 64; // As CMakeLists.txt links the module.
const MOST_PATH_BYTES = 4000;

// satu_status, by number.
const CODES = [
  "OK", "INVALID_ARGUMENT", "IO_ERROR", "INVALID_MODEL", "UNSUPPORTED", "NO_MEMORY", "BAD_DATA", "CANCELLED",
  "TIMED_OUT", "RUNNING", "DEVICE_ERROR",
];
CODES[15] = "NOT_READY";

export class SatuError extends Error {
  constructor(code, message) {
    super(message);
    this.name = "SatuError";
    this.code = code;
  }
}

export const invalid = (message) => new SatuError("INVALID_ARGUMENT", message);
export const encode = (text) => new TextEncoder().encode(text);
export const decode = (bytes) => new TextDecoder().decode(bytes.slice()); // A decoder takes no shared memory.

// Whether the engine accepts a function whose body is `copies` zero vectors and then one SIMD instruction.
function hasInstruction(copies, ...opcode) {
  const zeroVector = [0x41, 0, 0xfd, 0x0f];
  const body = [0, ...Array(copies).fill(zeroVector).flat(), 0xfd, ...opcode, 0x1a, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const typeAndFunction = [1, 4, 1, 0x60, 0, 0, 3, 2, 1, 0];
  const code = [10, body.length + 2, 1, body.length, ...body];
  return WebAssembly.validate(new Uint8Array([...header, ...typeAndFunction, ...code]));
}

const hasSimd = () => hasInstruction(1, 0x4d); // v128.not
const hasRelaxedSimd = () => hasInstruction(2, 0x92, 0x02); // i16x8.relaxed_dot_i8x16_i7x16_s

async function compile(url) {
  if (url.protocol === "file:") return WebAssembly.compile(await (await import("node:fs/promises")).readFile(url));
  const response = await fetch(url);
  if (!response.ok) throw new SatuError("IO_ERROR", `${url}: ${response.status} ${response.statusText}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

const modules = new Map();

function moduleFor(relaxed) {
  if (!hasSimd()) throw new SatuError("UNSUPPORTED", "this JavaScript engine has no WebAssembly SIMD");
  // Bundlers find a file only if its name is spelled out like this.
  const url = relaxed && hasRelaxedSimd()
    ? new URL("./satu-relaxed.wasm", import.meta.url)
    : new URL("./satu.wasm", import.meta.url);
  if (!modules.has(url.href)) {
    const compiled = compile(url);
    modules.set(url.href, compiled);
    compiled.catch(() => modules.delete(url.href)); // The next call tries again.
  }
  return modules.get(url.href);
}

// Shared memory reserves its maximum, which phones may refuse. Any page may make it, though only an isolated one may
// pass it to a worker.
function createMemory(maximum = 65536) {
  try {
    return new WebAssembly.Memory({ initial: FIRST_PAGES, maximum, shared: true });
  } catch (error) {
    if (!(error instanceof RangeError) || maximum * PAGE_BYTES <= 2 ** 27) throw error;
    return createMemory(maximum / 2);
  }
}

// What src/os/wasm/host.h asks for. `files` is a list of [path, bytes].
export function importsFor(module, memory, files) {
  const bytesAt = (address) => new Uint8Array(memory.buffer, address >>> 0);
  const host = {
    now: () => performance.timeOrigin + performance.now(),
    describe(file, path) {
      if (file >= files.length) return -1;
      bytesAt(path).set(encode(`/${files[file][0]}\0`));
      return files[file][1].length;
    },
    read(file, offset, size, to) {
      const part = files[file][1].subarray(offset, offset + (size >>> 0));
      bytesAt(to).set(part);
      return part.length;
    },
  };
  // The C library names some system calls. It gets an empty environment, and no file of any number.
  const BAD_DESCRIPTOR = 8;
  const wasi = {
    environ_sizes_get(count, bytes) {
      for (const address of [count, bytes]) bytesAt(address).fill(0, 0, 4);
      return 0;
    },
  };
  for (const { name } of WebAssembly.Module.imports(module)) wasi[name] ??= () => BAD_DESCRIPTOR;
  return { env: { memory }, host, wasi_snapshot_preview1: wasi };
}

async function usableCores() {
  if (IN_NODE) {
    const os = await import("node:os");
    return os.availableParallelism?.() ?? os.cpus().length;
  }
  return globalThis.crossOriginIsolated ? navigator.hardwareConcurrency : 1;
}

async function startWorker(task, workers) {
  const worker = IN_NODE
    ? new (await import("node:worker_threads")).Worker(new URL("./worker.mjs", import.meta.url), { execArgv: [] })
    : new Worker(new URL("./worker.mjs", import.meta.url), { type: "module" });
  workers.push(worker);
  await new Promise((resolve, reject) => {
    const listen = (IN_NODE ? worker.once : worker.addEventListener).bind(worker);
    listen("message", resolve);
    listen("error", ({ message }) => {
      reject(new SatuError("NO_MEMORY", `cannot start a thread: ${message ?? "worker.mjs did not load"}`));
    });
    worker.postMessage(task);
  });
  worker.unref?.(); // An idle worker must not keep Node alive.
}

const stopAll = (workers) => workers.splice(0).forEach((worker) => worker.terminate());
const forgotten = new FinalizationRegistry(stopAll);

export class Engine {
  #exports;
  #memory;
  #module;
  #workers = [];

  static async create(files, relaxed) {
    const long = files.find(([path]) => encode(path).length > MOST_PATH_BYTES);
    if (long) throw invalid(`a file's name is longer than ${MOST_PATH_BYTES} bytes`);
    const engine = new Engine();
    engine.#module = await moduleFor(relaxed);
    engine.#memory = createMemory();
    const instance = await WebAssembly.instantiate(engine.#module, importsFor(engine.#module, engine.#memory, files));
    engine.#exports = instance.exports;
    engine.c._initialize();
    forgotten.register(engine, engine.#workers);
    return engine;
  }

  // Gives the number of threads that there now are, counting this one.
  async startThreads(wanted) {
    const count = wanted > 1 ? Math.min(wanted, await usableCores()) : 1;
    const stacks = Array.from({ length: count - 1 }, () => this.#granted(this.c.reserve_worker()));
    const task = { module: this.#module, memory: this.#memory };
    await Promise.all(stacks.map((stack) => startWorker({ ...task, stack }, this.#workers)));
    return count;
  }

  close() {
    stopAll(this.#workers);
    this.#exports = this.#memory = undefined;
  }

  get closed() {
    return !this.#exports;
  }

  // The module's functions.
  get c() {
    if (this.closed) throw invalid("the model is closed");
    return this.#exports;
  }

  // Valid until the next call into the module, which may grow its memory.
  view(Type, address, length) {
    return new Type(this.#memory.buffer, address >>> 0, length === undefined ? undefined : length >>> 0);
  }

  text(address) {
    if (!address) return undefined;
    const rest = this.view(Uint8Array, address);
    return decode(rest.subarray(0, rest.indexOf(0)));
  }

  // Calls a function that gives a status, and whose last argument, if it has one more, is a satu_error.
  call(name, ...values) {
    const status = this.c[name](...values, this.c.error());
    if (status !== 0) throw new SatuError(CODES[status], this.text(this.c.error()));
  }

  // These two are for the functions of bridge.c.
  create(name, ...values) {
    this.call(name, ...values);
    return this.c.created();
  }

  json(name, ...values) {
    this.call(name, ...values);
    return JSON.parse(this.text(this.c.json()));
  }

  // Gives `use` the addresses of copies of the typed arrays and strings. `undefined` becomes NULL.
  withCopies(values, use) {
    const addresses = [];
    try {
      for (const value of values) addresses.push(value === undefined ? 0 : this.#copy(value));
      return use(...addresses);
    } finally {
      for (const address of addresses) this.c.free(address);
    }
  }

  #copy(value) {
    const array = typeof value === "string" ? encode(`${value}\0`) : value;
    const address = this.#granted(array.byteLength < 2 ** 31 && this.c.malloc(array.byteLength + 1));
    this.view(Uint8Array, address).set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
    return address;
  }

  #granted(address) {
    if (!address) throw new SatuError("NO_MEMORY", "out of memory");
    return address;
  }
}
