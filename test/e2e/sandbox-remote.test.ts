import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { bash, call, DONE, freePort, until } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { newKey, processesWith, SSHD, sandboxToml, setUpIn, startPodman, startSshd } from "../support/sandbox.ts";
import { scratch, writeTree } from "../support/scratch.ts";

const isLinux = process.platform === "linux";
const VARIABLES = { env: { PRIVATE: "mine", PASSED: "shared" }, config: '[permissions]\npass_env = ["PASSED"]' };

async function refusalOf(venue, sandbox) {
  using user = setUpIn(venue, [DONE], { sandbox });
  const { code, error } = await user.run("-y");
  expect(code).toBe(1);
  expect(user.server.requests).toHaveLength(0);
  return error;
}

describe.skipIf(!isLinux || lacks("podman", "runc", "busybox"))("the docker sandbox", () => {
  let podman: ReturnType<typeof startPodman>;
  beforeAll(() => {
    podman = startPodman();
  });
  afterAll(() => podman[Symbol.dispose]());

  test("gives commands the image's environment, and file tools the image's files", async () => {
    const steps = [bash("echo $PATH $PRIVATE $PASSED $EXTRA $PAGER"), call("view", { file_path: "/etc/image-name" })];
    const sandbox = { extra_args: ["--env", "EXTRA=two words"], engine: undefined };
    using user = setUpIn(podman, [...steps, DONE], { ...VARIABLES, sandbox });
    await user.run("-y");
    expect(user.results()).toEqual(["/opt/tools shared two words cat\n[Exit code 0.]", "1|the test image"]);
  });

  test("lets writes reach only the workspace and writable_paths, however those are named", async () => {
    const write = (file_path) => call("write", { file_path, content: "x" });
    const [outside, shared, folder] = [scratch(), scratch(), 'a, "b": c'];
    const steps = [write("in"), write(`${shared}/in`), write(`${outside}/a`), bash(`touch ${outside}/b`), DONE];
    using user = setUpIn(podman, steps, { sandbox: { writable_paths: [shared] } });
    mkdirSync(user.path(folder));
    await user.run("-y", "--cwd", folder);
    expect(readdirSync(user.path(folder))).toEqual(["in"]);
    expect(readdirSync(shared)).toEqual(["in"]);
    expect(readdirSync(outside)).toEqual([]);
  });

  test("guards the container's home", async () => {
    using user = setUpIn(podman, [bash("echo >> ~/.profile"), DONE], {
      sandbox: { extra_args: ["--env=HOME=/tmp/me"] },
    });
    await user.run("-y");
    expect(user.results()[0]).toContain("write /tmp/me/.profile (needs approval: protected file)");
  });

  test("has a network only when asked to", async () => {
    using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("pong\n") });
    const steps = [bash(`ls /sys/class/net; wget -qO- ${server.url}`), DONE];
    using closed = setUpIn(podman, steps);
    using open = setUpIn(podman, steps, { sandbox: { network: true, extra_args: ["--network=host"] } });
    await Promise.all([closed.run("-y"), open.run("-y")]);
    expect(closed.results()[0]).toMatch(/^lo\nwget: can't connect/);
    expect(open.results()[0]).toContain("pong");
  });

  test("starts a new container when its own has gone", async () => {
    async function loseContainer() {
      const name = podman.run("ps", "--format={{.Names}}").trim();
      podman.run("kill", name);
      await until(() => processesWith(name).length === 0);
      return bash("ls /tmp/old || echo fresh");
    }
    using user = setUpIn(podman, [bash("touch /tmp/old"), loseContainer, DONE]);
    await user.run("-y");
    expect(user.results()).toEqual(["[Exit code 0.]", expect.stringContaining("fresh")]);
  });

  test.each([
    [{ image: "localhost/absent" }, /never pulls an image.*podman pull localhost\/absent/],
    [{ image: "localhost/bare" }, /cannot run bmo.*glibc/],
    [{ extra_args: ["--no-such-flag"] }, /no-such-flag.*extra_args/s],
  ])("refuses %j with the reason", async (sandbox, reason) => {
    expect(await refusalOf(podman, sandbox)).toMatch(reason);
    expect(podman.containers()).toBe("");
  });
});

