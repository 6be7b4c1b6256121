import { expect, test } from "bun:test";
import { openProject } from "../../../../src/app.ts";
import { call, DONE, setUp } from "../../../support/bmo.ts";
import { edit, fakeServer } from "../../../support/lsp.ts";

const diagnose = { name: "lsp_diagnostics", args: { file_path: "a.go" } };
/** A sound edit for the first, and for the second a faulty one and a call for its diagnostics. */
const TWO_PROMPTS = [edit("a.go", "one", "two"), DONE, edit("a.go", "two", "BAD"), { calls: [diagnose] }, DONE];

function withDetectedServer(steps, habit) {
  const server = fakeServer(habit);
  const setting = { files: { "go.mod": "", "a.go": "one\n" }, env: { PATH: server.installedAs("gopls") } };
  const user = setUp(steps, setting);

  /** A new process and session, in which the user gives this answer to every question. */
  async function attend(choice, { prompts = 1, buffers = undefined } = {}) {
    const project = openProject({ folder: user.cwd, env: user.env, approvedTools: ["edit"], buffers });
    const { session_id: session } = await project.open({});
    const asked = [];
    const stop = project.session(session).follow("now", ({ type, data }) => {
      if (type !== "question.asked") return;
      asked.push(data.parts[0].action);
      queueMicrotask(() => project.answerApproval(session, { id: data.id, choice }));
    });
    const results = [];
    for (let count = 0; count < prompts; count++) {
      results.push(await project.prompt(session, { text: "go on", attended: true }));
    }
    stop();
    await project.close();
    return { asked, results };
  }
  return { ...user, attend, starts: server.starts };
}

test("an edit asks to start a server, and an approval for the project holds in later sessions", async () => {
  using user = withDetectedServer(TWO_PROMPTS);
  expect((await user.attend("project")).asked).toEqual(["run gopls as a language server"]);
  expect((await user.attend("no")).asked).toEqual([]);
  expect(user.results()[1]).toBe("a.go:1: error: BAD");
});

test("the edit that asks is told its error, though the server diagnoses only what is on disk", async () => {
  using user = withDetectedServer([edit("a.go", "one", "BAD"), DONE], "disk");
  await user.attend("once");
  expect(user.results()[0]).toEndWith("a.go:1: error: BAD");
});

test("a no holds for the session, and the edits are made all the same", async () => {
  using user = withDetectedServer(TWO_PROMPTS);
  const { asked, results } = await user.attend("no", { prompts: 2 });
  expect(asked).toHaveLength(1);
  expect(results.map(({ status }) => status)).toEqual(["completed", "completed"]);
  expect(user.results()).toEqual([
    "Changed a.go (+1 -1).",
    "Changed a.go (+1 -1).",
    expect.stringContaining("chose not to"),
  ]);
  expect(user.starts()).toEqual([]);
});

test("calls that run together, and a restart, share one question", async () => {
  using user = withDetectedServer([{ calls: [diagnose, diagnose] }, call("lsp_restart", {}), DONE]);
  expect((await user.attend("once")).asked).toHaveLength(1);
  expect(user.starts()).toHaveLength(2);
});

test("a server is given an editor's unsaved text", async () => {
  using user = withDetectedServer([{ calls: [diagnose] }, DONE]);
  await user.attend("once", { buffers: { read: async () => "one\nBAD unsaved\n" } });
  expect(user.results()).toEqual(["a.go:2: error: BAD unsaved"]);
});
