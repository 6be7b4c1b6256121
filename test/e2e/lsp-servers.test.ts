import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { encode } from "iconv-lite";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { edit, PATH, patiently } from "../support/lsp.ts";
import { lacks } from "../support/programs.ts";

/**
 * In each language, `a` declares `area` on line 5 and may have an old error, and `b` uses it on line 3, after wide
 * characters.
 */
const LANGUAGES = {
  ts: {
    programs: ["node"],
    marker: { "tsconfig.json": "{}" },
    a: "export interface Shape {\n  size: number;\n}\n// The area.\nexport function area(s: Shape): number {\n  return s.size;\n}\nconst old: string = 1;\n",
    b: '\ufeffimport { area, type Shape } from "./a";\r\n\r\nexport const x = ["é😀", area({ size: 1 } as Shape)];\r\n',
    c: 'import { area } from "./a";\narea({ size: 2 });\n',
    old: ["a.ts:8"],
  },
  py: {
    programs: ["node"],
    marker: { "pyproject.toml": "" },
    a: "class Shape:\n    size: int\n\n# The area.\ndef area(s: Shape) -> int:\n    return s.size\n\nold: str = 1\n",
    b: '\ufefffrom a import area, Shape\r\n\r\nx = ["é😀", area(Shape())]\r\n',
    c: "from a import area\nprint(area)\n",
    old: ["a.py:8"],
  },
  go: {
    programs: ["go", "gopls"],
    marker: { "go.mod": "module m\n\ngo 1.15\n" },
    a: "package m\ntype Shape struct {\n\tsize int }\n\nfunc area(s Shape) int {\n\treturn s.size\n}\n",
    b: '\ufeffpackage m\r\n\r\nvar X = []interface{}{"é😀", area(Shape{})}\r\n',
    c: "package m\nvar Y = area\n",
  },
};

/** Each language has a denied file, and another whose error quotes the denied file's constant. */
const LEAKS = {
  ts: [
    'export const KEY = "open-sesame";\n',
    'import { KEY } from "./vault";\nconst limits = { a: 1 };\nlimits[KEY];\n',
  ],
  py: [
    'KEY = "open-sesame"\n',
    "from typing import TypedDict\nfrom vault import KEY\nclass D(TypedDict):\n    a: int\ndef f(d: D):\n    return d[KEY]\n",
  ],
  go: ['package m\nconst Key = "open-sesame"\n', "package m\nvar N int = Key\n"],
};

const errorsIn = (result) => result.match(/^\S+(?=: error)/gm) ?? [];

for (const [type, { programs, marker, a, b, c, old = [] }] of Object.entries(LANGUAGES)) {
  test.skipIf(lacks(...programs))(`the real server for .${type} navigates, renames and checks an edit`, async () => {
    const [A, B, C] = ["a", "b", "c"].map((name) => `${name}.${type}`);
    const area = { file_path: B, symbol: "area" };
    const seen = [];
    const steps = [
      call("lsp_definition", area),
      call("lsp_symbols", { file_path: A }),
      call("lsp_symbols", { query: "area" }),
      bash(`cp c.txt ${C}`),
      call("lsp_references", { ...area, line: 3 }),
      call("lsp_rename", { ...area, new_name: "surface" }),
      call("lsp_diagnostics", {}),
      edit(A, "return s.size", 'return "text"'),
      call("lsp_diagnostics", {}),
    ];
    using user = setUp(patiently(steps, seen), { files: { ...marker, [A]: a, [B]: b, "c.txt": c }, env: { PATH } });
    expect(await user.run("-y")).toMatchObject({ code: 0 });

    const [definition, outline, found, , references, rename, before, edited, all] = seen;
    expect(definition).toBe(`${A}:5: ${a.split("\n")[4]}`);
    expect(outline).toMatch(/Shape\n {2}\d \w+ size\n5-\d function area/);
    expect(found).toContain(`${A}:5: function area`);
    expect(references).toContain(`${B}:3: ${b.split("\r\n")[2]}`);
    expect(references).toContain(`${C}:2: `);
    expect(rename).toStartWith("Renamed area to surface in 3 files");
    expect(user.read(B)).toBe(b.replaceAll("area", "surface"));
    expect(user.read(C)).toBe(c.replaceAll("area", "surface"));
    expect(errorsIn(before)).toEqual(old);
    expect(errorsIn(edited)).toEqual([`${A}:6`]);
    expect(errorsIn(all)).toEqual([`${A}:6`, ...old]);
  });

  test.skipIf(lacks(...programs))(
    `the real server for .${type} tells what an edit broke in a viewed file`,
    async () => {
      const [A, B] = [`a.${type}`, `b.${type}`];
      const seen = [];
      const steps = [call("view", { file_path: B }), edit(A, " area(", " gone(")];
      using user = setUp(patiently(steps, seen), { files: { ...marker, [A]: a, [B]: b }, env: { PATH } });
      await user.run("-y");
      expect(errorsIn(seen[1])).toEqual([`${B}:${type === "go" ? 3 : 1}`]);
    },
  );

  test.skipIf(lacks(...programs))(`the real server for .${type} quotes no constant of a denied file`, async () => {
    const [denied, use] = LEAKS[type];
    const files = { ...marker, [`vault.${type}`]: denied, [`use.${type}`]: use };
    const config = '[permissions]\ndenied_paths = ["vault.*"]\n';
    using user = setUp([call("lsp_diagnostics", { file_path: `use.${type}` }), DONE], { files, config, env: { PATH } });
    user.write({ ".gitignore": "vault.*\n" });
    await user.run("-y");
    expect(user.results()[0]).toMatch(/error: .*…/);
    expect(user.results()[0]).not.toContain("sesame");
  });
}

