// These tests check dist/release on linux-x64. Run them with `npm run release && npm run test:release`.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { binary, repository } from "../../scripts/binary.ts";
import { faultOf } from "../../scripts/release/inspect.ts";
import { TARGETS } from "../../scripts/release/targets.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { expectMainJob, outputOf } from "./smoke.ts";

const release = join(repository, "dist/release");
const hashOf = (file) => Bun.SHA256.hash(readFileSync(file), "hex");

async function unpack(name) {
  const folder = scratch();
  const { archive } = TARGETS.find((target) => target.name === name);
  await outputOf([...(archive.endsWith(".zip") ? ["unzip"] : ["tar", "-xzf"]), join(release, archive)], folder);
  return folder;
}

test("every file of the release matches its checksum", async () => {
  const report = await outputOf(["sha256sum", "--check", "--strict", "SHA256SUMS"], release);
  expect(report.match(/: OK$/gm)).toHaveLength(TARGETS.length + 2);
});

test.each(TARGETS)(
  "$archive holds its executable, and notices of what is in it alone",
  async ({ name, executable }) => {
    const folder = await unpack(name);
    expect(faultOf(readFileSync(join(folder, executable)), name)).toBeUndefined();
    expect(readFileSync(join(folder, "LICENSE"), "utf8")).toContain("MIT");
    const notices = readFileSync(join(folder, "THIRD-PARTY-NOTICES.txt"), "utf8");
    for (const part of [
      "JavaScriptCore",
      "BurntSushi/ripgrep",
      "tree-sitter grammars",
      "\nweb-tree-sitter ",
      "\n@anthropic-ai/sdk ",
    ])
      expect(notices).toContain(part);
    expect(notices.match(/^@vscode\/ripgrep-\S+/gm)).toEqual([`@vscode/ripgrep-${name.replace("windows", "win32")}`]);
    expect(notices).not.toContain("\nfast-check ");
  },
);

test("a macOS executable with one changed byte is refused", async () => {
  const bytes = readFileSync(join(await unpack("darwin-x64"), "bmo"));
  bytes[50_000_000] ^= 1;
  expect(faultOf(bytes, "darwin-x64")).toContain("signature");
});

test("the release installs the very bytes that the end-to-end tests run", async () => {
  const folder = scratch();
  await outputOf(["env", `BMO_INSTALL_DIR=${folder}`, "sh", join(release, "install.sh")]);
  expect(hashOf(join(folder, "bmo"))).toBe(hashOf(binary));
});

test.skipIf(lacks("qemu-aarch64", "unshare"))("linux-arm64 does the main job under qemu-user", async () => {
  await expectMainJob([join(import.meta.dir, "arm64.sh"), join(await unpack("linux-arm64"), "bmo")]);
});

test.skipIf(lacks("qemu-x86_64"))("linux-x64 does the main job on a processor without AVX", async () => {
  await expectMainJob(["qemu-x86_64", "-cpu", "Nehalem", join(await unpack("linux-x64"), "bmo")]);
});
