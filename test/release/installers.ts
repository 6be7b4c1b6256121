import { expect, test } from "bun:test";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { TARGETS } from "../../scripts/release/targets.ts";
import { outcomeOf } from "../support/bmo.ts";
import { scratch, writeTree } from "../support/scratch.ts";

const QUIET_POWERSHELL = { POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" };

export const programOf = (version) => `#!/bin/sh\necho bmo ${version}\n`;

/** This release's executable is a few bytes. archives.slow.ts installs the real one. */
export function releaseOf(program) {
  const folder = scratch({ bmo: program, "bmo.exe": program });
  const sums = TARGETS.map(({ archive, executable }) => {
    const pack = archive.endsWith(".zip") ? ["python3", "-m", "zipfile", "-c"] : ["tar", "-czf"];
    Bun.spawnSync([...pack, archive, executable], { cwd: folder });
    return `${Bun.SHA256.hash(readFileSync(join(folder, archive)), "hex")}  ${archive}\n`;
  });
  writeTree(folder, { SHA256SUMS: sums.join("") });
  return folder;
}

export function userOf(installer, executable) {
  const home = join(scratch({ "a home/.profile": "" }), "a home");
  const folder = join(home, ".local/bin");
  return {
    home,
    folder,
    install(args, { cwd = home, stdin = "ignore", env = {} } = {}) {
      const options = { cwd, stdin, env: { PATH: process.env.PATH, HOME: home, ...QUIET_POWERSHELL, ...env } };
      return outcomeOf(Bun.spawn([...installer, ...args], { ...options, stdout: "pipe", stderr: "pipe" }));
    },
    installed: () => ({ files: readdirSync(folder), text: readFileSync(join(folder, executable), "utf8") }),
  };
}

/** Every install script must pass these tests. */
export function testInstaller(installer, executable) {
  test("installs from a folder, and upgrades from a URL", async () => {
    const user = userOf(installer, executable);
    expect(await user.install([releaseOf(programOf(1))])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Add ${user.folder} to your PATH`),
    });
    const next = releaseOf(programOf(2));
    const fetch = ({ url }) => new Response(Bun.file(join(next, new URL(url).pathname)));
    using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
    expect((await user.install([server.url.href])).code).toBe(0);
    expect(user.installed()).toEqual({ files: [executable], text: programOf(2) });
  });

  test("keeps the installed bmo when a release is damaged or missing", async () => {
    const user = userOf(installer, executable);
    const first = releaseOf(programOf(1));
    await user.install([first]);
    const next = releaseOf(programOf(2));
    const fails = async (source, cause) =>
      expect(await user.install([source])).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });

    writeTree(next, { SHA256SUMS: readFileSync(join(first, "SHA256SUMS")) });
    await fails(next, /does not match/);
    writeTree(next, { SHA256SUMS: "" });
    await fails(next, /does not (list|match)/);
    rmSync(join(next, "SHA256SUMS"));
    await fails(next, /SHA256SUMS/);
    using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("", { status: 404 }) });
    await fails(server.url.href, /404/);
    expect(user.installed()).toEqual({ files: [executable], text: programOf(1) });
  });
}