describe.skipIf(lacks("node"))("with TypeScript's server", () => {
  const { marker, a, b } = LANGUAGES.ts;
  const rename = (more = {}) => call("lsp_rename", { file_path: "a.ts", symbol: "area", new_name: "surface", ...more });
  const project = (steps, files = {}, config = "") =>
    setUp(Array.isArray(steps) ? [...steps, DONE] : steps, {
      files: { ...marker, "a.ts": a, "b.ts": b, ...files },
      env: { PATH },
      config,
    });

  test("a rename keeps every other byte in any encoding, and one undo takes it all back", async () => {
    const use = (name) => `import { ${name} } from "./a";\r\nexport const y = ["café €", ${name}];\n`;
    const encoded = (name) => ({
      "wide.ts": Buffer.from(`\ufeff${use(name)}`, "utf16le"),
      "latin.ts": Buffer.from(use(name).replace("€", "\x80"), "latin1"),
      "stray.ts": Buffer.concat([Buffer.from("/* ééé "), Buffer.of(0xff), Buffer.from(` */ ${use(name)}`)]),
      "marked.ts": Buffer.from(`\ufeff${use(name)}`),
    });
    using user = project([rename()], encoded("area"));
    const onDisk = () =>
      Object.fromEntries(Object.keys(encoded("")).map((name) => [name, readFileSync(user.path(name))]));
    expect((await user.run("-y")).files_changed).toHaveLength(6);
    expect(onDisk()).toEqual(encoded("surface"));
    expect(await user.bmo("undo")).toMatchObject({ code: 0 });
    expect(onDisk()).toEqual(encoded("area"));
    expect(user.read("a.ts")).toBe(a);
  });

  test("a rename follows the config's encodings", async () => {
    const use = (name) =>
      encode(`import { ${name} } from "./a";\nexport const y = ["ポイント表", ${name}];\n`, "shift_jis");
    const config = '[options.encodings]\n"jp.ts" = "shift_jis"\n';
    using user = project([rename({ new_name: "面積" })], { "jp.ts": use("area") }, config);
    await user.run("-y");
    expect(readFileSync(user.path("jp.ts"))).toEqual(use("面積"));
  });

  test("a rename needs approval for its writes, though the server has it", async () => {
    using user = project([rename()], {}, '[permissions]\nallowed_commands = ["tsc"]\n');
    const { code, denied } = await user.run();
    expect(code).toBe(3);
    expect(denied.map(({ action }) => action)).toEqual(["write a.ts", "write b.ts"]);
    expect(user.read("a.ts")).toBe(a);
  });

  test("a rename reaches a monorepo's other projects, and names the files where the name stays", async () => {
    const files = {
      "tsconfig.json": '{ "include": ["*.ts"] }',
      "app/tsconfig.json": "{}",
      "app/main.ts": 'import { area } from "../a";\narea({ size: 1 });\n',
      "other.ts": "export const area = 1;\n",
    };
    using user = project([rename()], files);
    await user.run("-y");
    expect(user.read("app/main.ts")).toBe(files["app/main.ts"].replaceAll("area", "surface"));
    expect(user.results()[0]).toContain("area also occurs in 1 unchanged file, perhaps in another sense: other.ts");
  });

  test("a name that is missing, or means two things, is not guessed at", async () => {
    const two = "function f(n: number) { return n; }\nfunction g(n: { n: string }) { return n; }\n";
    const n = (more) => rename({ file_path: "two.ts", symbol: "n", new_name: "m", ...more });
    const steps = [n({}), n({ line: 2 }), n({ line: 3 }), n({ symbol: "zz" }), n({ line: 2, occurrence: 2 })];
    using user = project(steps, { "two.ts": two });
    await user.run("-y");
    expect(user.results().slice(0, 4)).toEqual([
      "That name means 3 different things, on lines 1, 2. Give the line.",
      "That name means 2 different things, on line 2. Give occurrence, from 1 to 3.",
      "n is not on line 3 of two.ts, but on lines 1, 2.",
      "zz is not in two.ts. Name a file that declares or uses it.",
    ]);
    expect(user.read("two.ts")).toBe(two.replace("{ n:", "{ m:"));
  });

  test("a shorthand property is a use of the name that it imports", async () => {
    const short = 'import { area } from "./a";\nexport const o = { area };\n';
    const area = { file_path: "short.ts", symbol: "area" };
    const steps = [call("lsp_definition", area), call("lsp_references", area), rename({ ...area, line: 2 })];
    using user = project(steps, { "short.ts": short });
    await user.run("-y");
    expect(user.results()[0]).toStartWith("a.ts:5:");
    expect(user.results()[1]).toMatch(/b\.ts:3.*short\.ts:2/s);
    expect(user.read("short.ts")).toBe('import { surface } from "./a";\nexport const o = { area: surface };\n');
    expect(user.read("a.ts")).toContain("function surface");
  });

  test("a rename at a shorthand property leaves a package's name, and at a destructured variable its property", async () => {
    const files = {
      "node_modules/p/index.d.ts": "export const p: 1;\n",
      "c.ts": 'import { p } from "p";\nexport const o = { p };\n',
      "d.ts": 'import type { Shape } from "./a";\nconst { size } = {} as Shape;\nexport const twice = size * 2;\n',
    };
    const steps = [
      rename({ file_path: "c.ts", symbol: "p", line: 2, new_name: "q" }),
      rename({ file_path: "d.ts", symbol: "size", line: 3, new_name: "length" }),
    ];
    using user = project(steps, files);
    await user.run("-y");
    expect(user.read("c.ts")).toBe('import { p as q } from "p";\nexport const o = { p: q };\n');
    expect(user.read("d.ts")).toEndWith("{ size: length } = {} as Shape;\nexport const twice = length * 2;\n");
    expect(user.read("a.ts")).toBe(a);
  });

  test("an edit tells what it broke in another file that is in use", async () => {
    const seen = [];
    const steps = [call("lsp_diagnostics", { file_path: "b.ts" }), edit("a.ts", "function area", "function gone")];
    using user = project(patiently(steps, seen));
    await user.run("-y");
    expect(errorsIn(seen[1])).toEqual(["b.ts:1"]);
  });

  test("no result names or quotes a denied file, and a rename that would change one is not made", async () => {
    const files = {
      "private/vault.ts":
        'import { area } from "../a";\nexport const KEY = "open sesame";\nexport const areaOfVault = area;\n',
      "c.ts": 'import { KEY } from "./private/vault";\nexport const one: 1 = KEY;\n',
    };
    const steps = [
      call("lsp_references", { file_path: "a.ts", symbol: "area" }),
      call("lsp_symbols", { query: "area" }),
      call("lsp_definition", { file_path: "c.ts", symbol: "KEY" }),
      call("lsp_diagnostics", {}),
      rename(),
      call("lsp_symbols", { file_path: "private/vault.ts" }),
    ];
    using user = project(steps, files, '[permissions]\ndenied_paths = ["private"]\n');
    await user.run("-y");
    const results = user.results();
    expect(results.pop()).toStartWith("Refused: read private/vault.ts");
    expect(results.join("\n")).not.toMatch(/vault\.ts|OfVault|sesame/);
    expect(results[0]).toContain("b.ts:3");
    expect(results[3]).toContain(`c.ts:2: error: Type '"…"' is not assignable`);
    expect(results[4]).toStartWith("Nothing was renamed");
    expect(user.read("a.ts")).toBe(a);
  });

  test("staged edits are what is checked and renamed, and the disk stays as it was", async () => {
    const seen = [];
    const content = 'import { area } from "./a";\narea(1);\n';
    const steps = [call("write", { file_path: "new.ts", content }), rename(), call("view", { file_path: "new.ts" })];
    using user = project(patiently(steps, seen), {}, '[options]\nsandbox_mode = "staged"\n');
    await user.run("-y");
    expect(seen[0]).toContain("new.ts:2: error");
    expect(seen[1]).toMatch(/in 3 files.*This is staged/s);
    expect(seen[2]).toContain("2|surface(1);");
    expect(user.read("a.ts")).toBe(a);
  });

  test("a package that has just been installed is no longer reported as missing", async () => {
    const check = call("lsp_diagnostics", { file_path: "c.ts" });
    const install =
      "mkdir -p node_modules/p && echo 'export const p: 1;' > node_modules/p/index.d.ts && echo {} > package-lock.json";
    using user = project([check, bash(install), check], {
      "c.ts": 'export { p } from "p";\n',
      ".gitignore": "node_modules\n",
    });
    await user.run("-y");
    expect(user.results()[0]).toContain("Cannot find module 'p'");
    expect(user.results()[2]).toBe("No diagnostics in c.ts.");
  });

  test("type_inject_for_read adds the signatures of the types on the page that is viewed", async () => {
    const steps = [
      call("lsp_restart", {}),
      call("view", { file_path: "b.ts" }),
      call("view", { file_path: "b.ts", offset: 2, limit: 1 }),
    ];
    using user = project(steps, {}, "[options.pruning]\ntype_inject_for_read = true\n");
    await user.run("-y");
    expect(user.results()[1]).toEndWith("Types used above:\na.ts:1: export interface Shape {\n  size: number;");
    expect(user.results()[2]).not.toContain("Types");
  });
});
