import { expect, test } from "bun:test";
import { chmodSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { call, DONE, setUp } from "../support/bmo.ts";

const patch = (...sections) =>
  call("apply_patch", { input: ["*** Begin Patch", ...sections, "*** End Patch"].join("\n") });

test("one patch adds, updates, moves and deletes, keeping modes and the targets of links", async () => {
  const step = patch(
    "*** Add File: new/a\n+one",
    "*** Update File: run\n*** Move to: bin/run\n@@\n-old\n+new",
    "*** Delete File: gone",
    "*** Delete File: link",
  );
  using user = setUp([step, DONE], { files: { run: "#!\r\nold\r\n", gone: "x", kept: "x" } });
  chmodSync(user.path("run"), 0o755);
  symlinkSync("kept", user.path("link"));

  expect((await user.run("-y")).files_changed).toEqual(["new/a", "bin/run", "run", "gone", "link"]);
  expect(readdirSync(user.cwd).sort()).toEqual(["bin", "kept", "new"]);
  expect(user.read("new/a")).toBe("one\n");
  expect(user.read("bin/run")).toBe("#!\r\nnew\r\n");
  expect(statSync(user.path("bin/run")).mode & 0o777).toBe(0o755);
});

test.each([
  ["a hunk that misses", "*** Update File: b\n-nope\n+x", "b: Hunk 1 was not found"],
  ["an addition over an unseen file", "*** Add File: b\n+x", "you have not viewed it"],
  ["a move over a file", "*** Update File: c\n*** Move to: b", "b exists"],
  ["a file named twice", "*** Delete File: ./a", "twice"],
  ["a protected file", "*** Add File: bmo.toml\n+#", "Refused"],
])("%s leaves every file as it was", async (_, section, message) => {
  using user = setUp([patch("*** Update File: a\n-a\n+A", section), DONE], { files: { a: "a\n", b: "b\n", c: "c\n" } });
  expect((await user.run("-y")).files_changed).toEqual([]);
  expect(user.results()[0]).toContain(message);
  expect(user.read("a")).toBe("a\n");
});

test("the forms that models use for a rewrite and for several changes to one file work", async () => {
  const rewrite = ["*** Delete File: a", "*** Add File: a\n+new"];
  const twice = [
    "*** Update File: b\n*** Move to: b\n-z\n+Z",
    "*** Update File: b\n@@\n-x\n+1\n@@\n-x\n+2",
    "*** End Patch",
  ];
  using user = setUp([call("view", { file_path: "a" }), patch(...rewrite, ...twice), DONE], {
    files: { a: "old\n", b: "x\ny\nx\nz\n" },
  });
  await user.run("-y");
  expect(user.read("a")).toBe("new\n");
  expect(user.read("b")).toBe("1\ny\n2\nZ\n");
});
