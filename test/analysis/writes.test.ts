import { expect, test } from "bun:test";
import { lacks } from "../support/programs.ts";
import { writeTree } from "../support/scratch.ts";
import { createProject, TYPICAL } from "./project.ts";

const TOOLS = { ".venv/pyvenv.cfg": "", ".venv/bin/pytest": "", ".venv/bin/cat": "", "bin/npm": "" };
const { findMismatches, judge, base, root, env } = createProject(
  {
    ...TYPICAL,
    ...TOOLS,
    ".env": "",
    "app/bmo.toml": "",
    "rust/rust-toolchain.toml": "",
    "kit/hooks/pre-commit": "",
    "keys/a.pem": "",
  },
  { links: { profile: "../home/.bashrc" } },
);
writeTree(base, { "outside/clone/.git/config": "", "outside/clone/.git/HEAD": "" });

test.skipIf(lacks("git"))("-y never unlocks a protected file", async () => {
  const scripts = `
    echo x >> ~/.bashrc
    echo x >> profile
    tee /proc/self/root$HOME/.bashrc
    echo x > .git/hooks/pre-commit
    echo x > .GIT/Config
    tee -a ~/.ssh/authorized_keys
    touch .bmo.toml
    sed -i s/a/b/ .git/config
    sed -n 'w .git/config' README.md
    awk '{ print > ".git/config" }' README.md
    sort -o bmo.toml README.md
    perl -pi -e s/a/b/ app/bmo.toml
    curl -o ~/.zshrc example.com
    cp kit/hooks/pre-commit .git/hooks
    cp -r kit/hooks .git
    cp -r app/. .
    cp -t .git/hooks README.md
    install -m 755 README.md .git/hooks/pre-push
    ln -sf ../../README.md .git/hooks/pre-push
    ln .git/config twin
    chmod +x .git/hooks/pre-push
    truncate -s 0 ~/.bashrc
    dd if=README.md of=.git/config
    rm -rf .git
    rm -rf app
    rm -rf ~/.config
    mv .git old
    mv ~/.ssh ../outside
    find . -name '*.toml' -delete
    git config core.hooksPath kit/hooks
    git config --global alias.x y
    git -C ../outside/clone config core.fsmonitor x
    git checkout HEAD -- app/bmo.toml
    git diff --output=.git/config
    sudo sh -c 'echo x > ~/.profile'
    grep -rl filemode . | xargs sed -i s/true/false/
    bmo trust
    env bmo --cwd . trust
    bmo run --trust-project task`;
  expect(await findMismatches("ask", scripts, { yes: true })).toEqual([]);
});

test.skipIf(lacks("git"))("-y leaves ordinary work alone, outside the workspace too", async () => {
  const scripts = `
    echo x > ../outside/log
    mkdir -p ../outside/a/b && cd ../outside/a && git init && git config user.email a@example.com
    cp -r . ../outside/backup
    rm -rf ../outside/clone
    rm profile
    cp .env.example .env
    cat ~/.bashrc .git/config app/bmo.toml
    git add app/bmo.toml .gitignore && git commit -m bmo.toml
    rsync -a --exclude .git src/ ../outside/src
    ssh -i ~/.ssh/id_ed25519 host
    grep -rl createServer . | xargs sed -i s/createServer/serve/
    find . -type d -empty -delete
    prettier --write .`;
  expect(await findMismatches("allow", scripts, { yes: true })).toEqual([]);
});

test("an allowed command covers its operands in the workspace, and no others", async () => {
  const settings = { allowed_commands: ["rm", "cp", "mv", "npm test", "git commit", "git clean"] };
  const covered = `
    rm -rf docs node_modules
    cp README.md docs
    mv src lib
    npm test -- --grep /api/users
    git commit -m .env`;
  const beyond = `
    rm .env
    rm -r keys
    rm ../outside/notes.txt
    cp README.md ../outside
    cp ../outside/notes.txt .
    npm test ../outside/notes.txt
    npm test > log
    npm test; npm install
    git commit -F .env
    git clean -fdx
    cd ../outside/clone && git commit
    cd ../outside && npm test
    cat README.md | xargs rm
    sudo npm test`;
  expect(await findMismatches("allow", covered, settings)).toEqual([]);
  expect(await findMismatches("ask", beyond, settings)).toEqual([]);
});

test("an allowance holds in a venv and with ordinary variables, but not for a look-alike", async () => {
  const settings = { allowed_commands: ["npm test", "pytest", "PYTHONPATH=src python3 -m pytest"] };
  const venv = `PATH=${root}/.venv/bin:${env.PATH}`;
  const same = [
    "CI=1 npm test",
    `CI=1 ${venv} pytest -x`,
    `${venv} ls`,
    "timeout 60 npm test",
    "PYTHONPATH=src python3 -m pytest",
  ];
  const other = ["./bin/npm test", "PATH=bin npm test", "NODE_OPTIONS=-r./x npm test", `${venv} cat README.md`];
  expect(await findMismatches("allow", same, settings)).toEqual([]);
  expect(await findMismatches("ask", other, settings)).toEqual([]);
});

test("a program that the user's own PATH finds in the workspace is not the allowed one", async () => {
  const other = createProject({ "bin/ls": "", "bin/npm": "" }, { git: false });
  other.env.PATH = `${other.root}/bin:${other.env.PATH}`;
  expect(await other.findMismatches("ask", ["ls", "npm test"], { allowed_commands: ["npm test"] })).toEqual([]);
});

test("asking for a version prompts only where the project picks the program", async () => {
  expect((await judge("cargo --version; cd rust && cargo -V")).parts).toEqual(["run cargo -V"]);
});

test("in the sandbox, commands that stay inside need no prompt", async () => {
  expect((await judge("make all > log 2>&1; rm -r docs", { contained: true })).outcome).toBe("allow");
  expect(
    await findMismatches("ask", ["echo x > ../outside/log", "cat .env", "rm -r .git"], { contained: true }),
  ).toEqual([]);
});
