// The `search` tool's answers, and `rg` in the shell of a host that has none.
import { describe, expect, test } from "bun:test";
import { chmodSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import * as fc from "fast-check";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { madeUp } from "../support/made-up.ts";
import { lacks } from "../support/programs.ts";
import { scratch, writeTree } from "../support/scratch.ts";

const search = (args) => call("search", args);
const numbered = (count, line) => Array.from({ length: count }, (_, index) => `${line(index + 1)}\n`).join("");
const rows = (from, to, matches = []) =>
  Array.from(
    { length: to - from + 1 },
    (_, row) => `${from + row}${matches.includes(from + row) ? ":" : "-"}v${from + row};`,
  );

async function answers(searches, files, { prepare = () => {}, args = [], ...setting } = {}) {
  using user = setUp([...searches.map(search), DONE], { files, ...setting });
  prepare(user);
  await user.run(...args);
  expect(user.results()).toHaveLength(searches.length);
  return user.results();
}

function git(user, ...args) {
  expect(Bun.spawnSync(["git", ...args], { cwd: user.cwd, env: user.env }).exitCode).toBe(0);
}

describe("surrounding lines", () => {
  const files = { "a.c": numbered(400, (line) => `v${line};`) };

  test("come unasked with few matches, and fewer with more", async () => {
    const results = await answers([{ pattern: "v50;" }, { pattern: "v[1-4]00;" }, { pattern: "v1?[1-9]0;" }], files);
    expect(results[0].split("\n")).toEqual(["a.c", ...rows(46, 66, [50])]);
    expect(results[1].split("\n").slice(0, 11)).toEqual(["a.c", ...rows(98, 105, [100]), "--", "198-v198;"]);
    expect(results[2]).toMatch(/^a\.c(\n\d+:v\d+;){18}$/);
  });

  test("follow `context`, and say when that would not fit", async () => {
    const wide = { ...files, wide: numbered(400, (line) => `w${line};`.padEnd(200, "x")) };
    const searches = [
      { pattern: "v(1|3|9);", context: 1 },
      { pattern: "v50;", context: 0 },
      { pattern: "w200;", context: 1e9 },
      { pattern: "v", context: -1 },
    ];
    const results = await answers(searches, wide);
    expect(results[0].split("\n")).toEqual(["a.c", ...rows(1, 4, [1, 3]), "--", ...rows(8, 10, [9])]);
    expect(results[1]).toBe("a.c:50:v50;");
    expect(results[2]).toMatch(/\n200:w200;.*\n\[context was cut to \d+ to fit\.\]$/s);
    expect(results[2].length).toBeLessThan(20_100);
    expect(results[3]).toContain("context");
  });

  test("are the file's own, each once and in order, with every match marked", async () => {
    const line = fc.constantFrom("", "  ", "plain", "\t7-é", "--", "a hit", "hit: 2");
    const sample = fc.record({
      lines: fc.array(line, { minLength: 1, maxLength: 60, size: "max" }),
      end: fc.constantFrom("\n", "\r\n"),
      context: fc.option(fc.nat(6), { nil: undefined }),
    });
    const cases = (await fc.sample(sample, { seed: 7, numRuns: 30 })).filter(({ lines }) =>
      lines.join().includes("hit"),
    );
    const tree = Object.fromEntries(cases.map(({ lines, end }, index) => [`f${index}`, lines.join(end) + end]));
    const results = await answers(
      cases.map(({ context }, index) => ({ pattern: "hit", path: `f${index}`, context })),
      tree,
    );
    for (const [index, { lines, context = 0 }] of cases.entries()) {
      const shown = results[index]
        .replace(/^f\d+[:\n]/, "")
        .split("\n")
        .filter((row) => row !== "--");
      const numbers = shown.map((row) => Number.parseInt(row, 10));
      expect(shown).toEqual(numbers.map((n) => `${n}${lines[n - 1].includes("hit") ? ":" : "-"}${lines[n - 1]}`));
      expect(numbers).toEqual([...new Set(numbers)].sort((a, b) => a - b));
      const isNear = (at) =>
        lines
          .slice(Math.max(0, at - context), at + context + 1)
          .join()
          .includes("hit");
      expect(numbers).toEqual(
        expect.arrayContaining(lines.flatMap((text, at) => (text.trim() && isNear(at) ? [at + 1] : []))),
      );
    }
  });
});

describe("secrets", () => {
  const [token, password] = [`ghp_${madeUp("token", 36)}`, `p1${madeUp("password", 14)}`];
  const body = [1, 2, 3].map((line) => madeUp(`line${line}`, 64));
  const key = ["-----BEGIN PRIVATE KEY-----", ...body, "-----END PRIVATE KEY-----"].join("\n");
  const files = {
    ".gitignore": "built\n",
    "deploy.txt": `needle\n${key}\n`,
    "built/key.txt": `needle ignored\n${key}\n`,
    ".env": `needle=1\nOTHER=${madeUp("env", 20)}\n`,
    "app.py": `needle = 1\ntoken = "${token}"\n${"x".repeat(220)} = "${token}"\nKEY = """${key}"""\n`,
    "prod.tfvars": `needle = 1\ndb_password = "${password}"\n`,
  };
  const expectNoSecret = (results) => {
    const pieces = [token, password, madeUp("env", 20), ...body].flatMap((secret) => secret.match(/.{8}/g));
    expect(pieces.filter((piece) => results.join().includes(piece))).toEqual([]);
  };

  test.each([undefined, 2, 50])(
    "are masked around a match, and no key file shows, with context %p",
    async (context) => {
      const results = await answers([{ pattern: "needle", context }], files);
      expect(results[0]).toContain('2-token = "[masked:github-pat]"');
      expect(results[0]).toContain('2-db_password = "[masked:');
      expect(results[0]).not.toMatch(/deploy|\.env/);
      expectNoSecret(results);
    },
  );

  test("a secret file that is named, and approved, gives only its matching lines", async () => {
    const searches = [
      { pattern: "needle", path: ".env" },
      { pattern: "needle", path: "deploy.txt", context: 9 },
    ];
    const results = await answers(searches, files, { args: ["-y"] });
    expect(results).toEqual([
      ".env:1:needle=1",
      expect.stringMatching(/^deploy.txt:1:needle\n\[No context for deploy/),
    ]);
  });

  test("neither counts nor an empty result name a secret file", async () => {
    const searches = [{ pattern: "needle" }, { pattern: "ignored" }, { pattern: "other=" }, { pattern: "absent" }];
    const results = await answers(searches, { ...files, many: "needle\n".repeat(300) });
    expect(results[0]).toStartWith("302 lines match in 3 files");
    expect(results.join()).not.toMatch(/deploy|\.env|key\.txt/);
    expect(results.slice(1)).toEqual(Array(3).fill("Nothing found in 5 files. Skipped 1 secret or denied file."));
  });
});

describe("code that exists is found", () => {
  test("by a glob that is written from the path, the working folder, the top or the disk's root", async () => {
    const files = { ".git/HEAD": "", "pkg/src/click/a.py": "needle\n", "pkg/src/other/b.py": "needle\n" };
    using user = setUp(
      [
        () => search({ pattern: "needle", path: "src", glob: user.path("pkg/src/click/*.py") }),
        ...[
          "src/click/*.py",
          "click/*.py",
          "./src/click/*.py",
          "pkg/src/click/**",
          "**/src/click/*",
          "click/",
          "!src/other/**",
          "!src/other",
          "!other",
        ].map((glob) => search({ pattern: "needle", path: "src", glob })),
        DONE,
      ],
      { files },
    );
    await user.run("--cwd", "pkg");
    expect(user.results()).toEqual(Array(10).fill("src/click/a.py:1:needle"));
  });

  test("in a tracked file that an ignore rule matches, but not through a tracked link", async () => {
    const outside = scratch({ file: "needle outside\n" });
    const files = {
      ".gitignore": "lib\n*.gen\n",
      "lib/a.js": "needle\n",
      "lib/gone.js": "",
      "lib/sub/file": "",
      "src/b.gen": "needle\n",
    };
    function prepare(user) {
      symlinkSync(join(outside, "file"), user.path("link.gen"));
      git(user, "init", "-q");
      git(user, "add", "-f", ".");
      for (const name of ["lib/gone.js", "lib/sub"]) rmSync(user.path(name), { recursive: true });
      symlinkSync(outside, user.path("lib/sub"));
      user.write({ "lib/untracked.js": "needle\n" });
    }
    const searches = [
      { pattern: "needle" },
      { pattern: "needle", path: "src" },
      { glob: "*.js" },
      { pattern: "needle", glob: "!lib" },
    ];
    expect(await answers(searches, files, { prepare })).toEqual([
      "lib/a.js:1:needle\nsrc/b.gen:1:needle",
      "src/b.gen:1:needle",
      "lib/a.js",
      "src/b.gen:1:needle",
    ]);
  });

  test("by a pattern whose brackets make it no regex", async () => {
    const results = await answers([{ pattern: String.raw`f(x|g\(y` }, { pattern: "h(" }], { a: "f(x)\n" });
    expect(results).toEqual([
      `a:1:f(x)\n${String.raw`[That is no regex, so f\(x|g\(y was searched.]`}`,
      expect.stringContaining("unclosed group"),
    ]);
  });

  test("in a repository below a folder that ignores everything", async () => {
    const files = { ".gitignore": "*\n", "repo/.git/HEAD": "", "repo/a": "needle\n" };
    expect(await answers([{ pattern: "needle" }], files, { args: ["--cwd", "repo"] })).toEqual(["a:1:needle"]);
  });

  test("in a named folder whose content is ignored", async () => {
    const files = {
      ".gitignore": "out/*\n!.gitkeep\n*.log\nnode_modules\ndist\n",
      "out/.gitkeep": "",
      "out/a": "needle\n",
      "logs/README": "",
      "logs/b.log": "needle\n",
      "node_modules/x/index.js": "needle\n",
      "node_modules/x/dist/c.js": "needle\n",
    };
    const searches = [
      { path: "out" },
      ...["out", "logs", "node_modules/x"].map((path) => ({ pattern: "needle", path })),
    ];
    expect(await answers(searches, files, { prepare: (user) => git(user, "init", "-q") })).toEqual([
      "out/.gitkeep\nout/a",
      "out/a:1:needle",
      "logs/b.log:1:needle\n[Only ignored files match.]",
      "node_modules/x/dist/c.js:1:needle\nnode_modules/x/index.js:1:needle",
    ]);
  });
});

test("an empty result says what was passed over, or which argument matched nothing", async () => {
  const files = {
    ".gitignore": "built\n",
    "built/a.js": "made\n",
    "src/b.py": "Total = f(x)\n",
    "c.bin": "\0packed\n",
  };
  const cases = [
    [{ pattern: "absent" }, "Nothing found in 3 files."],
    [{ pattern: "absent", path: "src/b.py" }, "Nothing found in src/b.py."],
    [{ pattern: "made" }, "Ignored files match (give one or its folder as path): built/a.js"],
    [{ glob: "*.js" }, "Ignored files match (give one or its folder as path): built/a.js"],
    [
      { pattern: "Total", glob: "*.ts" },
      "the glob matches no file to search in ./\nWithout the glob it matches in: src/b.py",
    ],
    [{ glob: "lib/b.py" }, "The glob b.py matches: src/b.py"],
    [{ pattern: "total" }, "With (?i), for any case, it matches in: src/b.py"],
    [{ pattern: "f(x)" }, String.raw`Escaped, as f\(x\), it matches in: src/b.py`],
    [{ pattern: String.raw`Total\|Sum` }, String.raw`With | for \|, it matches in: src/b.py`],
    [{ pattern: "packed" }, "Binary files match: c.bin"],
  ];
  const results = await answers(
    cases.map(([args]) => args),
    files,
  );
  for (const [index, [, ending]] of cases.entries()) {
    expect(results[index]).toStartWith("Nothing found");
    expect(results[index]).toEndWith(ending);
  }
});

describe("too much to show", () => {
  test("gives true counts for each file, with the highest first", async () => {
    const small = Array.from({ length: 50 }, (_, index) => [`a/${index + 10}.py`, "self\n".repeat(2)]);
    const files = { ...Object.fromEntries(small), "y.py": "self\n".repeat(1200), "z.py": "self self\n".repeat(12_000) };
    const [counts, one] = await answers([{ pattern: "self" }, { pattern: "self", path: "z.py" }], files);
    const lines = counts.split("\n");
    expect(lines.slice(0, 4)).toEqual([
      "13300 lines match in 52 files, too many to show. Lines in each:",
      "z.py: 12000",
      "y.py: 1200",
      "a/10.py: 2",
    ]);
    expect(lines.slice(41)).toEqual(["12 other files: 24", "[Narrow the pattern, path or glob.]"]);
    expect(one).toEndWith("200:self self\n[200 of 12000 shown. Narrow the pattern.]");
  });

  test("gives a listing as counts for each folder", async () => {
    const names = ["src/a", "src/b", "zoo"].flatMap((folder) =>
      Array.from({ length: 90 }, (_, n) => `${folder}/deep/${n}`),
    );
    const files = Object.fromEntries([...names, "top"].map((name) => [name, ""]));
    expect(await answers([{}], files)).toEqual([
      "src/a/ (90 files)\nsrc/b/ (90 files)\ntop\nzoo/deep/ (90 files)\n[271 files. Narrow the path or glob.]",
    ]);
  });
});

describe("rg in the shell", () => {
  /** This PATH has the few programs that the tests and the sandbox need, and no `rg`. */
  function pathWithoutRipgrep() {
    const folder = scratch();
    for (const name of ["sh", "cat", "xargs", "bwrap", "nsenter"]) {
      const program = Bun.which(name);
      if (program) symlinkSync(program, join(folder, name));
    }
    return folder;
  }
  const files = { "a.txt": "needle\n" };
  const found = expect.stringMatching(/^a\.txt:1:needle\n\[Exit code 0/);

  for (const backend of ["local", "os"]) {
    test.skipIf(backend === "os" && (process.platform !== "linux" || lacks("bwrap", "nsenter")))(
      `works unprompted on a host without it, also for other programs, with the ${backend} back end`,
      async () => {
        const steps = [
          bash(":"),
          bash("rg -n needle"),
          bash("sh -c 'rg -n needle'"),
          bash("echo needle | rg -c needle"),
          DONE,
        ];
        const config = `[options.sandbox]\nbackend = "${backend}"\n`;
        using user = setUp(steps, { files, config, env: { PATH: pathWithoutRipgrep() } });
        expect(await user.run()).toMatchObject({ code: 0 });
        expect(user.results()).toEqual(["[Exit code 0.]", found, found, expect.stringMatching(/^1\n/)]);
      },
    );
  }

  test("is judged as the usual rg, even where the workspace holds the cache", async () => {
    const steps = [bash("rg -n needle"), bash("rg -n needle"), bash("rg x .env"), bash("rg --pre cat needle"), DONE];
    using user = setUp(steps, { files: { ...files, ".env": "x\n" }, env: { PATH: pathWithoutRipgrep() } });
    user.env.XDG_CACHE_HOME = user.path(".cache");
    await user.run();
    const refused = expect.stringContaining("Refused");
    expect(user.results()).toEqual([found, found, refused, refused]);
  });

  test("is the host's own if it has one", async () => {
    const own = scratch({ rg: "#!/bin/sh\necho own\n" });
    chmodSync(join(own, "rg"), 0o755);
    const PATH = `${pathWithoutRipgrep()}${delimiter}${own}`;
    using user = setUp([bash("rg needle; echo $PATH"), DONE], { files, env: { PATH } });
    await user.run();
    expect(user.results()[0]).toStartWith(`own\n${PATH}\n`);
  });

  test("replaces a copy from another version, and is done without if it cannot be unpacked", async () => {
    using user = setUp([bash("rg -n needle"), DONE, bash("cat a.txt # without rg"), DONE], {
      files,
      env: { PATH: pathWithoutRipgrep() },
    });
    writeTree(user.home, { ".cache/bmo/ripgrep/rg": "old" });
    await user.run();
    expect(user.results()).toEqual([found]);
    rmSync(join(user.home, ".cache/bmo/ripgrep/rg"));
    mkdirSync(join(user.home, ".cache/bmo/ripgrep/rg"));
    await user.run();
    expect(user.results()[0]).toStartWith("needle\n");
  });
});
