import { describe, expect, test } from "bun:test";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../../scripts/binary.ts";
import { programOf, releaseOf, testInstaller, userOf } from "../release/installers.ts";
import { lacks } from "../support/programs.ts";
import { scratch, writeTree } from "../support/scratch.ts";

const SH = ["sh", join(repository, "scripts/install.sh")];

describe.skipIf(lacks("tar", "curl", "python3"))("install.sh", () => {
  testInstaller(SH, "bmo");

  test("keeps the installed bmo when the new one cannot start here", async () => {
    const user = userOf(SH, "bmo");
    await user.install([releaseOf(programOf(1))]);
    expect((await user.install([releaseOf("#!/no/such/loader\n")])).stderr).toContain("does not start on this machine");
    expect(user.installed()).toEqual({ files: ["bmo"], text: programOf(1) });
  });

  test("takes checksums with CRLF line ends, and a folder of the user's choice", async () => {
    const user = userOf(SH, "bmo");
    const release = releaseOf(programOf(1));
    writeTree(release, {
      SHA256SUMS: `\ufeff${readFileSync(join(release, "SHA256SUMS"), "utf8").replaceAll("\n", "\r\n")}`,
    });
    const { stdout } = await user.install([release], { env: { BMO_INSTALL_DIR: "tools" } });
    expect(stdout).toStartWith(`Installed bmo 1 as ${user.home}/tools/bmo`);
  });

  test("says when another bmo would hide it", async () => {
    const user = userOf(SH, "bmo");
    const other = scratch({ bmo: programOf(0) });
    chmodSync(join(other, "bmo"), 0o755);
    const env = { PATH: `${other}:${user.folder}:${process.env.PATH}` };
    expect((await user.install([releaseOf(programOf(1))], { env })).stdout).toContain(`${other}/bmo comes before it`);
  });

  test("when piped into a shell, does not take the working folder for a release", async () => {
    const outcome = await userOf(["sh"], "bmo").install([], { cwd: releaseOf(programOf(1)), stdin: Bun.file(SH[1]) });
    expect(outcome).toMatchObject({ code: 1, stderr: expect.stringContaining("Usage") });
  });
});
