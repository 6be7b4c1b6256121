import { expect, test } from "bun:test";
import { describeGrant, isCoveredBy, isGranted, toGrant } from "../../src/policy/grants.ts";
import { exec } from "./rules.ts";

test.each([
  ["npm test -- a", "run npm test …"],
  ["npm run build --watch", "run npm run build …"],
  ["git commit -m a", "run git commit …"],
  ["cargo build --release", "run cargo build …"],
  ["pytest -x tests", "run pytest …"],
  ["python3 -m pytest -x", "run python3 -m pytest …"],
  ["npx tsc --noEmit", "run npx tsc …"],
  ["./gradlew test --info", "run ./gradlew test …"],
  ["rm -rf dist", "run rm -rf dist"],
  ["python3 tool.py a", "run python3 tool.py a"],
  ["sudo apt update", "run sudo apt update"],
  ["npx cowsay hi", "run npx cowsay hi"],
  ["npm exec a", "run npm exec a"],
  ["uv run a", "run uv run a"],
  ["git push origin", "run git push origin"],
  ["git -c a=b commit", "run git -c a=b commit"],
  ["docker run a", "run docker run a"],
  ["gh api repos", "run gh api repos"],
  ["make", "run make"],
  ["python3 -", undefined],
  ["sudo bash", undefined],
])("after approving %j, the rule to remember is %j", (text, expected) => {
  const grant = toGrant(exec(text));
  expect(grant && describeGrant(grant, "/")).toBe(expected);
  if (grant) expect(isGranted(exec(text), grant)).toBe(true);
});

test("a command with unknown words is remembered only by a prefix", () => {
  expect(toGrant(exec("rm", { rest: "later" }))).toBeUndefined();
  expect(toGrant(exec("npm test", { rest: "later" }))).toMatchObject({ exact: false });
});

test("a grant does not reach the same command with other variables", () => {
  const altered = exec("npm test", { altered: ["PATH=bin"] });
  expect(isGranted(altered, toGrant(exec("npm test")))).toBe(false);
  expect(isGranted(altered, toGrant(altered))).toBe(true);
});

test("an approval covers what was shown, and no more", () => {
  const listing = { kind: "read", path: "/a", namesOnly: true };
  expect(isCoveredBy(exec("rm a b"), exec("rm", { rest: "later" }))).toBe(true);
  expect(isCoveredBy(exec("make", { altered: ["PATH=a"] }), exec("make", { altered: ["PATH"] }))).toBe(true);
  expect(isCoveredBy(listing, { kind: "read", path: "/a" })).toBe(true);
  expect(isCoveredBy(exec("rm a b"), exec("rm a"))).toBe(false);
  expect(isCoveredBy(exec("make", { altered: ["LD_PRELOAD=a"] }), exec("make"))).toBe(false);
  expect(isCoveredBy(exec("make"), exec("$X", { argv: [], rest: "unseen" }))).toBe(false);
  expect(isCoveredBy({ kind: "read", path: "/a" }, listing)).toBe(false);
});
