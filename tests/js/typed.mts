// A program that must pass TypeScript's strict checks. It is never run.
import { load, SatuError, type Output } from "../../dist/wasm/satu.mjs";

export async function classify(canvas: HTMLCanvasElement): Promise<string | undefined> {
  const session = (await load(fetch("model.tflite"), { threads: 2 })).session({ timeout: 5 });
  const outputs: Output[] = session.runFloats({ picture: canvas, mean: [0, 0, 0], std: 255 }, BigInt64Array.of(1n));
  session.run(canvas, { data: new Float32Array(6), shape: outputs[0].shape });
  // @ts-expect-error: a path is no model.
  await load("model.tflite").catch((error) => error instanceof SatuError && error.code);
  return session.outputs[0].labels?.[session.detections()[0].index];
}
