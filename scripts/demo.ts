// Shows the real executable fixing a small project, with a scripted model in place of a real one.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { removeScratch } from "../test/support/scratch.ts";
import { binary, compileIfStale } from "./binary.ts";
import { openSample, TASK } from "./sample.ts";

compileIfStale({ quickly: true });
const { cwd, env, stop } = openSample();
const passes = (): boolean => Bun.spawnSync([process.execPath, "test"], { cwd }).success;
const wasBroken = !passes();

console.log("The model's part is scripted, and served on loopback: no key is needed and nothing leaves this machine.");
console.log("All else is real: the executable, its tools, its shell and the project's tests.\n");
console.log(`$ bmo run -y "${TASK}"`);
const bmo = Bun.spawn([binary, "run", "-y", TASK], {
  cwd,
  env,
  stdio: ["ignore", "inherit", "inherit"],
});
const isFixed = (await bmo.exited) === 0 && wasBroken && passes();

console.log(`\nstats.js is now:\n\n${readFileSync(join(cwd, "stats.js"), "utf8")}`);
console.log(isFixed ? "Run once more outside bmo, the project's tests pass." : "The demo failed.");
stop();
removeScratch();
process.exitCode = isFixed ? 0 : 1;
