// A thread of the pool: another instance of the module on the same memory, with a stack of its own.
import { importsFor } from "./engine.mjs";

async function serve({ module, memory, stack }, port) {
  const { exports } = await WebAssembly.instantiate(module, importsFor(module, memory, []));
  exports.__stack_pointer.value = stack;
  port.postMessage("ready");
  exports.serve(stack);
}

if (typeof WorkerGlobalScope === "function") {
  self.onmessage = ({ data }) => serve(data, self).catch(reportError);
} else {
  import("node:worker_threads").then(({ parentPort }) => parentPort.once("message", (task) => serve(task, parentPort)));
}
