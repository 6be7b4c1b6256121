import { describe, expect, test } from "bun:test";
import { linkSync, symlinkSync } from "node:fs";
import { joinFileDiffs } from "../../src/core/effect.ts";
import { listRequestDiffs } from "../../src/frontends/terminal/progress.ts";
import { call, DONE, setUp } from "../support/bmo.ts";

const toEdit = ([file_path, old_string, new_string]) => ({ file_path, old_string, new_string });
const batch = (...edits) => call("edit", { edits: edits.map(toEdit) });
const files = { a: "one\n", b: "two\n" };
const BOTH = batch(["a", "one", "1"], ["b", "two", "2"], ["./a", "1", "first"]);
const contentsOf = (user) => [user.read("a"), user.read("b")];
const hook = (name, command, matcher) =>
  `[[options.hooks.runloop.${name}]]\ncommand = '''${command} '''\nmatcher = "${matcher}"\n`;

describe("an edit of several files", () => {
  test("makes each file's edits in order, and one undo takes them all back", async () => {
    using user = setUp([BOTH, DONE], { files });
    expect((await user.run("-y")).files_changed).toEqual(["a", "b"]);
    expect(user.results()).toEqual(["Changed a (+1 -1).\nChanged b (+1 -1)."]);
    expect(contentsOf(user)).toEqual(["first\n", "2\n"]);
    expect(await user.bmo("undo", "--yes")).toMatchObject({ code: 0 });
    expect(contentsOf(user)).toEqual(["one\n", "two\n"]);
  });

  test.each([
    [
      "the call's file as the default",
      {
        file_path: "a",
        edits: [
          ["b", "two", "2"],
          [undefined, "one", "1"],
        ],
      },
    ],
    ["an edit of the call's own", { ...toEdit(["a", "one", "1"]), edits: [["b", "two", "2"]] }],
    [
      "the file of the edit before",
      {
        edits: [
          ["a", "one", "1"],
          ["b", "two", "x"],
          [undefined, "x", "2"],
        ],
      },
    ],
    [
      "empty arguments",
      {
        ...toEdit(["", "", ""]),
        encoding: "",
        edits: [
          ["a", "one", "1"],
          ["b", "two", "2"],
        ],
      },
    ],
  ])("takes %s", async (_, args) => {
    using user = setUp([call("edit", { ...args, edits: args.edits.map(toEdit) }), DONE], { files });
    await user.run("-y");
    expect(contentsOf(user)).toEqual(["1\n", "2\n"]);
  });

  test.each([
    [{}, "file_path is missing; old_string is missing; new_string is missing"],
    [{ file_path: "a", old_string: "one" }, "new_string is missing"],
    [{ file_path: "a", old_string: "one", edits: [toEdit(["b", "two", "2"])] }, "new_string is missing"],
    [{ edits: [toEdit([undefined, "one", "1"])] }, "file_path is missing"],
    [
      {
        encoding: "gbk",
        edits: [
          ["a", "one", "1"],
          ["b", "two", "2"],
        ].map(toEdit),
      },
      "encoding describes one file",
    ],
  ])("refuses %j", async (args, reason) => {
    using user = setUp([call("edit", args), DONE], { files });
    await user.run("-y");
    expect(user.results()[0]).toContain(reason);
    expect(contentsOf(user)).toEqual(["one\n", "two\n"]);
  });

  test("writes nothing if any edit fails, and names every fault at once", async () => {
    using user = setUp([batch(["a", "one", "1"], ["b", "three", "3"], ["gone.txt", "x", "y"]), DONE], { files });
    await user.run("-y");
    expect(user.results()[0]).toMatch(
      /^None of the 3 edits was applied. Edit 2, in b: old_string was not found.*\nIn gone.txt: gone.txt does not exist/,
    );
    expect(contentsOf(user)).toEqual(["one\n", "two\n"]);
  });

  test("puts the first file back if the second cannot be written", async () => {
    using user = setUp([batch(["b", "two", "2"], ["a", "one", "1"], ["twin", "one", "uno"]), DONE], { files });
    linkSync(user.path("a"), user.path("twin"));
    expect((await user.run("-y")).files_changed).toEqual([]);
    expect(user.results()[0]).toEndWith("No file was changed.");
    expect(contentsOf(user)).toEqual(["one\n", "two\n"]);
  });

  test.each(["b", "link"])("is refused whole if policy denies %s", async (denied) => {
    const config = `[permissions]\ndenied_paths = ["${denied}"]\n`;
    using user = setUp([batch(["a", "one", "1"], ["b", "two", "2"], ["link", "tw0", "3"]), DONE], { files, config });
    symlinkSync("b", user.path("link"));
    expect((await user.run("-y")).denied[0]).toMatchObject({ tool: "edit", rule: `denied_paths: ${denied}` });
    expect(user.results()[0]).not.toContain("two");
    expect(contentsOf(user)).toEqual(["one\n", "two\n"]);
  });

  test("treats a link and its target as one file", async () => {
    using user = setUp([batch(["link", "one", "1"], ["a", "1", "first"]), DONE], { files });
    symlinkSync("a", user.path("link"));
    await user.run("-y");
    expect(user.results()).toEqual(["Changed a (+1 -1)."]);
    expect(user.read("a")).toBe("first\n");
  });

  test("is staged whole", async () => {
    const config = '[options]\nsandbox_mode = "staged"\n';
    using user = setUp([BOTH, DONE, call("staged_accept_all", {}), DONE], { files, config });
    await user.run("-y");
    expect(contentsOf(user)).toEqual(["one\n", "two\n"]);
    await user.run("-y", "-c");
    expect(contentsOf(user)).toEqual(["first\n", "2\n"]);
  });

  test("shows people which file each diff is for", () => {
    const effects = ["a", "b"].map((path) => ({ kind: "write", path, diff: `+${path}\n` }));
    expect(joinFileDiffs(effects, String)).toBe("a\n+a\nb\n+b\n");
    expect(joinFileDiffs(effects.slice(1), String)).toBe("+b\n");
    const parts = effects.map((effect) => ({ effect, action: `write ${effect.path}` }));
    expect(listRequestDiffs(parts)).toEqual(["write a\n+a\n", "write b\n+b\n"]);
  });
});

