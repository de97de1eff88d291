// JavaScript's values into satu's tensors and back.
import { decode, encode, invalid } from "./engine.mjs";

// Halves are given as their bits, complex numbers as pairs, and a 4-bit integer takes a byte.
const ARRAYS = {
  float32: Float32Array, float64: Float64Array, float16: Uint16Array, bfloat16: Uint16Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
  bool: Uint8Array, complex64: Float32Array, complex128: Float64Array, int4: Int8Array, uint4: Uint8Array,
};

// The tag also holds for an array from another frame.
const kindOf = (array) => array?.[Symbol.toStringTag]?.replace("Clamped", "") ?? array?.constructor?.name ?? `${array}`;

// A count n, n + 1 offsets from the start, and then the bytes.
function packStrings(strings) {
  const parts = strings.map(encode);
  const header = new Int32Array(parts.length + 2);
  header.set([parts.length, header.byteLength]);
  parts.forEach((part, i) => (header[i + 2] = header[i + 1] + part.length));
  const bytes = new Uint8Array(header.at(-1));
  bytes.set(new Uint8Array(header.buffer));
  parts.forEach((part, i) => bytes.set(part, header[i + 1]));
  return bytes;
}

function unpackStrings(bytes) {
  const words = new Int32Array(bytes.buffer, 0, bytes.length >> 2);
  return Array.from({ length: words[0] ?? 0 }, (_, i) => decode(bytes.subarray(words[i + 1], words[i + 2])));
}

// Two to a byte, the low half first.
function packNibbles(values, bytes) {
  bytes.fill(0);
  values.forEach((value, i) => (bytes[i >> 1] |= (value & 15) << (4 * (i & 1))));
}

const widenNibble = (bits, Type) => (Type === Int8Array ? (bits << 28) >> 28 : bits & 15);

export class Tensor {
  constructor(engine, address, what) {
    const { c } = engine;
    this.engine = engine;
    this.address = address;
    this.name = engine.text(c.satu_tensor_alias(address) || c.satu_tensor_name(address));
    this.type = engine.text(c.satu_type_name(c.satu_tensor_type(address)));
    this.holdsReals = Boolean(c.satu_tensor_holds_reals(address));
    this.title = `${what} ("${this.name}")`;
  }

  // Undefined while it is known only after a run.
  get shape() {
    const { c } = this.engine;
    const rank = c.satu_tensor_rank(this.address);
    if (rank < 0) return undefined;
    return Array.from(this.engine.view(BigInt64Array, c.satu_tensor_dims(this.address), rank), Number);
  }

  get #elements() {
    return Number(this.engine.c.satu_tensor_elements(this.address));
  }

  get #bytes() {
    const { c } = this.engine;
    return this.engine.view(Uint8Array, c.satu_tensor_data(this.address), c.satu_tensor_bytes(this.address));
  }

  describe() {
    const { c } = this.engine;
    const facts = { name: this.name, type: this.type, shape: this.shape };
    if (c.satu_tensor_scale_count(this.address) !== 1) return facts;
    const zeroPoint = Number(c.satu_tensor_zero_point(this.address, 0));
    return { ...facts, scale: c.satu_tensor_scale(this.address, 0), zeroPoint };
  }

  resize(shape) {
    if (!Array.isArray(shape) || !shape.every(Number.isSafeInteger)) {
      throw invalid(`the shape of ${this.title} must be an array of whole numbers`);
    }
    if (`${shape}` === `${this.shape}`) return;
    this.engine.withCopies([BigInt64Array.from(shape, BigInt)], (dims) => {
      this.engine.call("satu_tensor_resize", this.address, shape.length, dims);
    });
  }

  write(data) {
    if (this.type === "string") return this.#writeStrings(data);
    const array = this.#asArray(data, ARRAYS[this.type]);
    const bytes = this.#bytes;
    if (this.type.endsWith("int4")) {
      this.#checkCount(array.length, this.#elements);
      const wrong = array.findIndex((value) => widenNibble(value, ARRAYS[this.type]) !== value);
      if (wrong >= 0) throw invalid(`element ${wrong} for ${this.title} is no ${this.type}`);
      return packNibbles(array, bytes);
    }
    this.#checkCount(array.length, bytes.length / array.BYTES_PER_ELEMENT);
    if (this.type === "bool" && array.some((value) => value > 1)) throw invalid(`${this.title} takes only 0 and 1`);
    bytes.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
  }

  writeFloats(data) {
    const array = this.#asArray(data, Float32Array);
    this.#checkCount(array.length, this.#elements);
    this.engine.withCopies([array], (values) => {
      this.engine.call("satu_tensor_write_floats", this.address, values, array.length);
    });
  }

  read() {
    const copy = this.#bytes.slice();
    const Type = ARRAYS[this.type] ?? Uint8Array;
    if (this.type.endsWith("int4")) {
      return Type.from({ length: this.#elements }, (_, i) => widenNibble(copy[i >> 1] >> (4 * (i & 1)), Type));
    }
    return this.type === "string" ? unpackStrings(copy) : new Type(copy.buffer);
  }

  readFloats() {
    const count = this.#elements;
    return this.engine.withCopies([new Float32Array(count)], (values) => {
      this.engine.call("satu_tensor_read_floats", this.address, values, count);
      return this.engine.view(Float32Array, values, count).slice();
    });
  }

  #writeStrings(strings) {
    if (!Array.isArray(strings) || strings.some((text) => typeof text !== "string")) {
      throw invalid(`${this.title} takes an array of strings`);
    }
    this.#checkCount(strings.length, this.#elements);
    const packed = packStrings(strings);
    this.engine.withCopies([packed], (data) => this.engine.call("satu_tensor_write", this.address, data, packed.length));
  }

  // A plain array is converted, unless that would change an integer or take numbers for the bits of halves.
  #asArray(data, Type) {
    if (kindOf(data) === Type?.name) return data;
    const isFloat = Type === Float32Array || Type === Float64Array;
    if (!Array.isArray(data) || !(isFloat || /^(u?int(4|8|16|32|64)|bool)$/.test(this.type))) {
      const advice = this.holdsReals && kindOf(data) === "Float32Array" ? ". runFloats takes real values" : "";
      throw invalid(`${this.title} is ${this.type}: it takes a ${Type?.name}, not a ${kindOf(data)}${advice}`);
    }
    const isWide = Type.name.startsWith("Big");
    const isNumber = (value) => ["number", "bigint", "boolean"].includes(typeof value);
    const convert = (value) => (isWide ? BigInt(value) : Number(value));
    const fits = (value) => isNumber(value) && (isFloat || (Number.isInteger(Number(value)) && Type.of(convert(value))[0] === convert(value)));
    const wrong = data.findIndex((value) => !fits(value));
    if (wrong >= 0) throw invalid(`element ${wrong} for ${this.title} is no ${isFloat ? "number" : this.type}`);
    return Type.from(data, convert);
  }

  #checkCount(given, wanted) {
    if (given === wanted) return;
    throw invalid(`${this.title} has the shape [${this.shape}] and takes ${wanted} values, not ${given}. ` +
      "Give {data, shape} for another shape");
  }
}
