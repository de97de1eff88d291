// Runs one model for bench/wasm.py: wasm_runner.mjs PACKAGE MODEL INPUT OUTPUT THREADS RELAXED
// It writes the first output's bytes and prints the kernel set. Each line that it then reads is a number of seconds,
// and it answers with the time of each run over that long.
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [folder, path, inputPath, outputPath, threads, relaxed] = process.argv.slice(2);
const { load } = await import(pathToFileURL(`${folder}/satu.mjs`));
const model = await load(readFileSync(path), { threads: Number(threads), relaxed: relaxed === "True" });
const session = model.session();
const bytes = new Uint8Array(readFileSync(inputPath)).buffer;
const input = session.inputs[0].type === "int8" ? new Int8Array(bytes) : new Float32Array(bytes);
writeFileSync(outputPath, session.run(input)[0].data);
console.log(model.isa);

for await (const line of createInterface(process.stdin)) {
  const times = [];
  for (const stop = performance.now() + 1000 * Number(line); performance.now() < stop || times.length < 2;) {
    const start = performance.now();
    session.run(input);
    times.push((performance.now() - start) / 1000);
  }
  console.log(JSON.stringify(times));
}
