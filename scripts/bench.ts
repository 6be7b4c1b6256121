// Measures the compiled executable against the fake model, which answers at once. Linux only: it reads /proc.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { type Script, type Step, startFakeModel, type WireName } from "../test/support/fake-model/index.ts";
import { removeScratch, scratch, writeTree } from "../test/support/scratch.ts";
import { binary, compileIfStale } from "./binary.ts";

const STARTS = 21;
const STEPS = 50;

const home = scratch();
const cwd = scratch({ "file.txt": "A line of an ordinary length, in a file of twenty lines.\n".repeat(20) });

interface Sample {
  /** Each request's arrival, in milliseconds after the start. */
  arrivals: number[];
  /** The peaks of bmo and all its descendants, added up. */
  peakMiB: number;
}

async function measure(wire: WireName, script: Script, watchMemory = false): Promise<Sample> {
  using server = startFakeModel(script);
  writeTree(home, { ".config/bmo/bmo.toml": `model = "fake/model"\n${server.providerToml(wire)}` });
  const startedAt = performance.now();
  const env = { HOME: home, PATH: process.env.PATH };
  const bmo = Bun.spawn([binary, "run", "-y", "the task"], { cwd, env, stdio: ["ignore", "ignore", "ignore"] });
  const peaks = new Map<string, number>();
  const watch = watchMemory ? setInterval(() => notePeaks(String(bmo.pid), peaks), 1) : undefined;
  const exitCode = await bmo.exited;
  clearInterval(watch);
  if (exitCode !== 0) throw new Error(`bmo exited with ${exitCode}: ${server.rejections}`);
  return {
    arrivals: server.requests.map((request) => request.receivedAt - startedAt),
    peakMiB: peaks.values().reduce((sum, kib) => sum + kib, 0) / 1024,
  };
}

function notePeaks(pid: string, peaks: Map<string, number>): void {
  try {
    const [, kib] = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8")) ?? [];
    if (kib) peaks.set(pid, Number(kib));
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
    for (const child of children) notePeaks(child, peaks);
  } catch {
    // It has just exited.
  }
}

function median(values: number[]): string {
  return (values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN).toFixed(1);
}

const answer: Script = () => ({ text: "Done." });

function repeating(count: number, name: string, args: (step: number) => object): Script {
  return ({ results }): Step =>
    results.length < count ? { calls: [{ name, args: args(results.length) }] } : { text: "Done." };
}

async function sampled(runs: number, figure: () => Promise<number>): Promise<string> {
  const values: number[] = [];
  while (values.length < runs) values.push(await figure());
  return median(values);
}

async function stepTime(wire: WireName, script: Script): Promise<string> {
  const { arrivals } = await measure(wire, script);
  return median(arrivals.slice(1).map((time, index) => time - (arrivals[index] ?? 0)));
}

async function figuresFor(wire: WireName): Promise<Record<string, string>> {
  const flood = repeating(1, "bash", () => ({ command: "yes | head -c 1000000000" }));
  return {
    "start to first request, ms": await sampled(STARTS, async () => (await measure(wire, answer)).arrivals[0] ?? 0),
    "peak memory for a text answer, MiB": await sampled(5, async () => (await measure(wire, answer, true)).peakMiB),
    "read step, ms": await stepTime(
      wire,
      repeating(STEPS, "view", () => ({ file_path: "file.txt" })),
    ),
    "shell step, ms": await stepTime(
      wire,
      repeating(STEPS, "bash", (step) => ({ command: `echo hi ${step}` })),
    ),
    "peak memory for 1 GB of output, MiB": await sampled(1, async () => (await measure(wire, flood, true)).peakMiB),
  };
}

compileIfStale();
console.log(`${cpus().length} x ${cpus()[0]?.model}, Bun ${Bun.version}`);
const [messages, chat] = [await figuresFor("messages"), await figuresFor("chat")];
console.table(
  Object.fromEntries(Object.keys(messages).map((name) => [name, { messages: messages[name], chat: chat[name] }])),
);
removeScratch();