describe.skipIf(!isLinux || lacks(SSHD, "ssh", "bwrap"))("the ssh sandbox", () => {
  const home = scratch();

  test("works on the host's files and environment, with one copy of bmo", async () => {
    const there = scratch({ "a.txt": "remote\n", "AGENTS.md": "Remote rules." });
    const steps = [
      call("view", { file_path: "a.txt" }),
      call("edit", { file_path: "a.txt", old_string: "remote", new_string: "edited" }),
      call("search", { pattern: "edited" }),
      bash("cat a.txt; echo $HOME $PRIVATE $PASSED"),
    ];
    using user = setUpIn({ settings: {} }, [...steps, DONE], { ...VARIABLES, files: { "a.txt": "local\n" } });
    using host = await startSshd({ home, mounts: ["--bind", there, user.cwd] });
    user.configure(sandboxToml(host.settings) + VARIABLES.config);
    await user.run("-y");
    const [viewed, , found, printed] = user.results();
    expect(viewed).toBe("1|remote");
    expect(printed).toBe(`edited\n${home} shared\n[Exit code 0.]`);
    expect(found).toContain("a.txt");
    expect(user.read("a.txt")).toBe("local\n");
    expect(readFileSync(join(there, "a.txt"), "utf8")).toBe("edited\n");
    expect(user.server.requests[0].system).toContain("Remote rules.");

    const cache = join(home, ".cache/bmo");
    const copies = () =>
      readdirSync(cache).flatMap((name) => (name.startsWith("bmo-") ? [statSync(join(cache, name)).ctimeMs] : []));
    const before = copies();
    await user.bmo("config", "show-sandbox");
    expect(before).toHaveLength(1);
    expect(copies()).toEqual(before);
  });

  test("guards the host's home as well as this one, and takes ~ for the host's", async () => {
    writeTree(home, { doc: "far\n", "notes/a": "private" });
    const steps = [
      call("view", { file_path: "~/doc" }),
      call("view", { file_path: "~/notes/a" }),
      ...["cat ~/notes/a", "echo >> ~/.bashrc", "echo >> ~/.ssh/authorized_keys"].map((each) => bash(each)),
    ];
    using host = await startSshd({ home });
    using user = setUpIn(host, [...steps, DONE], { config: '[permissions]\ndenied_paths = ["~/notes"]' });
    await user.run("-y");
    const rules = ["denied_paths", "denied_paths", "protected file", "protected file"];
    expect(user.results()).toEqual(["1|far", ...rules.map((rule) => expect.stringContaining(rule))]);

    const { stdout } = await user.bmo("shell", "--explain", "-y", "-c", `rm -rf ~; rm -rf ${user.home}`);
    for (const each of [home, user.home]) expect(stdout).toContain(`run rm -rf ${each} (built-in blocklist`);
  });

  test("refuses a host that lacks the working folder", async () => {
    const parent = scratch({ "project/a.txt": "" });
    using host = await startSshd({ home, mounts: ["--tmpfs", parent] });
    using user = setUpIn(host);
    expect((await user.run("--cwd", join(parent, "project"))).error).toContain(`no folder ${parent}/project there`);
  });

  test("refuses a host of another kind, or whose shell talks, before copying anything", async () => {
    const tools = scratch({ uname: "#!/bin/sh\necho Darwin arm64\n" });
    chmodSync(join(tools, "uname"), 0o755);
    using host = await startSshd({ tools });
    expect(await refusalOf(host, {})).toContain("The host is Darwin arm64");
    writeTree(tools, { sh: '#!/bin/sh\necho Welcome\nexec /bin/sh "$@"\n' });
    chmodSync(join(tools, "sh"), 0o755);
    expect(await refusalOf(host, {})).toContain('prints "Welcome"');
    expect(existsSync(join(host.home, ".cache"))).toBe(false);
  });

  test("never accepts an unknown or changed host key, never prompts, and takes no name for an option", async () => {
    using host = await startSshd({ home });
    const folder = scratch({ empty: "" });
    const at = (name) => join(folder, name);
    writeTree(folder, { changed: `[127.0.0.1]:${host.settings.port} ${newKey(at("other"))}` });
    const option = `-oProxyCommand=touch ${at("ran")}`;
    const cases = [
      [{ known_hosts_file: at("empty") }, "Check the host's key"],
      [{ known_hosts_file: at("changed") }, "Check the host's key"],
      [{ key_file: at("other") }, "Check options.sandbox.user and key_file"],
      [{ key_file: at("absent") }, "correct options.sandbox.key_file"],
      [{ port: freePort() }, "Connection refused"],
      [{ host: option }, "cannot start"],
      [{ user: option }, "cannot start"],
    ];
    const refusals = await Promise.all(cases.map(([sandbox]) => refusalOf(host, sandbox)));
    expect(refusals).toEqual(cases.map(([, fix]) => expect.stringContaining(fix)));
    expect(readFileSync(at("empty"), "utf8")).toBe("");
    expect(existsSync(at("ran"))).toBe(false);
  });
});
