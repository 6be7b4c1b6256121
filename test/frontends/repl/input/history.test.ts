import { expect, test } from "bun:test";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { History } from "../../../../src/frontends/repl/input/history.ts";
import { scratch } from "../../../support/scratch.ts";

test("sessions share one private file, without repeats", () => {
  const file = join(scratch(), "new/history");
  const [one, two] = [new History(file), new History(file)];
  one.add("a\nb");
  two.add("c");
  one.add("c");
  one.add(" ");
  expect(new History(file).entries()).toEqual(["a\nb", "c"]);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test("the file is read when first needed, and damage costs only the damaged lines", () => {
  const file = join(scratch(), "history");
  const history = new History(file);
  writeFileSync(file, '\ufeff"a"\r\nnonsense\n7\n"torn');
  history.add("b");
  expect(history.entries()).toEqual(["a", "b"]);
  expect(new History(file).entries()).toEqual(["a", "b"]);
});

test("it stays small and keeps the newest", () => {
  const folder = scratch();
  const history = new History(join(folder, "history"));
  for (let count = 0; count < 60; count++) history.add(`${count} ${"x".repeat(100_000)}`);
  const size = readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
  expect(size).toBeLessThan(2.5 * 1024 * 1024);
  expect(new History(join(folder, "history")).entries().slice(-10)).toEqual(history.entries().slice(-10));
});

test("a file that cannot be written leaves this session's history working", () => {
  const history = new History(join(scratch({ file: "" }), "file/history"));
  history.add("a");
  expect(history.entries()).toEqual(["a"]);
});
