import { expect } from "bun:test";
import { bash, call, DONE, outcomeOf, setUp } from "../support/bmo.ts";
import { treeOf } from "../support/tree.ts";

/** The bmo that `program` starts must read, search, edit, run a command and undo it all. */
export async function expectMainJob(program: string[]) {
  const steps = [
    call("search", { pattern: "Helo" }),
    call("view", { file_path: "src/greeting.txt" }),
    call("edit", { file_path: "src/greeting.txt", old_string: "Helo", new_string: "Hello" }),
    bash("tr a-z A-Z < src/greeting.txt | tee loud.txt"),
  ];
  using user = setUp([...steps, DONE], { files: { "src/greeting.txt": "Helo, world\n" } });
  const bmo = (...args: string[]) => outcomeOf(startWith(program, user, args));
  const before = treeOf(user.cwd);

  expect(await bmo("run", "mend the greeting", "-y")).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect(user.results()).toEqual([
    expect.stringMatching(/greeting\.txt.*Helo, world/s),
    expect.stringContaining("Helo, world"),
    expect.any(String),
    expect.stringContaining("HELLO, WORLD"),
  ]);
  expect(user.read("src/greeting.txt")).toBe("Hello, world\n");
  expect(user.read("loud.txt")).toBe("HELLO, WORLD\n");

  expect(await bmo("undo")).toMatchObject({ code: 0 });
  expect(treeOf(user.cwd)).toEqual(before);
}

export function startWith(program: string[], { cwd, env }, args: string[]) {
  return Bun.spawn([...program, ...args], { cwd, env, stdin: "ignore", stdout: "pipe", stderr: "pipe" });
}

/** This returns a command's output, and throws if the command fails. */
export async function outputOf(command: string[], cwd?: string) {
  const { code, stdout, stderr } = await outcomeOf(startWith(command, { cwd, env: process.env }, []));
  if (code !== 0) throw new Error(`${command.join(" ")} exited with ${code}:\n${stderr}`);
  return stdout;
}
