import { describe, expect, test } from "bun:test";
import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { byTask, idsIn, meeting, NEVER, spawn, spawnAll, taskOf, WAIT } from "../support/family.ts";
import { lacks } from "../support/programs.ts";
import { serve } from "../support/serve.ts";
import { gitIn } from "../support/tree.ts";

const TOP = "the task";
const APART = { worktree: true };
const LINES = Array.from({ length: 40 }, (_, index) => `line ${index}.\n`).join("");
const edit = (from, to, file_path = "shared") => call("edit", { file_path, old_string: from, new_string: to });
const alone = (...steps) => byTask({ [TOP]: [spawn("c", APART), WAIT], c: steps });

function repository(script, { files = {}, config = "" } = {}) {
  const user = setUp(script, { config, files: { ".gitignore": "*.log\n", shared: LINES, ...files } });
  const git = gitIn(user);
  git("init");
  git("add", ".");
  git("commit", "-m", "first");
  async function proposals(...args) {
    const { code, stdout, stderr } = await user.bmo("workstream", "proposals", ...args, "--format", "json");
    return { code, stderr, output: stdout && JSON.parse(stdout) };
  }
  const folder = join(user.data, "worktrees");
  return Object.assign(user, {
    git,
    proposals,
    list: async () => (await proposals("list")).output,
    resultsOf: (task) =>
      user.server.requests.findLast((request) => taskOf(request) === task).results.map(({ text }) => text),
    /** This lists the worktrees that bmo or git still has. */
    leftovers: () => [
      ...(existsSync(folder) ? readdirSync(folder) : []),
      ...git("worktree", "list").split("\n").slice(1),
    ],
  });
}

