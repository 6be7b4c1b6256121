// Measures the compiled executable against the fake model, which answers at once. Linux only: it reads /proc.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { bash, setUp } from "../test/support/bmo.ts";
import { type Script, type Step, startFakeModel, type WireName } from "../test/support/fake-model/index.ts";
import { removeScratch, scratch, writeTree } from "../test/support/scratch.ts";
import { idleLoad, timeToPrompt, timeToStop } from "./bench-repl.ts";
import { binary, compileIfStale } from "./binary.ts";

const STARTS = 21;
const STEPS = 50;

const home = scratch();
const smallProject = scratch({ "file.txt": "A line of an ordinary length, in a file of twenty lines.\n".repeat(20) });

interface Trial {
  wire?: WireName;
  script?: Script;
  cwd?: string;
  flags?: string[];
  config?: string;
  watchMemory?: boolean;
}

interface Sample {
  /** Each request's arrival, in milliseconds after the start. */
  arrivals: number[];
  /** The peaks of bmo and all its descendants, added up. */
  peakMiB: number;
}

const answer: Script = () => ({ text: "Done." });

/** Runs bmo `count` times, with one server and one config. */
async function sample(trial: Trial, count: number): Promise<Sample[]> {
  const { wire = "messages", script = answer, config = "" } = trial;
  const received: number[] = [];
  using server = startFakeModel((request) => {
    received.push(request.receivedAt);
    server.requests.length = 0;
    return script(request);
  });
  writeTree(home, { ".config/bmo/bmo.toml": `model = "fake/model"\n${server.providerToml(wire)}${config}` });
  const samples: Sample[] = [];
  while (samples.length < count) {
    const startedAt = performance.now();
    const peakMiB = await runBmo(trial);
    samples.push({ arrivals: received.splice(0).map((time) => time - startedAt), peakMiB });
  }
  return samples;
}

async function measure(trial: Trial): Promise<Sample> {
  const [only] = await sample(trial, 1);
  return only as Sample;
}

/** Gives the peak of memory, if that is watched. */
async function runBmo({ cwd = smallProject, flags = [], watchMemory }: Trial): Promise<number> {
  const bmo = Bun.spawn([binary, "run", "-y", "the task", ...flags], {
    cwd,
    env: { HOME: home, PATH: process.env.PATH },
    stdio: ["ignore", "ignore", "ignore"],
  });
  const peaks = new Map<string, number>();
  const watch = watchMemory ? setInterval(() => notePeaks(String(bmo.pid), peaks), 1) : undefined;
  const exitCode = await bmo.exited;
  clearInterval(watch);
  if (exitCode !== 0) throw new Error(`bmo exited with ${exitCode}.`);
  return peaks.values().reduce((sum, kib) => sum + kib, 0) / 1024;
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

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

async function medianOf(count: number, take: () => Promise<number>): Promise<number> {
  const figures: number[] = [];
  while (figures.length < count) figures.push(await take());
  return median(figures);
}

function report(name: string, figure: number): void {
  console.log(`${figure.toFixed(1).padStart(9)}  ${name}`);
}

/** A model that makes `count` replies of `width` calls each, and writes a summary when asked for one. */
function repeating(count: number, name: string, args: (step: number) => object, width: number = 1): Script {
  let step = 0;
  return ({ tools }): Step => {
    if (tools.length === 0 || step++ >= count) return { text: "Done." };
    return { calls: Array.from({ length: width }, () => ({ name, args: args(step) })) };
  };
}

async function reportStart(name: string, trial: Trial): Promise<void> {
  const timed = await sample(trial, STARTS);
  const watched = await sample({ ...trial, watchMemory: true }, 5);
  report(`ms to the first request, ${name}`, median(timed.flatMap(({ arrivals }) => arrivals.slice(0, 1))));
  report(`MiB at the peak, ${name}`, median(watched.map(({ peakMiB }) => peakMiB)));
}

async function stepTimes(trial: Trial): Promise<number[]> {
  const { arrivals } = await measure(trial);
  return arrivals.slice(1).map((time, index) => time - (arrivals[index] ?? 0));
}

/** Folders of twenty files of 2 KB, all different. */
function projectOf(files: number): string {
  const entries = Array.from({ length: files }, (_, index) => [
    `src/${index % 30}/${Math.floor(index / 600)}/${index}.ts`,
    `// ${index}\n${"const value = 1;\n".repeat(120)}`,
  ]);
  return scratch({ ".gitignore": "dist/\n*.log\n", ...Object.fromEntries(entries) });
}

const view = (): object => ({ file_path: "file.txt" });

const SUITES: Record<string, () => Promise<void>> = {
  async start() {
    for (const wire of ["messages", "chat"] as const) await reportStart(`text answer over ${wire}`, { wire });
  },
  async repl() {
    using user = setUp();
    report("ms to the prompt", await medianOf(STARTS, () => timeToPrompt(user)));
    const turns = {
      "a stream": { text: "ready, and then the rest", fault: "stall" },
      "a command": bash("echo rea''dy; sleep 100"),
      "a command that ignores SIGTERM": bash(`sh -c 'trap "" TERM; echo rea""dy; sleep 100'`),
    } as const;
    for (const [name, step] of Object.entries(turns)) {
      report(`ms from Esc to the end of ${name}`, await medianOf(7, () => timeToStop(step, "ready")));
    }
    for (const after of [3, 40]) report(`ms of processor time a second, idle for ${after} s`, await idleLoad(after));
  },
  async steps() {
    const echo = repeating(STEPS, "bash", (step) => ({ command: `echo hi ${step}` }));
    const flood = repeating(1, "bash", () => ({ command: "yes | head -c 1000000000" }));
    report("ms a read step", median(await stepTimes({ script: repeating(STEPS, "view", view) })));
    report("ms a shell step", median(await stepTimes({ script: echo })));
    report("MiB at the peak, 1 GB of output", (await measure({ script: flood, watchMemory: true })).peakMiB);
  },
  async snapshots() {
    for (const files of [20_000, 200_000]) {
      const script = repeating(12, "bash", (step) => ({ command: `touch made-${step}` }));
      const [first = 0, ...later] = await stepTimes({ script, cwd: projectOf(files) });
      report(`ms for the first writing command, ${files} files`, first);
      report(`ms a later writing command, ${files} files`, median(later));
    }
  },
  async resume() {
    const config = "[providers.fake.models.model]\ncontext_window = 200000";
    // Each call logs four events.
    await measure({ script: repeating(250, "view", view, 100), config });
    await reportStart("continuing a session of 100,000 events", { flags: ["-c"], config });
  },
};

compileIfStale();
console.log(`${cpus().length} x ${cpus()[0]?.model}, Bun ${Bun.version}`);
const wanted = process.argv.slice(2);
for (const [name, suite] of Object.entries(SUITES)) if (wanted.length === 0 || wanted.includes(name)) await suite();
removeScratch();