describe("a hook", () => {
  test.each([
    ["pre_tool_use", "edit", "edit"],
    ["post_tool_use", "edit", "edit"],
    ["pre_tool_use", "multiedit", "edit"],
    ["pre_tool_use", "Edit|Write", "Edit"],
    ["post_tool_use", "Edit|Write", "Edit"],
    ["pre_tool_use", "MultiEdit", "MultiEdit"],
  ])("at %s on %s sees each file of a batch, with that file's texts alone", async (point, matcher, tool_name) => {
    using user = setUp([BOTH, DONE], { files, config: hook(point, "cat >> seen", matcher) });
    await user.run("-y");
    const name = tool_name === "edit" ? String : user.path;
    expect(Bun.JSONL.parse(user.read("seen"))).toMatchObject([
      { tool_name, tool_input: { file_path: name("a"), old_string: "one\n1", new_string: "1\nfirst" } },
      { tool_name, tool_input: { file_path: name("b"), new_string: "2", edits: [{ old_string: "two" }] } },
    ]);
  });

  test("that refuses a link's target stops the whole batch", async () => {
    const config = hook(
      "pre_tool_use",
      `grep '"file_path":"b"' | grep -q '"new_string":"2"' && exit 2; exit 0`,
      "edit",
    );
    using user = setUp([batch(["a", "one", "1"], ["link", "two", "2"]), DONE], { files, config });
    symlinkSync("b", user.path("link"));
    expect((await user.run("-y")).denied).toMatchObject([{ rule: expect.stringContaining("hook") }]);
    expect(contentsOf(user)).toEqual(["one\n", "two\n"]);
  });
});

describe("an ambiguous edit", () => {
  const source = "def f():\n    a = 0\n    return 1\n\n\n\n\ndef g():\n    a = 0\n    return 1\n\n";

  test("shows as much of each candidate as tells them apart", async () => {
    using user = setUp([batch(["a", "one", "1"], ["m", "return 1", "return 2"]), DONE], {
      files: { ...files, m: source },
    });
    await user.run("-y");
    expect(user.results()[0]).toEndWith(
      "replace_all.\n1|def f():\n2|    a = 0\n3|    return 1\n4|\n5|\n…\n8|def g():\n9|    a = 0\n10|    return 1\n11|",
    );
  });

  test("does not show half of a secret at the end of a long line", async () => {
    const secret = "s3cr3t-Value-0123456789-abcdefgh";
    const m = `x\n${"-".repeat(185)}${secret}\nx\n`;
    using user = setUp([batch(["m", "x", "y"]), DONE], { files: { m }, env: { MY_API_KEY: secret } });
    await user.run("-y");
    expect(user.results()[0]).toContain("[masked:");
    expect(user.results()[0]).not.toContain("s3cr3t");
  });
});
