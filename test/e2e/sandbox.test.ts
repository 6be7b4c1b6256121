import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { existsSync, statSync } from "node:fs";
import { bash, call, DONE, until } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { OS, processesWith, SSHD, setUpIn, startPodman, startSshd } from "../support/sandbox.ts";

const BACK_ENDS = [
  { name: "local", needs: [], start: () => ({ settings: {} }), briefing: undefined },
  { name: "os", needs: ["bwrap"], start: () => OS, briefing: "in a sandbox" },
  { name: "docker", needs: ["podman", "runc", "busybox"], start: startPodman, briefing: "image localhost/glibc" },
  { name: "ssh", needs: [SSHD, "ssh"], start: startSshd, briefing: "host 127.0.0.1" },
];

/** These processes leave their session and outlive their parent. One unique argument identifies them all. */
function sleepers() {
  const seconds = `600.${crypto.getRandomValues(new Uint32Array(1))[0]}`;
  const left = () => processesWith(`sleep ${seconds}`);
  return {
    script: `(setsid sleep ${seconds} &); sleep ${seconds} & sleep ${seconds}`,
    started: () => until(() => left().length === 3),
    gone: () => until(() => left().length === 0, left),
  };
}

for (const { name, needs, start, briefing } of BACK_ENDS) {
  describe.skipIf(process.platform !== "linux" || lacks(...needs))(`with the ${name} back end`, () => {
    let venue: Awaited<ReturnType<typeof start>>;
    beforeAll(async () => {
      venue = await start();
    });
    afterAll(() => venue[Symbol.dispose]?.());
    const noContainerIsLeft = () => until(() => !venue.containers?.());

    test("commands and file tools see the same files, which belong to the user", async () => {
      using user = setUpIn(venue, [
        call("write", { file_path: "deep/a b.txt", content: "één\n" }),
        bash("cat 'deep/a b.txt'; echo needle > made.txt"),
        call("view", { file_path: "made.txt" }),
        call("edit", { file_path: "made.txt", old_string: "needle", new_string: "needles" }),
        call("search", { pattern: "needle" }),
        call("search", { pattern: "(" }),
        call("view", { file_path: "made.txt/below" }),
        call("apply_patch", {
          input: "*** Begin Patch\n*** Update File: deep/a b.txt\n*** Move to: b.txt\n*** End Patch",
        }),
        DONE,
      ]);
      expect(await user.run("-y")).toMatchObject({ code: 0, files_changed: expect.arrayContaining(["made.txt"]) });
      const [, printed, viewed, , found, badPattern, missing] = user.results();
      expect(printed).toBe("één\n[Exit code 0.]\n[Created made.txt.]");
      expect(viewed).toBe("1|needle");
      expect(found).toMatch(/made\.txt.*needles/s);
      expect(badPattern).toContain("Fix the pattern");
      expect(missing).not.toContain("ENOTDIR");
      for (const file of ["made.txt", "b.txt"]) expect(statSync(user.path(file)).uid).toBe(process.getuid());
      expect(venue.containers?.() ?? "").toBe("");

      const { system } = user.server.requests[0];
      if (briefing) expect(system).toContain(briefing);
      else expect(system).not.toMatch(/sandbox/i);
    });

    test("a command's text arrives as text, and each exec is still judged", async () => {
      const text = `it's "$(touch one)" \`touch two\` \\ ; ! %h\n* é`;
      using user = setUpIn(
        venue,
        [bash(`cat <<'END'\n${text}\nEND`), bash("c=$(echo tou); $(echo $c'ch') three || echo on"), DONE],
        { config: '[permissions]\ndenied_commands = ["touch"]' },
      );
      expect((await user.run("-y")).code).toBe(3);
      expect(user.results()).toEqual([`${text}\n[Exit code 0.]`, expect.stringContaining("denied_commands: touch")]);
      expect(["one", "two", "three"].filter((file) => existsSync(user.path(file)))).toEqual([]);
    });

    test("read-only commands need no prompt, and long output can be read from its spill file", async () => {
      const viewSpill = ({ results }) => call("view", { file_path: /\S+\.log/.exec(results[1].text)[0], limit: 1 });
      using user = setUpIn(venue, [bash("ls; grep -rc b . | head -1"), bash("seq 20000"), viewSpill, DONE], {
        files: { "a.txt": "b\n" },
      });
      expect(await user.run()).toMatchObject({ code: 0, denied: [] });
      expect(user.results()[0]).toBe("a.txt\n./a.txt:1\n[Exit code 0.]");
      expect(user.results()[2]).toStartWith("1|1");
    });

    test("a timeout ends all that a script started, and the next script runs", async () => {
      const { script, gone } = sleepers();
      const next = () => gone().then(() => bash("echo next"));
      using user = setUpIn(venue, [bash(`echo begun; ${script}`, { timeout: 2 }), next, DONE]);
      await user.run("-y");
      expect(user.results()).toEqual([expect.stringMatching(/^begun\n.*timeout/), "next\n[Exit code 0.]"]);
    });

    test("a job runs beside later commands, and ends with bmo", async () => {
      const { script, started, gone } = sleepers();
      using user = setUpIn(venue, [
        bash(script, { background: true }),
        bash("echo beside"),
        () => started().then(() => DONE),
      ]);
      expect((await user.run("-y")).code).toBe(0);
      expect(user.results()[1]).toBe("beside\n[Exit code 0.]");
      await gone();
      await noContainerIsLeft();
    });

    test.each(["SIGINT", "SIGKILL"])("nothing is left after bmo gets %s", async (signal) => {
      const { script, started, gone } = sleepers();
      using user = setUpIn(venue, [bash(script)]);
      const child = user.start(["run", "x", "-y"]);
      await started();
      child.kill(signal);
      await child.exited;
      await gone();
      await noContainerIsLeft();
    });

    test("show-sandbox says that it can start, and how it knows", async () => {
      using user = setUpIn(venue);
      const status = await user.json("config", "show-sandbox");
      expect(status).toMatchObject({ backend: name, can_start: true, source: name === "local" ? "config" : "live" });
      expect((await user.bmo("config", "show-sandbox", "--config-only")).stdout).toMatch(/source +config alone/);
    });
  });
}

test.each(
  [
    [{ backend: "os" }, process.platform === "linux" ? "apt install bubblewrap" : undefined],
    [{ backend: "docker" }, "Set options.sandbox.image"],
    [{ backend: "docker", image: "any" }, process.platform === "linux" ? "no docker or podman on PATH" : "Linux"],
    [{ backend: "ssh" }, "Set options.sandbox.host"],
    [{ backend: "ssh", host: "127.0.0.1" }, "ssh is not on PATH"],
    [{ backend: "os", writable_paths: ["~/absent"] }, "correct options.sandbox.writable_paths"],
  ].filter(([, fix]) => fix),
)("%j cannot start, so the run fails with the fix before any request", async (settings, fix) => {
  using user = setUpIn({ settings, env: { PATH: "" } }, [bash("echo x > ran"), DONE]);
  expect(await user.run("-y")).toMatchObject({ code: 1, status: "failed", error: expect.stringContaining(fix) });
  expect(user.server.requests).toEqual([]);
  const status = await user.json("config", "show-sandbox");
  expect(status).toMatchObject({ source: "live", can_start: false, error: expect.stringContaining(fix) });
});
