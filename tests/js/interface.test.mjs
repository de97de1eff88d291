// The JavaScript interface, for `node --test`. tests/test_wasm.py writes the models into $SATU_TEST_FOLDER.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { SatuError, load } from "../../dist/wasm/satu.mjs";

const file = (name) => readFileSync(`${process.env.SATU_TEST_FOLDER}/${name}`);
const open = async (name, options) => (await load(file(name))).session(options);
const refusal = (code, message) => (error) => error instanceof SatuError && error.code === code && message.test(error.message);
const filled = (width, height, colour) => ({ width, height, data: Uint8Array.from({ length: 4 * width * height }, (_, i) => colour[i % 4]) });

test("a model comes from any kind of bytes, which are not needed afterwards", async () => {
  const bytes = new Uint8Array(file("relu.onnx"));
  const inside = new Uint8Array([9, ...bytes, 9]).subarray(1, -1);
  for (const source of [bytes.slice().buffer, inside, new Blob([bytes]), Promise.resolve(new Response(bytes))]) {
    const session = (await load(source)).session();
    source.fill?.(0);
    assert.deepEqual(session.run(Float32Array.of(-1, 2, -3)), [{ data: Float32Array.of(0, 2, 0), shape: [3] }]);
  }
});

test("external data is found beside its model, and named when it is not", async () => {
  const files = { "folder/added.onnx": file("added.onnx"), "folder\\added.data": file("added.data") };
  assert.equal((await load(files)).session().run(new Float32Array(300))[0].data[299], 299);
  await assert.rejects(load(file("added.onnx")), /added\.data/);
});

test("what is no model is refused with its cause", async () => {
  await assert.rejects(load(file("digits.tflite").subarray(0, 9000)), refusal("INVALID_MODEL", /cut|corrupt/));
  await assert.rejects(load(new Uint8Array()), refusal("INVALID_MODEL", /./));
  await assert.rejects(load("model.tflite"), refusal("INVALID_ARGUMENT", /bytes/));
  await assert.rejects(load(new Response("gone", { status: 404 })), refusal("IO_ERROR", /404/));
  await assert.rejects(load({ "a.onnx": file("relu.onnx"), "b.onnx": file("relu.onnx") }), /hold 2/);
  await assert.rejects(load(file("relu.onnx"), { threads: 0.5 }), refusal("INVALID_ARGUMENT", /threads/));
});

test("a wrong input is refused, and the session goes on", async () => {
  const session = await open("digits.tflite");
  assert.throws(() => session.run(), /takes 1 input/);
  assert.throws(() => session.run(new Float32Array(784)), /int8.*Int8Array.*runFloats/);
  assert.throws(() => session.run(new Int8Array(783)), /784 values, not 783/);
  assert.throws(() => session.run(Array(784).fill(200)), /element 0 .* no int8/);
  assert.throws(() => session.run(null), refusal("INVALID_ARGUMENT", /null/));
  assert.throws(() => session.runFloats(new Float32Array(784).fill(NaN)), /NaN/);
  const [{ data: stored }] = session.run(Array(784).fill(-128));
  const [{ scale, zeroPoint }] = session.outputs;
  const [{ data: reals }] = session.runFloats(new Float32Array(784));
  assert.deepEqual(reals, Float32Array.from(stored, (value) => scale * (value - zeroPoint)));
});

test("signatures, shapes, and outputs that later runs leave alone", async () => {
  const model = await load(file("signatures.tflite"));
  assert.deepEqual(model.signatures, ["both", "negate"]);
  const session = model.session();
  const [sum] = session.run([1, 2], [3, 5]);
  const long = { data: new Float32Array(5_000_000).fill(1), shape: [5_000_000] }; // The memory grows.
  assert.equal(session.run(long, long)[0].data.at(-1), 2);
  assert.deepEqual([...sum.data], [4, 7]);
  session.select("negate");
  assert.deepEqual([...session.run([1, 2, 3])[0].data], [-1, -2, -3]);
  assert.throws(() => model.session({ signature: "absent" }), /absent/);
  assert.throws(() => model.session({ memoryLimit: 1e6 }).run(long, long), refusal("NO_MEMORY", /limit/));
});

test("strings and 64-bit integers", async () => {
  const session = await open("gather.tflite");
  assert.deepEqual(session.run(["", "사투", "c"], BigInt64Array.of(1n, 0n))[0].data, ["사투", ""]);
  assert.throws(() => session.run(["a", "b", "c"], [0, 3]), refusal("BAD_DATA", /3/));
});

test("a picture takes the model's own normalisation, and gives its labels", async () => {
  const session = await open("digits.tflite");
  const [{ data }] = session.runFloats({ data: file("digit.rgba"), width: 28, height: 28 });
  assert.equal(session.outputs[0].labels[data.indexOf(Math.max(...data))], "seven");
  assert.throws(() => session.run({ data: new Uint8Array(5), width: 2, height: 2 }), /4 bytes for each/);
});

test("a normalisation is never guessed", async () => {
  const session = await open("colours.tflite");
  const picture = filled(9, 7, [255, 0, 51, 255]);
  assert.throws(() => session.run(picture), /mean/);
  assert.deepEqual(session.run({ picture, mean: 0, std: 51 })[0].data, Float32Array.of(5, 0, 1));
  assert.deepEqual(session.run({ picture: filled(3, 3, [0, 0, 0, 0]), std: 255 })[0].data, Float32Array.of(1, 1, 1));
});

test("boxes are in the picture's pixels", async () => {
  const session = await open("detector.tflite");
  session.run({ picture: filled(80, 40, [0, 0, 0, 255]), std: 255 });
  assert.deepEqual(session.detections().map(({ index, box }) => [index, box]), [[2, [10, 20, 30, 30]]]);
  assert.equal(session.detections({ threshold: 0.2 }).length, 2);
  assert.deepEqual(session.labels("\ufeffa\r\nb\r\n", 2), ["a", "b"]);
});

test("a profile counts the runs inside it", async () => {
  const session = await open("digits.tflite");
  const steps = session.profile(() => [1, 2].forEach(() => session.run(new Int8Array(784))));
  assert.ok(steps.some(({ operators, tuned }) => operators.startsWith("CONV_2D") && tuned));
  assert.ok(steps.every(({ calls }) => calls === 2));
});

test("what is closed says so", async () => {
  const model = await load(file("relu.onnx"), { threads: 2 });
  const [first, second] = [model.session(), model.session()];
  first.close();
  first.close();
  assert.throws(() => first.run([1, 2, 3]), /session is closed/);
  assert.equal(second.run([1, 2, 3])[0].data[2], 3);
  model.close();
  assert.throws(() => second.run([1, 2, 3]), /model is closed/);
  second.close();
});
