// Times one model for wasm.py: node wasm.mjs FOLDER SECONDS BATCH_SIZE...
// Both programs take a Float32Array, and give probabilities or a regressor's values.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import * as ort from "onnxruntime-web";

const [folder, seconds, ...sizes] = process.argv.slice(2);
const ROUNDS = 7; // in which the programs take turns; the median counts
const MOST_DIFFERING = 0.01; // ONNX rounds cuts to float32, so a few rows may go another way

const { load } = await import(pathToFileURL(`${folder}/wasm/model.js`));
const model = await load();
const rows = new Float32Array(new Uint8Array(readFileSync(`${folder}/rows.f32`)).buffer);
ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(readFileSync(`${folder}/model.onnx`), { logSeverityLevel: 3 });
const [input] = session.inputNames, output = session.outputNames.at(-1);

const programs = {
  treec: (batch) => (model.predictProba ? model.predictProba(batch) : model.predict(batch)),
  peer: async (batch) => {
    const tensor = new ort.Tensor("float32", batch, [batch.length / model.rowWidth, model.rowWidth]);
    return (await session.run({ [input]: tensor }, [output]))[output].data;
  },
};

const [ours, theirs] = [programs.treec(rows), await programs.peer(rows)];
const differing = ours.filter((value, at) => !(Math.abs(value - theirs[at]) <= 1e-3 * (1 + Math.abs(value))));
if (differing.length > MOST_DIFFERING * ours.length) throw new Error(`${differing.length} answers differ`);

/** Nanoseconds for a row. Each call takes the next rows, so that no branch is learnt by heart. */
async function time(program, size) {
  const step = size * model.rowWidth, start = performance.now();
  let calls = 0;
  do {
    const first = (calls++ * step) % rows.length, found = program(rows.subarray(first, first + step));
    if (found instanceof Promise) await found;
  } while (performance.now() - start < (1000 * seconds) / ROUNDS);
  return (1e6 * (performance.now() - start)) / (calls * size);
}

const cells = [];
for (const size of sizes.map(Number)) {
  const times = { treec: [], peer: [] };
  for (let round = -2; round < ROUNDS; round++) { // the first two let Node optimise the code
    for (const name in programs) times[name][Math.max(round, 0)] = await time(programs[name], size);
  }
  const median = (name) => times[name].sort((a, b) => a - b)[ROUNDS >> 1];
  cells.push({ treec: median("treec"), peer: median("peer") });
}
console.log(JSON.stringify(cells));
