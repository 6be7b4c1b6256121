import { describe, expect, test } from "bun:test";
import * as fs from "node:fs";
import { binary } from "../../scripts/binary.ts";
import { call, DONE, setUp } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";

const view = (file_path, more = {}) => call("view", { file_path, ...more });
const edit = (file_path, old_string, new_string) => call("edit", { file_path, old_string, new_string });
const write = (file_path, content) => call("write", { file_path, content });

async function resultsOf(steps, files, prepare = () => {}) {
  using user = setUp([...steps, DONE], { files });
  await prepare(user);
  expect(await user.run("-y")).toMatchObject({ code: 0 });
  return { user, results: user.results() };
}

describe("edit", () => {
  test("matches LF text in a file of mixed endings, and new lines take the local one", async () => {
    const { user } = await resultsOf([edit("f", "b\nc", "B\nmore\nC")], { f: "a\nb\r\nc\nd\r\n" });
    expect(user.read("f")).toBe("a\nB\r\nmore\r\nC\nd\r\n");
  });

  test("keeps a byte that is not UTF-8", async () => {
    const latin = (value) => Buffer.from(`# ni\xf1o\nx = ${value}\n`, "latin1");
    const { user, results } = await resultsOf([view("f"), edit("f", "x = 1", "x = 2")], { f: latin(1) });
    expect(fs.readFileSync(user.path("f"))).toEqual(latin(2));
    expect(results[0]).toContain("1|# niño");
  });

  test("leaves exactly one BOM, as does write", async () => {
    const { user } = await resultsOf([view("f"), write("f", "two\n"), edit("f", "two", "three")], { f: "\ufeffone\n" });
    expect(user.read("f")).toBe("\ufeffthree\n");
  });

  test("keeps a Makefile's tabs, and says that the match was loose", async () => {
    const steps = [view("Makefile"), edit("Makefile", "    cc a.c", "    cc b.c")];
    const { user, results } = await resultsOf(steps, { Makefile: "all:\n\tcc a.c\n" });
    expect(results).toEqual(["1|all:\n2|\tcc a.c", expect.stringContaining("whitespace ignored")]);
    expect(user.read("Makefile")).toBe("all:\n\tcc b.c\n");
  });

  test("keeps modes, and a new file follows the umask", async () => {
    using user = setUp([edit("run", "a", "b"), edit("private", "a", "b"), write("new/file", "x"), DONE], {
      files: { run: "a", private: "a" },
    });
    fs.chmodSync(user.path("run"), 0o755);
    fs.chmodSync(user.path("private"), 0o600);
    await Bun.spawn(["sh", "-c", 'umask 002; "$0" run -y x', binary], {
      cwd: user.cwd,
      env: user.env,
      stderr: "ignore",
    }).exited;
    const state = (name) => ({ text: user.read(name), mode: fs.statSync(user.path(name)).mode & 0o777 });
    expect(state("run")).toEqual({ text: "b", mode: 0o755 });
    expect(state("private")).toEqual({ text: "b", mode: 0o600 });
    expect(state("new/file")).toEqual({ text: "x", mode: 0o664 });
  });

  test("keeps symbolic and hard links", async () => {
    const steps = [edit("soft", "one", "1"), edit("hard", "two", "2")];
    const { user } = await resultsOf(steps, { a: "one", b: "two" }, ({ path }) => {
      fs.symlinkSync("a", path("soft"));
      fs.linkSync(path("b"), path("hard"));
    });
    expect(user.read("a")).toBe("1");
    expect(user.read("b")).toBe("2");
    expect(fs.readlinkSync(user.path("soft"))).toBe("a");
  });

  test("multiedit applies all of its edits or none", async () => {
    const multiedit = (...pairs) =>
      call("multiedit", {
        file_path: "f",
        edits: pairs.map(([old_string, new_string]) => ({ old_string, new_string })),
      });
    const { user, results } = await resultsOf(
      [multiedit(["a", "x"], ["nope", "y"]), multiedit(["a", "c"], ["c b", "d"])],
      { f: "a b" },
    );
    expect(results[0]).toContain("None of the 2 edits was applied. Edit 2:");
    expect(user.read("f")).toBe("d");
  });
});

