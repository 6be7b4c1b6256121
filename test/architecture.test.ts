import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

const source = join(import.meta.dir, "../src");

const LAYERS = [
  ["core"],
  ["config"],
  ["providers", "network", "shell", "workspace", "store", "policy"],
  ["analysis"],
  ["agent"],
  ["features", "frontends"],
  ["app.ts"],
  ["main.ts"],
];

/** What front ends share: how text is put on a terminal. */
const SHARED_BY_FRONT_ENDS = "frontends/terminal";

function partOf(file) {
  const [top, inner] = file.split("/");
  const rank = LAYERS.findIndex((layer) => layer.includes(top));
  return { rank, name: top === "features" || top === "frontends" ? `${top}/${inner}` : top };
}

const files = [...new Bun.Glob("**/*.ts").scanSync(source)].map((file) => ({
  file,
  text: readFileSync(join(source, file), "utf8"),
}));

test("imports point one way, and neither features nor front ends import each other", () => {
  const wrong = files.flatMap(({ file, text }) =>
    [...text.matchAll(/(?:from |import\()"(\.[^"]+\.ts)"/g)].flatMap(([, specifier]) => {
      const imported = relative(source, join(source, dirname(file), specifier));
      const [from, to] = [partOf(file), partOf(imported)];
      const isShared = to.name === SHARED_BY_FRONT_ENDS && from.name.startsWith("frontends/");
      const isFine = from.name === to.name || isShared || (to.rank >= 0 && to.rank < from.rank);
      return isFine ? [] : [`${file} -> ${imported}`];
    }),
  );
  expect(files.length).toBeGreaterThan(50);
  expect(wrong).toEqual([]);
});

test("core and policy do no I/O", () => {
  const pure = files.filter(({ file }) => /^(core|policy)\//.test(file));
  const impure = pure.filter(({ text }) =>
    /"node:(fs|child_process|net)|"bun:|Bun\.(file|spawn|write)|fetch\(/.test(text),
  );
  expect(pure.length).toBeGreaterThan(10);
  expect(impure.map(({ file }) => file)).toEqual([]);
});
