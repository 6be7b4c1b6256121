// This test mixes random commands, jobs, ignore rules and edits of the user's, and then undoes and redoes them.
import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import * as fc from "fast-check";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { treeOf } from "../support/tree.ts";
import { commitAll, opaque, program, undo } from "../support/undo.ts";

const RUNS = Number(process.env.BMO_PROPERTY_RUNS ?? 12);
const FILES = { a: "first a", "d/a": "first d/a", "d/e/f": "first d/e/f", ".gitignore": "*.log\n" };
const UNTRACKED = { b: "first b", "x.log": "first log", "d/y.log": "second log" };

const name = fc.constantFrom("a", "b", "d", "d/a", "d/e", "d/e/f", "x.log", "d/y.log", "n", "n/m");
const verb = fc.constantFrom(
  "echo TOKEN >> $A",
  "echo TOKEN > $A",
  "rm -rf $A",
  "mv $A $B",
  "cp -r $A $B",
  "mkdir -p $A",
  "ln -s $A $B",
  "chmod 750 $A",
  "gzip -f $A",
  "find $A -type f -exec sed -i s/first/TOKEN/ {} +",
  "find $A -type f | xargs rm -f",
  "echo $A >> .gitignore",
  ": > .gitignore",
  "git clean -fdxq",
  "git checkout -q -- .",
  "git gc -q --prune=now",
);
const script = fc
  .array(fc.tuple(verb, name, name, fc.nat()), { minLength: 1, maxLength: 4 })
  .map((lines) =>
    lines.map(([text, a, b, n]) => `(${text.replace("$A", a).replace("$B", b).replace("TOKEN", n)})`).join("; "),
  );
const action = fc.oneof(
  { weight: 4, arbitrary: fc.record({ kind: fc.constantFrom("named", "opaque", "job"), script }) },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant("user"), path: name }) },
);
const prompt = fc.record({ savedBefore: fc.option(name), actions: fc.array(action, { minLength: 1, maxLength: 3 }) });

const filesOf = (user) =>
  Object.fromEntries(Object.entries(treeOf(user.cwd)).filter(([path]) => !/^\.git(\/|$)/.test(path)));
const contentsOf = (tree) => Object.values(tree).flatMap((entry) => /^\d+ (.+)/s.exec(entry)?.[1] ?? []);

test.skipIf(lacks("git") || lacks("gzip")).each(["events", "scan"])(
  "no content is lost in silence, by %s",
  async (watch) => {
    const property = fc.asyncProperty(fc.array(prompt, { minLength: 1, maxLength: 3 }), async (prompts) => {
      const steps = [];
      using user = setUp(() => (steps.shift() ?? (() => DONE))(), { files: FILES, env: { BMO_WATCH: watch } });
      commitAll(user);
      user.write(UNTRACKED);
      let saves = 0;
      const save = (path) => {
        try {
          writeFileSync(user.path(path), `the user's ${saves++}`);
        } catch {
          // There is no such folder, or a folder is in the way.
        }
      };
      const stepsFor = ({ kind, script, path }) => {
        if (kind === "user") return [() => save(path) ?? bash("true")];
        if (kind !== "job") return [() => (kind === "named" ? bash : opaque)(script)];
        return [
          () => bash(`${program(script)} &`, { background: true }),
          () => call("job_output", { job_id: `job_${++jobs}`, wait: 30 }),
        ];
      };

      const history = [];
      let jobs = 0;
      for (const { savedBefore, actions } of prompts) {
        if (savedBefore) save(savedBefore);
        jobs = 0;
        steps.push(...actions.flatMap(stepsFor));
        const before = filesOf(user);
        const { session_id } = await user.run("-y");
        history.push({
          session_id,
          before,
          after: filesOf(user),
          isUndisturbed: actions.every(({ kind }) => kind !== "user"),
        });
      }

      const last = filesOf(user);
      const turned = [];
      for (const { session_id, before, after, isUndisturbed } of history.toReversed()) {
        const present = filesOf(user);
        const report = await undo(user, "--session", session_id, "--skip");
        const undone = filesOf(user);
        if (report.turned) turned.unshift(session_id);
        const isExact = isUndisturbed && Bun.deepEquals(present, after);
        if (isExact) expect(undone).toEqual(before);
        if (isExact && report.turned) expect(report).toMatchObject({ code: 0, left: [] });
        // Whatever the prompt found and then destroyed is back, or the report has a word on it.
        const destroyed = isUndisturbed
          ? contentsOf(before).filter((content) => !contentsOf(after).includes(content))
          : [];
        if (report.code !== 3) expect(contentsOf(undone)).toEqual(expect.arrayContaining(destroyed));
      }
      const codes = [];
      for (const session_id of turned) codes.push((await user.bmo("redo", "--skip", "--session", session_id)).code);
      // Whatever undo replaced, redo brings back.
      expect(contentsOf(filesOf(user))).toEqual(expect.arrayContaining(contentsOf(last)));
      if (codes.every((code) => code === 0) && saves === 0) expect(filesOf(user)).toEqual(last);
    });
    await fc.assert(property, { seed: Number(process.env.BMO_PROPERTY_SEED ?? 15), numRuns: RUNS, endOnFailure: true });
  },
  RUNS * 5000,
);
