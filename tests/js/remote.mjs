// Lets the Python tests use the module, in Node or in a page. Arrays travel as base64 with their type and shape.
import { load } from "../../dist/wasm/satu.mjs";

const ARRAYS = {
  float32: Float32Array, float64: Float64Array, float16: Uint16Array, bfloat16: Uint16Array, bool: Uint8Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
  complex64: Float32Array, complex128: Float64Array,
};

const decode = (text) => Uint8Array.fromBase64?.(text) ?? new Uint8Array(Buffer.from(text, "base64"));
const encode = (bytes) => bytes.toBase64?.() ?? Buffer.from(bytes).toString("base64");

let model;
let session;

const requests = {
  async load({ files, options }) {
    model?.close();
    model = await load(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, decode(text)])), options);
    session = model.session();
    return { isa: model.isa, threads: model.threads };
  },
  reset: () => session.reset(),
  run({ inputs }) {
    const outputs = session.run(...inputs.map(({ data, type, shape }) => ({ data: new ARRAYS[type](decode(data).buffer), shape })));
    const ports = session.outputs;
    return outputs.map(({ data, shape }, i) => ({ data: encode(new Uint8Array(data.buffer)), type: ports[i].type.replace("int4", "int8"), shape }));
  },
};

export async function answer(request) {
  try {
    return { result: (await requests[request.name](request)) ?? null };
  } catch (error) {
    return { error: error.stack };
  }
}

if (globalThis.process?.versions?.node) {
  const { createInterface } = await import("node:readline");
  for await (const line of createInterface(process.stdin)) console.log(JSON.stringify(await answer(JSON.parse(line))));
}