describe("write", () => {
  test("refuses to overwrite what the model has not seen in full", async () => {
    const steps = [
      write("f", "x"),
      view("f", { limit: 1 }),
      write("f", "x"),
      view("f", { offset: 2 }),
      write("f", "x"),
    ];
    const { results } = await resultsOf(steps, { f: "a\nb\n" });
    expect(results[0]).toContain("you have not viewed it");
    expect(results[2]).toContain("lines that you have not viewed in full");
    expect(results[4]).toBe("Changed f (+1 -2).");
  });

  test("refuses after the user's change, but not after a mere touch", async () => {
    const meddle = () => {
      user.write({ changed: "the user's" });
      fs.utimesSync(user.path("touched"), 1, 1);
      return write("changed", "stale");
    };
    using user = setUp([view("changed"), view("touched"), meddle, write("touched", "new"), DONE], {
      files: { changed: "a", touched: "a" },
    });
    await user.run("-y");
    expect(user.results()[2]).toContain("has changed since you viewed it");
    expect(user.read("changed")).toBe("the user's");
    expect(user.read("touched")).toBe("new");
  });
});

describe("view", () => {
  test("pages a long file, cuts a long line and lists a folder", async () => {
    const files = { long: "line\n".repeat(2500), wide: "x".repeat(5000), "sub/a": "", "sub/b/c": "" };
    const { results } = await resultsOf(
      [view("long"), view("long", { offset: 2500 }), view("wide"), view("sub"), view("sub/a")],
      files,
    );
    expect(results[0]).toEndWith("2000|line\n[500 more lines. Go on with offset=2001.]");
    expect(results.slice(1)).toEqual([
      "2500|line",
      expect.stringMatching(/\[3000 more characters; view with offset=1 limit=1\]$/),
      "a\nb/",
      "[The file is empty.]",
    ]);
  });

  test.skipIf(lacks("mkfifo"))("says what is wrong with a missing, binary, huge or endless file", async () => {
    const names = ["indx.ts", "blob", "huge", "pipe", "fake.png", "index.ts/x"];
    const { results } = await resultsOf(
      names.map((name) => view(name)),
      { "index.ts": "", blob: "\0\x01", huge: "", "fake.png": "no" },
      ({ path }) => {
        fs.truncateSync(path("huge"), 2 ** 30);
        Bun.spawnSync(["mkfifo", path("pipe")]);
      },
    );
    const causes = [
      "Did you mean index.ts?",
      "binary file",
      "1 GiB, over the limit",
      "pipe",
      "as an image",
      "is a file, not a folder",
    ];
    expect(results).toEqual(causes.map((cause) => expect.stringContaining(cause)));
  });

  test("sends an image scaled to what providers accept, as does --attach", async () => {
    const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    const wide = await new Bun.Image(Buffer.from(pixel, "base64")).resize(9000, 9).png().bytes();
    using user = setUp([view("wide.png"), DONE], { files: { "wide.png": wide, "notes.txt": "some notes" } });
    await user.run("--attach", "wide.png", "--attach", "notes.txt");
    const { images, userTexts } = user.server.requests[1];
    const sizes = await Promise.all(images.map((image) => new Bun.Image(Buffer.from(image, "base64")).metadata()));
    expect(sizes.map((size) => size.width)).toEqual([2000, 2000]);
    expect(userTexts.join()).toContain("some notes");
  });
});

