import { expect, test } from "bun:test";
import { posix } from "node:path";
import { findDenial, isProtected, isSecret } from "../../src/policy/paths.ts";
import { rulesFor } from "./rules.ts";

const rules = rulesFor();
const at = (name, root = rules.root) => ({ path: posix.resolve(root, name.replace(/^~/, "/home/me")) });
const those = (names, test) => names.trim().split(/\s+/).filter(test);

test("credentials are secret, in any letter case", () => {
  const names = `.env .ENV app/.env.production prod.env .envrc tls/server.key id_rsa id_ed25519_work terraform.tfstate
    .npmrc credentials.json service-account.json config/secrets.yml ~/.ssh/config ~/.aws/sso/cache/a.json
    ~/.config/gcloud/x.db ~/.kube/config ~/.docker/config.json ~/.config/gh/hosts.yml ~/.config/bmo/bmo.toml
    ~/.local/share/bmo/bmo.db /proc/1/environ /proc/1/task/1/environ /etc/shadow /run/secrets/db`;
  expect(those(names, (name) => !isSecret(at(name), rules))).toEqual([]);
  expect(isSecret({ path: "/home/me/project/plain", alias: "/home/me/project/.env" }, rules)).toBe(true);
});

test("source files and templates that are named like secrets are not", () => {
  const names = `.env.example .env.local.sample example.env src/env.ts .env.d.ts src/key.ts src/secrets.py id_rsa.pub
    src/credentials.rs docs/keys.md .env/bin/python chart/templates/secrets.yaml node_modules/a/test/key.pem
    .venv/lib/site-packages/certifi/cacert.pem src/environ bmo.toml`;
  expect(those(names, (name) => isSecret(at(name), rules))).toEqual([]);
});

test("a workspace that lies in node_modules still has its secrets", () => {
  const root = "/home/me/node_modules/tool";
  expect(isSecret(at(".env", root), rulesFor({ root }))).toBe(true);
});

test("what decides what runs later, or what bmo permits, is protected", () => {
  const names = `bmo.toml app/.bmo.json BMO.toml .git .git/config .Git/Hooks/pre-commit .git/config.worktree
    .git/modules/lib/a/config .git/modules/a/hooks/x .git/worktrees/w/config.worktree .git/worktrees/w/commondir
    vendor/a/.git ../main/.git/config ../main.git/hooks/x ~/.ssh/authorized_keys ~/.zshrc ~/.config/fish/config.fish
    ~/.gitconfig ~/.config/bmo/AGENTS.md ~/.local/share/bmo/trust ~/.cache/bmo/rg`;
  expect(those(names, (name) => !isProtected(at(name), rules))).toEqual([]);
  const ordinary =
    ".gitignore .github/config src/hooks/use.ts config .git/index dotfiles/.bashrc /tmp/x ~/.config/bmox";
  expect(those(ordinary, (name) => isProtected(at(name), rules))).toEqual([]);
});

test("a worktree in bmo's data folder is an ordinary workspace, and the rest of that folder is not", () => {
  const root = "/home/me/.local/share/bmo/worktrees/a";
  const child = rulesFor({ root });
  expect([isProtected(at("a.ts", root), child), isSecret(at("a.ts", root), child)]).toEqual([false, false]);
  expect([isProtected(at("../../bmo.db", root), child), isSecret(at("../b/x", root), child)]).toEqual([true, true]);
});

const PATTERNS = [
  ["secrets", "secrets secrets/a a/secrets/b/c SECRETS/a /tmp/secrets/a", "secrets.ts mysecrets/a"],
  ["secrets/", "secrets/a a/secrets/.b", "a/secrets secrets.ts"],
  ["secrets/**", "secrets/a secrets/a/.b", "a/secrets/b secrets2/a"],
  ["secrets/*", "secrets/a secrets/a/b", "a/secrets/b"],
  [" ./secrets ", "secrets secrets/a", "a/secrets"],
  ["/secrets", "secrets/a /secrets/a", "a/secrets"],
  ["*.pem", "a.pem .a.pem a/b/c.PEM /tmp/a.pem", "a.pem.ts"],
  ["*.{db,sqlite}", "a.db b/a.sqlite", "a.sql"],
  ["**/private/*.md", "private/a.md a/private/b.md", "private/a.ts"],
  ["a/**/b", "a/b a/x/y/b/c", "x/a/b"],
  ["~/notes", "~/notes ~/notes/a", "notes"],
  ["/var/data/**", "/var/data/a", "/var/database"],
  ["../other", "../other/a", "other"],
  ["me", "me/a", "a ../notes"],
  ["!a", "!a", "a b"],
];

test.each(PATTERNS)("denied_paths %j covers what gitignore would", (pattern, covered, free) => {
  for (const root of ["/home/me/project", "/home/me/[id] {a,b}*"]) {
    const own = rulesFor({ root, denied_paths: [pattern] });
    expect(those(covered, (name) => findDenial(at(name, root), own) !== pattern)).toEqual([]);
    expect(those(free, (name) => findDenial(at(name, root), own))).toEqual([]);
  }
});

test("an absolute pattern may spell out a root that has wildcards in its name", () => {
  const root = "/srv/[id]";
  expect(findDenial(at("x/a", root), rulesFor({ root, denied_paths: ["/srv/[id]/x"] }))).toBeDefined();
});
