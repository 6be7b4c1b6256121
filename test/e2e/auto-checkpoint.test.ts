import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { gitIn } from "../support/tree.ts";

const config = "[options.auto_checkpoint]\nenabled = true";
const text = (first, last) => `${first}\n${"same\n".repeat(9)}${last}\n`;
const edit = (file_path, old_string = "top", new_string = "BMO") => call("edit", { file_path, old_string, new_string });

function repository(steps) {
  const start = text("top", "end");
  const user = setUp(steps, {
    config,
    files: { ".gitignore": "*.log\n", clean: start, shared: start, staged: start, gone: start },
  });
  const git = gitIn(user);
  git("init");
  git("add", ".");
  git("commit", "-m", "first");
  return Object.assign(user, { git });
}

describe.skipIf(lacks("git"))("auto-checkpoint", () => {
  test("commits staged edits when the user accepts them", async () => {
    using user = repository([edit("clean"), DONE]);
    user.configure(`[options]\nsandbox_mode = "staged"\n${config}`);
    await user.run();
    expect((await user.bmo("staged", "accept-all")).stdout).toBe("1 edit accepted: clean\n");
    expect(user.git("show", "--name-status", "--format=%s")).toBe("bmo: accept staged edits\n\nM\tclean");
  });

  test("commits bmo's own changes alone, even within a file, and leaves what was staged", async () => {
    const steps = [
      edit("clean"),
      edit("shared"),
      edit("staged"),
      edit("untracked"),
      bash("rm gone; touch 'new *' a.log .env"),
      DONE,
    ];
    using user = repository(steps);
    user.write({ shared: text("top", "USER"), staged: text("top", "USER"), untracked: "top" });
    user.git("add", "staged");
    expect((await user.run("-y")).stderr).toContain("leaves out untracked");

    expect(user.git("show", "--name-status", "--format=%s")).toBe(
      "bmo: the task\n\nM\tclean\nD\tgone\nA\tnew *\nM\tshared\nM\tstaged",
    );
    expect(user.git("show")).not.toContain("USER");
    expect(user.git("status", "--short")).toBe(" M shared\nM  staged\n?? .env\n?? untracked");
    expect(user.git("diff", "HEAD")).not.toMatch(/^[+-](BMO|top)/m);
    expect(await user.bmo("undo")).toMatchObject({ code: 0 });
  });

  test("checkpoint undo takes its commits back, and keeps other work", async () => {
    using user = repository([edit("clean"), DONE, bash("touch new"), DONE]);
    await user.run("-y");
    await user.run("-y");
    user.write({ staged: "USER", shared: "USER" });
    user.git("add", "staged");
    const undo = async (...flags) => (await user.bmo("checkpoint", "undo", ...flags)).code;

    expect(await undo("--steps", "2")).toBe(3);
    expect(await undo("--steps", "3", "--yes")).toBe(3);
    expect(await undo("--steps", "2", "--yes")).toBe(0);
    expect(user.git("log", "--format=%s")).toBe("first");
    expect(user.git("status", "--short")).toBe(" M shared\nM  staged");
    expect(user.read("clean")).toEqual(text("top", "end"));
    expect(existsSync(user.path("new"))).toBe(false);
  });

  test("checkpoint undo refuses to discard the user's later edit or commit", async () => {
    using user = repository([edit("clean"), DONE]);
    await user.run("-y");
    user.write({ clean: "USER" });
    expect(await user.bmo("checkpoint", "undo", "--yes")).toMatchObject({ code: 3 });
    user.git("commit", "-am", "mine");
    expect(await user.bmo("checkpoint", "undo", "--yes")).toMatchObject({ code: 3 });
    expect(user.read("clean")).toBe("USER");
    expect(user.git("rev-list", "--count", "HEAD")).toBe("3");
  });

  test("a moved file with the user's work in it is not committed", async () => {
    using user = repository([bash("mv notes docs; mv shared moved"), edit("clean"), DONE]);
    user.write({ notes: "USER", shared: "USER" });
    await user.run("-y");
    expect(user.git("show", "--name-status", "--format=")).toBe("M\tclean");
  });

  test("checkpoint undo does not overwrite an ignored file", async () => {
    using user = repository([bash("rm gone; echo gone >> .gitignore"), DONE]);
    await user.run("-y");
    user.write({ gone: "USER" });
    expect(await user.bmo("checkpoint", "undo", "--yes")).toMatchObject({ code: 3 });
    expect(user.read("gone")).toBe("USER");
  });
});