describe("search", () => {
  const files = {
    "a.ts": "needle\r\n",
    "src/b.py": "-needle\n",
    ".gitignore": "built\n",
    "built/c.ts": "needle",
    ".env": "needle",
    ".git/x": "needle",
  };
  const search = (args) => call("search", args);

  test("finds contents and names, leaving out ignored and secret files", async () => {
    const steps = [
      { pattern: "needle$" },
      { glob: "**/*.ts" },
      { pattern: "-needle", path: "src" },
      { pattern: "needle", glob: ".env" },
      { glob: "*" },
    ];
    const { results } = await resultsOf(steps.map(search), files);
    expect(results).toEqual([
      "a.ts:1:needle\nsrc/b.py:1:-needle",
      "a.ts",
      "src/b.py:1:-needle",
      expect.stringContaining("Nothing found"),
      ".gitignore\na.ts\nsrc/b.py",
    ]);
  });

  test("explains a bad pattern or path, and bounds its answer", async () => {
    const { results } = await resultsOf([{ pattern: "f(" }, { path: "nowhere" }, { pattern: "x" }].map(search), {
      many: "x\n".repeat(500),
    });
    expect(results).toEqual(
      ["unclosed group", "does not exist", "200 of 500 shown"].map((text) => expect.stringContaining(text)),
    );
  });
});

test("a line that view cut short does not count as seen until it is viewed alone", async () => {
  const steps = [view("f"), write("f", "x"), view("f", { offset: 2, limit: 1 }), write("f", "x")];
  const { results } = await resultsOf(steps, { f: `a\n${"b".repeat(4000)}\nc\n` });
  expect(results[1]).toContain("not viewed in full");
  expect(results[3]).toBe("Changed f (+1 -3).");
});

test("a glob does not bring ignored files back, and a pattern may span lines", async () => {
  const files = {
    ".gitignore": "*.min.js\nvendor\n",
    "a.js": "one\ntwo\n",
    "a.min.js": "",
    "src/vendor/b.js": "",
    "src/c.ts": "",
    many: "x\n".repeat(1500),
  };
  const searches = [
    { glob: "*.js" },
    { glob: "src/**" },
    { glob: "*.{js,ts}" },
    { pattern: "one\\ntwo" },
    { pattern: "x" },
  ];
  const { results } = await resultsOf(
    searches.map((args) => call("search", args)),
    files,
  );
  expect(results).toEqual([
    "a.js",
    "src/c.ts",
    "a.js\nsrc/c.ts",
    "a.js\n1:one\n2:two",
    expect.stringContaining("200 of 1500 shown"),
  ]);
});

describe("a write that drops lines", () => {
  const lines = Array.from({ length: 102 }, (_, index) => `line(${index + 1});`);
  const files = { f: `${lines.join("\n")}\n` };
  const around = (middle) => write("f", `${lines[0]}\n${middle}\n${lines[101]}\n`);

  test("behind a placeholder is refused, and the model is told which", async () => {
    const placeholders = [
      "// ... rest unchanged ...",
      "  # ... existing code ...",
      "/* rest of the file remains the same */",
      "<!-- … -->",
      "{/* ...other props as before */}",
      "... (remaining methods omitted)",
      "[rest of the document unchanged]",
      "-- existing code here",
    ];
    using user = setUp([view("f"), ...placeholders.map(around), DONE], { files });
    await user.run("-y");
    const told = expect.stringMatching(/is a placeholder.*dropped 100 lines of 102 \(2-101\)/);
    expect(user.results().slice(1)).toEqual(placeholders.map(() => told));
    expect(user.read("f")).toBe(files.f);
  });

  test("by an edit with a placeholder is made, and the model is told", async () => {
    using user = setUp([edit("f", lines.slice(1, 11).join("\n"), "// ... existing code ..."), DONE], { files });
    await user.run("-y");
    expect(user.results()[0]).toContain("dropped 10 lines, and wrote the placeholder");
  });

  test("elsewhere may still add an example that has an ellipsis", async () => {
    const content = `${["one", "two", ...lines.slice(2), "// ..."].join("\n")}\n`;
    using user = setUp([view("f"), write("f", content), DONE], { files });
    await user.run("-y");
    expect(user.read("f")).toBe(content);
  });

  test("in favour of real code is made, and the model is told of a large loss", async () => {
    const code = "...rest,\n[...existing]\n...\n// The rest of the list is sorted first.\n# Loading...";
    using user = setUp([view("f"), around(code), DONE], { files });
    await user.run("-y");
    expect(user.results()[1]).toContain("This dropped 100 lines of 102 (2-101)");
    expect(user.read("f")).toContain(code);
  });
});
