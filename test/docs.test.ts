import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { repository } from "../scripts/binary.ts";
import { referencePage } from "../scripts/reference-page.ts";
import { openProject } from "../src/app.ts";
import { scratch } from "./support/scratch.ts";

const read = (name) => readFileSync(join(repository, name), "utf8");
const pages = ["README.md", ...new Bun.Glob("docs/*.md").scanSync(repository)].sort();
const withoutCode = (name) => read(name).replace(/^```.*?^```/gms, "");

test("the reference page is up to date: `npm run reference` writes it", async () => {
  const unpadded = (text) => text.replace(/ +/g, " ").replace(/-{3,}/g, "---");
  expect(unpadded(read("docs/reference.md"))).toBe(unpadded(await referencePage()));
});

const examples = pages.flatMap((name) =>
  Array.from(read(name).matchAll(/^```toml\n(.*?)^```/gms), ([, toml], index) => [`${name} ${index + 1}`, toml]),
);

test.each(examples)("the config example in %s loads, with no warning", async (_, toml) => {
  const variables = Array.from(toml.matchAll(/\$\{(\w+)\}/g), ([, name]) => [name, "https://example.invalid"]);
  const env = { HOME: scratch({ ".config/bmo/bmo.toml": toml }), ...Object.fromEntries(variables) };
  const project = openProject({ folder: scratch(), env });
  await project.close();
  expect(project.warnings).toEqual([]);
});

test("every link leads to a page and a heading, and the README lists every page", () => {
  const anchorsOf = (name) =>
    Array.from(withoutCode(name).matchAll(/^#+ (.*)/gm), ([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((name) =>
    [...withoutCode(name).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(name), path) : name;
      const isThere = existsSync(join(repository, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return isThere ? [] : [`${name}: ${link}`];
    }),
  );
  expect(examples.length).toBeGreaterThan(10);
  expect(broken).toEqual([]);
  expect(pages.slice(1).filter((name) => !read("README.md").includes(`(${name})`))).toEqual([]);
});

test("every source file that a page names exists", () => {
  const tops = readdirSync(join(repository, "src")).join("|");
  const named = pages.flatMap((page) =>
    Array.from(
      withoutCode(page).matchAll(new RegExp(`\`((?:src/)?(?:${tops})/[\\w/.-]+|(?:scripts|test)/[\\w/.-]+)\``, "g")),
      ([, path]) => ({ page, path }),
    ),
  );
  const exists = (path) => [path, join("src", path)].some((each) => existsSync(join(repository, each)));
  expect(named.length).toBeGreaterThan(50);
  const isExample = (path) => /bookmarks|NAME/.test(path);
  expect(named.filter(({ path }) => !exists(path) && !isExample(path))).toEqual([]);
});
