import { tmpdir } from "node:os";
import { listDescendants } from "../../src/shell/io/process-tree.ts";
import { openShell } from "../../src/shell/launch.ts";
import { binary } from "../binary.ts";
import { medianOf, memoryMiB } from "./rig/trial.ts";

/* What a script costs the agent, and the memory that a gigabyte of output takes. Linux only. */

const shell = openShell({ command: [binary] });

async function run(script: string): Promise<{ milliseconds: number; bytes: number }> {
  const start = performance.now();
  let bytes = 0;
  const onOutput = (chunk: Uint8Array): void => {
    bytes += chunk.length;
  };
  const env = { PATH: process.env.PATH ?? "" };
  await shell.start({ script, cwd: tmpdir(), env, judge: async () => ({ allowed: true }), onOutput }).ended;
  return { milliseconds: performance.now() - start, bytes };
}

async function timeOf(script: string, prepare: () => unknown = () => {}): Promise<string> {
  const milliseconds = await medianOf(51, async () => {
    await prepare();
    return (await run(script)).milliseconds;
  });
  return `${milliseconds.toFixed(1)} ms`;
}

console.log(`echo, in a new child:      ${await timeOf("echo hello", () => shell.close())}`);
console.log(`echo, in a reused child:   ${await timeOf("echo hello")}`);
console.log(`a program, judged:         ${await timeOf("/bin/echo hello")}`);

const { milliseconds, bytes } = await run("head -c 1073741824 /dev/zero");
const peaks = [process.pid, ...listDescendants(process.pid)].map((pid) => memoryMiB(pid, "VmHWM"));
console.log(
  `${bytes} bytes of output: ${(milliseconds / 1000).toFixed(1)} s, peak MiB of parent and child ${peaks.join(" + ")}`,
);
await shell.close();
