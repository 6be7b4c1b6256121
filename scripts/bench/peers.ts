// bmo beside the quickest other agents. They take turns, so that a slow spell of the machine falls on all alike.
import { formatTable } from "../../src/core/format.ts";
import { removeScratch, scratch } from "../../test/support/scratch.ts";
import { type Agent, BMO, installRivals, RIVALS } from "./rig/agents.ts";
import { building, largeRepository, type MakeTarget } from "./rig/large-repository.ts";
import { FILE, LINE, median, run, smallRepository, type Trial } from "./rig/trial.ts";

const STEPS = 50;
const LARGE = 40_000;

interface Figure {
  name: string;
  /** The most that bmo's may be, as a share of the best other's. */
  target: number;
  rounds: number;
  take(trial: Trial): Promise<number>;
}

async function stepTime(
  trial: Trial,
  call: (step: number) => ReturnType<Agent["read"]>,
  proof: Trial["proof"],
): Promise<number> {
  return median((await run({ ...trial, proof, replies: (step) => (step < STEPS ? [call(step)] : []) })).stepsMs);
}

const FIGURES: Figure[] = [
  { name: "start to first request, ms", target: 0.2, rounds: 15, take: async (trial) => (await run(trial)).startMs },
  {
    name: "peak memory, text answer, MiB",
    target: 0.5,
    rounds: 5,
    take: async (trial) => (await run({ ...trial, watchesMemory: true })).peakMiB,
  },
  {
    name: "read step, ms",
    target: 0.35,
    rounds: 5,
    take: (trial) => stepTime(trial, () => trial.agent.read(FILE), LINE),
  },
  {
    name: "shell step, ms",
    target: 0.7,
    rounds: 5,
    take: (trial) =>
      stepTime(trial, (step) => trial.agent.shell(`echo hi ${step}`), new RegExp(`(?<!echo )hi ${STEPS - 1}`)),
  },
];

const wholeRun = async (trial: Trial): Promise<number> => (await run(building(trial, "check"))).wholeMs;
const buildStep = async (trial: Trial, target: MakeTarget): Promise<number> =>
  median((await run(building(trial, target))).stepsMs);

const IN_LARGE_REPOSITORY: Figure[] = [
  // A new home has nothing that an earlier run prepared.
  { name: "whole run, the first, ms", target: 1, rounds: 5, take: (trial) => wholeRun({ ...trial, home: scratch() }) },
  { name: "whole run, later, ms", target: 0.7, rounds: 5, take: wholeRun },
  { name: "step, ms", target: 0.5, rounds: 5, take: (trial) => buildStep(trial, "check") },
  { name: "step that writes a file, ms", target: 0.6, rounds: 5, take: (trial) => buildStep(trial, "stamp") },
  {
    name: "peak memory, MiB",
    target: 0.9,
    rounds: 3,
    take: async (trial) => (await run({ ...building(trial, "stamp"), home: scratch(), watchesMemory: true })).peakMiB,
  },
];

if (!process.argv.includes("--walled")) {
  installRivals();
  // With nothing but loopback, no agent can call home, or be kept waiting by trying.
  const walls = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"];
  const { success } = Bun.spawnSync([...walls, process.execPath, import.meta.path, "--walled"], { stdio: [0, 1, 2] });
  if (!success) throw new Error("The comparison failed. It needs bubblewrap.");
} else {
  await compare("a small repository", smallRepository(), FIGURES);
  await compare(`${LARGE} committed files`, largeRepository(LARGE), IN_LARGE_REPOSITORY);
  removeScratch();
}

async function compare(title: string, cwd: string, figures: Figure[]): Promise<void> {
  const agents = [BMO, ...RIVALS];
  const trials = agents.map((agent) => ({ agent, home: scratch(), cwd }));
  for (const trial of trials) await run(trial);
  const rows = [[title, ...agents.map(({ name }) => name), "bmo to the best", "target"]];
  for (const { name, target, rounds, take } of figures) {
    const taken = trials.map((): number[] => []);
    for (let round = 0; round < rounds; round++) {
      for (const [index, trial] of trials.entries()) taken[index]?.push(await take(trial));
    }
    const [own = Number.NaN, ...others] = taken.map(median);
    const share = own / Math.min(...others);
    const verdict = `${target}x, ${share <= target ? "met" : "missed"}`;
    rows.push([name, ...[own, ...others].map((figure) => figure.toFixed(1)), `${share.toFixed(2)}x`, verdict]);
  }
  console.log(`\n${formatTable(rows)}`);
}