describe.skipIf(lacks("git"))("worktrees", () => {
  test("eight children edit at once, their proposals merge, and the one that conflicts changes nothing", async () => {
    const tasks = Array.from({ length: 8 }, (_, index) => `task ${index}`);
    const together = meeting(8);
    const steps = (task, index) => [
      together(edit(`line ${(index % 7) * 5}.`, `by ${task}.`)),
      bash(`echo ${index} > 'file ${index}'`),
    ];
    const scripts = Object.fromEntries(tasks.map((task, index) => [task, steps(task, index)]));
    using user = repository(byTask({ [TOP]: [spawnAll(tasks, APART), WAIT], ...scripts }));
    expect(await user.run("-y")).toMatchObject({
      code: 0,
      files_changed: [],
      stderr: expect.stringContaining("8 proposals not in your files"),
    });
    expect(user.git("status", "--porcelain")).toBe("");
    expect(user.leftovers()).toEqual([]);

    const all = (await user.list()).toSorted((a, b) => a.title.localeCompare(b.title));
    expect(all).toHaveLength(8);
    for (const { status, files } of all) {
      expect(status).toBe("submitted");
      expect(files).toHaveLength(2);
    }
    for (const { id } of all.slice(0, 7)) expect((await user.proposals("apply", id)).output.status).toBe("applied");
    const merged = user.read("shared");
    expect(merged).toBe(
      LINES.replace(/line (\d*[05])\./g, (line, number) => (number < 35 ? `by task ${number / 5}.` : line)),
    );

    const conflicted = { code: 3, output: { status: "conflicted", conflicts: ["shared"] } };
    expect(await user.proposals("apply", all[7].id)).toMatchObject(conflicted);
    expect(user.read("shared")).toBe(merged);
    expect(existsSync(user.path("file 7"))).toBe(false);
    expect((await user.bmo("session", "cues")).stdout).toContain(`Proposal ${all[7].id} is conflicted`);

    await user.bmo("undo", "--yes");
    expect(user.read("shared")).toBe(merged.replace("by task 6", "line 30"));
    expect(existsSync(user.path("file 6"))).toBe(false);
    expect((await user.proposals("reject", all[7].id)).output.status).toBe("rejected");
  });

  test("in a sparse checkout, a change outside the cone conflicts only with a commit to the same lines", async () => {
    const script = alone(bash("mkdir far; git show HEAD:far/file | sed 's/line 0./by the child./' > far/file"));
    using user = repository(script, { files: { "far/file": LINES } });
    user.git("sparse-checkout", "set", "near");
    await user.run("-y");
    const [{ id }] = await user.list();
    function commitFar(from, to) {
      user.git("sparse-checkout", "disable");
      writeFileSync(user.path("far/file"), LINES.replace(from, to));
      user.git("commit", "-am", to);
      user.git("sparse-checkout", "set", "near");
    }

    commitFar("line 0.", "by the user.");
    expect((await user.proposals("apply", id)).output.conflicts).toEqual(["far/file"]);
    expect(existsSync(user.path("far/file"))).toBe(false);

    commitFar("line 30.", "by the user.");
    expect((await user.proposals("apply", id)).output.status).toBe("applied");
    expect(user.read("far/file")).toBe(LINES.replace("line 0.", "by the child.").replace("line 30.", "by the user."));
    expect(user.git("status", "--porcelain")).toBe(" M far/file");
  });

  test("a child gets the uncommitted work, and proposes only its own changes, exactly", async () => {
    const script = [
      bash("cat shared untracked | grep -c USER; ls"),
      edit("line 20.", "CHILD"),
      call("write", { file_path: "notes.log", content: "ignored, but written" }),
      bash("rm old dir/only; rmdir dir; echo file > dir; rm swap; mkdir swap; echo in > swap/in; touch junk.log"),
      bash(
        "chmod +x run; ln -s shared link; printf '\\0\\377' > bin; git add -A; git -c user.name=t -c user.email=t@t commit -qm wip",
      ),
    ];
    const files = { old: "old", run: "#!/bin/sh", "dir/only": "x", swap: "file", deleted: "x" };
    using user = repository(alone(...script), { files });
    const mine = LINES.replace("line 1.", "USER");
    user.write({ shared: mine, untracked: "USER\n" });
    rmSync(user.path("deleted"));
    chmodSync(user.path("run"), 0o640);
    const index = readFileSync(user.path(".git/index"));
    expect((await user.run("-y")).code).toBe(0);
    expect(user.resultsOf("c")[0]).toStartWith("2\ndir\nold\nrun\nshared\nswap\nuntracked\n");
    expect(readFileSync(user.path(".git/index"))).toEqual(index);
    expect(user.git("log", "--all", "--format=%s")).toBe("first");

    const [{ id, files: changed }] = await user.list();
    expect(changed.map(({ path }) => path).join(" ")).toBe(
      "bin dir dir/only junk.log link notes.log old run shared swap swap/in",
    );
    expect((await user.proposals("diff", id)).output.diff).toContain("-line 20.\n+CHILD\n");
    expect((await user.proposals("apply", id)).output.status).toBe("applied");
    expect(user.read("shared")).toBe(mine.replace("line 20.", "CHILD"));
    expect(user.read("dir")).toBe("file\n");
    expect(user.read("swap/in")).toBe("in\n");
    expect(statSync(user.path("run")).mode & 0o777).toBe(0o750);
    expect(readlinkSync(user.path("link"))).toBe("shared");
    expect([...readFileSync(user.path("bin"))]).toEqual([0, 255]);

    await user.bmo("undo", "--yes");
    expect(user.git("status", "--porcelain", "--ignored").trim()).toBe("D deleted\n M shared\n?? untracked");
  });

  test("an ignored file that a script writes is proposed, and a cache is not", async () => {
    const script = "sh -c 'mkdir __pycache__; touch __pycache__/a.pyc; echo 1,2 > $0' results.log";
    using user = repository(alone(bash(script)));
    await user.run("-y");
    const [{ id }] = await user.json("workstream", "proposals", "list");
    await user.bmo("workstream", "proposals", "apply", id);
    expect(user.git("status", "--porcelain", "--ignored")).toBe("!! results.log");
    expect(user.read("results.log")).toBe("1,2\n");
  });

  test("the parent applies a proposal under policy, and has the child resolve a conflict", async () => {
    const latest = (name, prefix, args) => (request) => call(name, { id: idsIn(request, prefix).at(-1), ...args });
    const apply = latest("proposal_apply", "prop");
    const script = byTask({
      [TOP]: [
        spawn("c", APART),
        WAIT,
        edit("line 3.", "PARENT"),
        apply,
        latest("send_input", "ses", { message: "Resolve it." }),
        WAIT,
        apply,
      ],
      c: [edit("line 3.", "CHILD"), DONE, edit("<<<<<<< current\nPARENT\n=======\nCHILD\n>>>>>>> proposal", "BOTH")],
    });
    using user = repository(script);
    expect(await user.run("--auto-approve-tools", "edit")).toMatchObject({
      code: 3,
      denied: [{ tool: "proposal_apply" }],
    });
    expect(user.resultsOf(TOP)[3]).toContain("conflict in shared");
    const [first, second] = await user.list();
    expect(first.status).toBe("rejected");
    expect(first.superseded_by).toBe(second.id);
    expect(second.status).toBe("submitted");

    await using server = await serve(user);
    const [{ id: session }] = (await server.get("/v1/sessions")).body;
    expect((await server.post(`/v1/sessions/${session}/proposals/${second.id}/apply`)).body.status).toBe("applied");
    expect(user.read("shared")).toBe(LINES.replace("line 3.", "BOTH"));
  });

  const sendBack = (request) => call("send_input", { id: idsIn(request, "ses")[0], message: "Once more." });

  test("a conflict that its child leaves alone stays one, and a change that it takes back is withdrawn", async () => {
    const script = byTask({
      [TOP]: [spawn("c", APART), WAIT, bash("sed -i 's/line 3\\./USER/' shared; printf '\\0u' > bin"), sendBack, WAIT],
      c: [edit("line 3.", "CHILD"), bash("printf '\\0c' > bin"), DONE, { status: 400 }],
    });
    using user = repository(script, { files: { bin: "\0" } });
    await user.run("-y");
    const [, second] = await user.list();
    expect((await user.proposals("apply", second.id)).output.conflicts).toEqual(["bin", "shared"]);
    expect(user.read("shared")).not.toContain("<<<");

    using other = repository(
      byTask({
        [TOP]: [spawn("c", APART), WAIT, sendBack, WAIT],
        c: [edit("line 3.", "CHILD"), DONE, edit("CHILD", "line 3.")],
      }),
    );
    await other.run("-y");
    expect((await other.list())[0].status).toBe("rejected");
    expect(other.resultsOf(TOP).at(-1)).toContain("proposes no change");
  });

  test("a child cannot take its sibling's proposal", async () => {
    const second = (request) => spawn(`d\n${idsIn(request, "prop")[0]}`, APART);
    const take = (request) => call("proposal_apply", { id: /prop_\w+/.exec(request.userTexts[0])[0] });
    using user = repository(
      byTask({ [TOP]: [spawn("c", APART), WAIT, second, WAIT], c: [edit("line 3.", "CHILD")], d: [take] }),
    );
    await user.run("-y");
    expect(user.resultsOf("d")).toEqual([expect.stringContaining("There is no proposal")]);
    expect((await user.list())[0].status).toBe("submitted");
  });

  test("under staging a child's commands ask as its parent's do, and staged edits rule a worktree out", async () => {
    const config = '[options]\nsandbox_mode = "staged"\n[permissions]\nallowed_commands = ["touch"]';
    using user = repository(
      byTask({ [TOP]: [spawn("c", APART), WAIT, edit("line 3.", "STAGED"), spawn("d", APART)], c: [bash("touch m")] }),
      { config },
    );
    expect((await user.run()).denied).toMatchObject([{ action: "run touch m" }]);
    expect(user.resultsOf(TOP).at(-1)).toContain("would lack the staged edits");
  });

  test("an approval that is remembered holds in the next worktree", async () => {
    const change = [edit("line 3.", "CHILD")];
    using user = repository(byTask({ go: [spawn("c", APART), WAIT, spawn("d", APART), WAIT], c: change, d: change }));
    await using server = await serve(user);
    const session = await server.create();
    const events = await server.follow(session);
    await server.say(session, "go");
    const { id, remember } = await events.see("question.asked");
    await server.post(`/v1/questions/${id}/resolve`, { choice: "session" });
    expect(remember[0].label).toBe("write shared");
    expect((await events.see("run.ended")).status).toBe("completed");
    expect(await user.list()).toHaveLength(2);
  });

  test("work in a submodule or under an odd name keeps the worktree, in which the child can go on", async () => {
    const apply = (request) => call("proposal_apply", { id: idsIn(request, "prop").at(-1) });
    const script = byTask({
      [TOP]: [spawn("c", APART), WAIT, apply, sendBack, WAIT, apply],
      c: [bash("echo work > lib/new; touch $'caf\\351'; cat local"), edit("line 3.", "ONE"), DONE, edit("ONE", "TWO")],
    });
    using user = repository(script, { files: { local: "committed" } });
    user.git("update-index", "--add", "--cacheinfo", `160000,${user.git("rev-parse", "HEAD")},lib`);
    user.git("commit", "-m", "submodule");
    user.git("update-index", "--assume-unchanged", "local");
    user.write({ local: "unwatched" });
    await user.run("-y");
    const [, { kept_worktree: kept, files }] = await user.list();
    expect(kept.because.split(": ")[1]).toBe("lib/, caf\ufffd");
    expect(files).toHaveLength(1);
    expect(user.resultsOf("c")[0]).toBe(
      "unwatched\n[Exit code 0.]\n[Created lib/new. Undo will not remove caf\ufffd.]",
    );
    expect(user.read("shared")).toBe(LINES.replace("line 3.", "TWO"));
    expect((await user.bmo("session", "cues")).stdout).toContain("A worktree is kept");
  });

  test("a plan is not over while a proposal waits", async () => {
    const config = "[options.staged_workflow]\nenabled = true\nrequire_approval_before_execute = false";
    const apply = (request) => call("proposal_apply", { id: idsIn(request, "prop")[0] });
    const steps = [call("set_plan_artifact", { plan: "Do it." }), spawn("c", APART), WAIT, DONE, apply];
    using user = repository(byTask({ [TOP]: steps, c: [edit("line 3.", "CHILD")] }), { config });
    await user.run("-y");
    expect(await user.run("-y", "-c")).toMatchObject({ code: 0, files_changed: ["shared"] });
  });

  test("a proposal carries its checks, which ran in the worktree", async () => {
    const config = '[[contracts]]\npaths = ["shared"]\nchecks = ["grep -q CHILD shared"]';
    using user = repository(alone(bash("echo CHILD >> shared")), { config });
    expect((await user.run("-y")).code).toBe(0);
    expect((await user.list())[0].checks).toEqual([{ check: "grep -q CHILD shared", status: "passed" }]);
  });

  test("a worktree is no way round denied paths, and none into the user's tree", async () => {
    const script = alone(
      call("view", { file_path: "private/plan" }),
      () => call("view", { file_path: user.path("private/plan") }),
      () => call("write", { file_path: user.path("m"), content: "x" }),
      () => bash(`echo x > ${user.path("m")}`),
    );
    using user = repository(script, { files: { "private/plan": "x" } });
    user.configure(`[permissions]\ndenied_paths = ["${user.path("private")}"]`);
    const { denied } = await user.run("-y");
    expect(denied.map(({ rule }) => rule.slice(0, 12))).toEqual([
      "denied_paths",
      "denied_paths",
      "the user's o",
      "the user's o",
    ]);
    expect(await user.list()).toEqual([]);
    expect(user.leftovers()).toEqual([]);
  });

  test("making one runs no filter or hook of the repository's, and keeps the user's line ends", async () => {
    const crlf = LINES.replaceAll("\n", "\r\n");
    using user = repository(alone(edit("line 3.", "CHILD")), {
      files: { shared: crlf, ".gitattributes": "* text=auto filter=x\n" },
    });
    const marker = join(user.home, "marker");
    user.write({ ".git/hooks/post-checkout": `#!/bin/sh\ntouch ${marker}` });
    chmodSync(user.path(".git/hooks/post-checkout"), 0o755);
    user.git("config", "filter.x.smudge", `touch ${marker}; cat`);
    await user.run("-y");
    await user.proposals("apply", (await user.list())[0].id);
    expect(user.read("shared")).toBe(crlf.replace("line 3.", "CHILD"));
    expect(existsSync(marker)).toBe(false);
  });

  test("after a crash the next run makes a proposal of the work, and clears the worktree", async () => {
    using user = repository(byTask({ go: [spawn("c", APART), WAIT], c: [edit("line 3.", "CHILD"), NEVER] }));
    const child = user.start(["run", "go", "-y"]);
    await until(() => user.server.requests.some((request) => taskOf(request) === "c" && request.results.length > 0));
    await user.run();
    expect(user.leftovers()).toHaveLength(2);
    child.kill("SIGKILL");
    await child.exited;

    const [, id] = /was cut off\. Its work so far is proposal (\w+)/.exec((await user.bmo("run", "next")).stderr);
    expect(user.leftovers()).toEqual([]);
    expect((await user.proposals("apply", id)).output).toMatchObject({
      status: "applied",
      child_status: "interrupted",
    });
    expect(user.read("shared")).toContain("CHILD");
  });

  test("after a crash the next run reports each of a session's worktrees, and none of its other repairs", async () => {
    const steps = [edit("line 3.", "CHILD"), NEVER];
    using user = repository(byTask({ go: [spawnAll(["c", "d"], APART), WAIT], c: steps, d: steps }));
    const child = user.start(["run", "go", "-y"]);
    const hasEdited = (task) => user.server.requests.some((each) => taskOf(each) === task && each.results.length > 0);
    await until(() => hasEdited("c") && hasEdited("d"));
    child.kill("SIGKILL");
    await child.exited;

    const { stderr } = await user.bmo("run", "next");
    expect(stderr.match(/was cut off\. Its work so far is proposal/g)).toHaveLength(2);
    expect(stderr).not.toContain("The last run was cut off");
  });

  test("a worktree stays for as long as it holds what no proposal can", async () => {
    using user = repository(alone(bash("git init -q inner; echo work > inner/file")));
    const { session_id } = await user.run("-y");
    const [{ kept_worktree: kept }] = await user.list();
    expect(kept.because).toContain("inner/");
    await user.bmo("session", "delete", session_id, "--yes");
    await user.bmo("run", "next");
    expect(readFileSync(join(kept.folder, "inner/file"), "utf8")).toBe("work\n");

    rmSync(join(kept.folder, "inner"), { recursive: true });
    await user.bmo("run", "next");
    expect(user.leftovers()).toEqual([]);
  });

  test.skipIf(lacks("bwrap"))("under the os sandbox a child's commands write in its worktree alone", async () => {
    const script = alone(bash("echo CHILD >> shared; git status --short"), () =>
      bash(`python3 -c 'open("${user.path("m")}", "w")'`),
    );
    using user = repository(script, { config: '[options.sandbox]\nbackend = "os"' });
    await user.run();
    expect(user.resultsOf("c")[0]).toBe(" M shared\n[Exit code 0.]\n[Changed shared.]");
    expect(existsSync(user.path("m"))).toBe(false);
    expect((await user.list())[0].files).toEqual([{ path: "shared", change: "changed" }]);
  });
});

test.skipIf(lacks("git"))("a sub-agent in a worktree has the tools of any sub-agent", async () => {
  const asking = [
    call("get_provider_status", {}),
    call("get_session_observability", {}),
    bash("echo 'the zebra crossing' > own.md"),
    call("semantic_search", { query: "zebra crossing" }),
  ];
  const steps = [spawn("apart", APART), WAIT, spawn("beside"), WAIT];
  using user = repository(byTask({ [TOP]: steps, apart: asking }), { config: "[options.embedding]\nenabled = false" });
  expect((await user.run("-y")).code).toBe(0);
  const [provider, session, , found] = user.resultsOf("apart");
  for (const text of [provider, session]) expect(JSON.parse(text).source).toBeString();
  expect(found).toContain("own.md");
  const [apart, beside] = ["apart", "beside"].map((task) => {
    const { tools, system } = user.server.requests.find((request) => taskOf(request) === task);
    const named = system.match(/\b[a-z]+_[a-z_]+\b/g).filter((word) => !word.startsWith("ses_"));
    return { tools, namedInPrompt: named.sort() };
  });
  expect(apart).toEqual(beside);
});
