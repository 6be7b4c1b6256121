import { recordRun, workOf } from "../../test/features/inspect/debugger/recording.ts";
import { setUp } from "../../test/support/bmo.ts";
import { median } from "./rig/trial.ts";

const EVENTS = 100_000;
const SESSIONS = 5;

const CASES = {
  "the first page": [],
  "a page near the end": ["--after", String(EVENTS - 500)],
  "the whole run as HTML": ["--html", "run.html"],
};

/** Milliseconds for the whole command: on a session that nothing has read yet, and then again. */
async function timesOf(args: string[]): Promise<number[]> {
  using user = setUp();
  recordRun(user, workOf(Math.ceil(EVENTS / 6)));
  const times: number[] = [];
  while (times.length < 2) {
    const from = performance.now();
    const { code, stderr } = await user.bmo("debugger", ...args);
    if (code !== 0) throw new Error(stderr);
    times.push(performance.now() - from);
  }
  return times;
}

console.log(`One run of ${EVENTS} events. Medians of ${SESSIONS} sessions:`);
for (const [name, args] of Object.entries(CASES)) {
  const samples: number[][] = [];
  while (samples.length < SESSIONS) samples.push(await timesOf(args));
  const [first, second] = [0, 1].map((use) => median(samples.map((times) => times[use] ?? 0)).toFixed(0));
  console.log(`${name}: ${first} ms the first time, ${second} ms the second`);
}
