/** satu for browsers and Node: runs .tflite, .circle and ONNX models. */

export type Bytes = ArrayBufferLike | ArrayBufferView | Blob | Response;

/** One file, or several by their paths: an ONNX model with its external data, or an nnpackage's folder. */
export type Source = Bytes | Record<string, Bytes | Promise<Bytes>>;

export interface LoadOptions {
  /** Counting the caller's. Default 1. Capped at the cores, and at 1 in a page that is not cross-origin isolated. */
  threads?: number;
  /** Use relaxed SIMD where the engine has it. Default true. Floats then differ in their last bits between processors. */
  relaxed?: boolean;
}

/** Opens a model, in a WebAssembly instance of its own. The source is not needed afterwards. */
export function load(source: Source | Promise<Source>, options?: LoadOptions): Promise<Model>;

export interface Model {
  /** The kernel set: "wasm" or "wasm-relaxed". */
  readonly isa: string;
  /** How many it really has. */
  readonly threads: number;
  readonly signatures: string[];
  session(options?: SessionOptions): Session;
  /** Stops its workers and lets its memory go, with that of its sessions. Garbage collection does the same. */
  close(): void;
}

export interface SessionOptions {
  /** Default: the main graph. */
  signature?: string;
  /** Bytes of tensors, scratch and state. */
  memoryLimit?: number;
  /** Seconds for each run. */
  timeout?: number;
}

/** Halves are their bits in a Uint16Array, complex numbers are pairs, and booleans are bytes. */
export type Data =
  | Float32Array | Float64Array
  | Int8Array | Int16Array | Int32Array | BigInt64Array
  | Uint8Array | Uint8ClampedArray | Uint16Array | Uint32Array | BigUint64Array
  | string[];

/** Anything that a canvas can draw, or rows of RGBA bytes as in an ImageData. */
export type Picture =
  | Exclude<CanvasImageSource, SVGImageElement>
  | { data: Uint8Array | Uint8ClampedArray; width: number; height: number };

export interface PictureInput {
  picture: Picture;
  /** The model sees (pixel - mean) / std, with pixels from 0 to 255. Default: what the model states. */
  mean?: number | [number, number, number];
  std?: number | [number, number, number];
  fit?: "stretch" | "crop" | "letterbox";
  shape?: number[];
}

type Values = Data | (number | bigint | boolean)[];

/** A `shape` resizes the input, which keeps it for later runs. */
export type Input = Values | { data: Values; shape?: number[] } | Picture | PictureInput;

/** A copy, which later runs leave alone. */
export interface Output {
  data: Data;
  shape: number[];
}

export interface Port {
  name: string;
  /** As NumPy spells it. */
  type: string;
  /** Undefined while it is known only after a run. */
  shape?: number[];
  /** real = scale * (stored - zeroPoint) */
  scale?: number;
  zeroPoint?: number;
  /** What the model states, as in "picture", "class_scores" or "boxes". */
  role?: string;
  labels?: string[];
}

export interface Detection {
  /** Of the class. */
  index: number;
  score: number;
  /** Left, top, right and bottom: in the pixels of the run's picture, or without one as fractions of the input. */
  box: [number, number, number, number];
}

export interface Step {
  /** "CONV_2D+ADD" when it is fused. */
  operators: string;
  kernel: string;
  /** False if it runs the operator's plain definition. */
  tuned: boolean;
  shape?: number[];
  /** Of one call. */
  multiplyAdds: number;
  calls: number;
  /** Of all calls. */
  milliseconds: number;
}

export interface Session {
  readonly inputs: Port[];
  readonly outputs: Port[];
  /** Inputs and outputs are in graph order, and of the model's own types. It returns when the run has ended. */
  run(...inputs: Input[]): Output[];
  /** The same, with real values in a Float32Array for each tensor that is quantized or holds halves. */
  runFloats(...inputs: Input[]): Output[];
  /** A detector's boxes from the last run, the best first and at most 1,000. The threshold defaults to 0.5. */
  detections(options?: { threshold?: number }): Detection[];
  /** Reads the text of a file of labels, for an output that has `classes` (0 if unknown). */
  labels(text: string, classes: number, options?: { detector?: boolean }): string[];
  /** Times each step of the runs that `work` makes. */
  profile(work: () => void): Step[];
  /** Chooses another signature. All share the session's state. */
  select(signature?: string): void;
  /** Returns the state to that of a new session. */
  reset(): void;
  close(): void;
}

export class SatuError extends Error {
  /** A satu_status without its prefix, as in "INVALID_MODEL" or "UNSUPPORTED". */
  readonly code: string;
}
