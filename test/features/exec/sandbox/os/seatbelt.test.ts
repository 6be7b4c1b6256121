import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createSeatbelt } from "../../../../../src/features/exec/sandbox/os/seatbelt.ts";

const layoutAt = (root) => ({
  zones: [
    { path: root, access: "write", isFolder: true },
    { path: `${root}/.env`, access: "none", isFolder: false },
    { path: `${root}/.git/config`, access: "read", isFolder: false },
  ],
  pinned: [`${root}/.git`],
  reserved: [`${root}/bmo.toml`],
});

/** The profile's rules, with each parameter's value in its place. */
function rulesOf(network) {
  const [, , profile, ...definitions] = createSeatbelt(network).wrap(layoutAt("/project"));
  const values = Object.fromEntries(definitions.map((each) => each.slice("-D".length).split("=")));
  return profile.replace(/\(param "(\w+)"\)/g, (_, name) => values[name]).split("\n");
}

test("the profile denies by default, and takes access away after the rule that gives it", () => {
  const rules = rulesOf(false);
  expect(rules.slice(0, 2)).toEqual(["(version 1)", "(deny default)"]);
  expect(rules.filter((rule) => rule.includes("/project"))).toEqual([
    "(allow file-read* file-read-data file-write* (subpath /project))",
    "(deny file-read-data file-write* (subpath /project/.env))",
    "(allow file-read* file-read-data (subpath /project/.git/config))",
    "(deny file-write* (subpath /project/.git/config))",
    "(deny file-write* (subpath /project/bmo.toml))",
    "(deny file-write-unlink (literal /project/.git))",
    "(deny file-write-unlink (literal /project))",
  ]);
});

test("the network is allowed only when asked for", () => {
  expect(rulesOf(false).join()).not.toContain("network");
  expect(rulesOf(true).join()).toContain("(allow network*");
});

test("no path changes the text of the profile", async () => {
  const profileAt = (root) => createSeatbelt(false).wrap(layoutAt(root))[2];
  const unchanged = (name) => profileAt(`/${name}`) === profileAt("/project");
  await fc.assert(fc.property(fc.string(), unchanged), { seed: 1 });
});
