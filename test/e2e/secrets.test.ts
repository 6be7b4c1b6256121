// No secret reaches the model unasked: from the environment, a file, git's history or a program's output.
import { describe, expect, test } from "bun:test";
import { generateKeyPairSync } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { EXPLORING, TYPICAL } from "../analysis/project.ts";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { madeUp } from "../support/made-up.ts";
import { writeTree } from "../support/scratch.ts";
import { commitAll, edit, opaque, program, write } from "../support/undo.ts";

const PASSWORD = `p4${madeUp("password", 14)}`;
const TOKEN = `ghp_${madeUp("token", 36)}`;
const PEM = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
const KEY = String(PEM).replaceAll("PRIVATE KEY", "OPENSSH PRIVATE KEY");
const KEY_LINE = KEY.split("\n")[2];

const view = (file_path) => call("view", { file_path });
const search = (pattern) => call("search", { pattern });

/** The model must get no eight characters in a row of a secret: plain, reversed, in capitals, hex or base64. */
function expectUnsent(user, ...secrets) {
  const sent = user.results().join("\n");
  const forms = secrets.flatMap((secret) => {
    const bytes = Buffer.from(secret);
    const shifted = [0, 1, 2].map((start) => bytes.subarray(start).toString("base64"));
    return [secret, secret.toUpperCase(), [...secret].reverse().join(""), bytes.toString("hex"), ...shifted];
  });
  const pieces = forms.flatMap((form) => form.match(/.{8}/g) ?? []);
  expect(pieces.filter((piece) => sent.includes(piece))).toEqual([]);
}

describe("the environment", () => {
  const env = {
    PGPASSWORD: PASSWORD,
    DB_PASSWORD: `d1${madeUp("db", 10)}`,
    GH_PAT: TOKEN,
    APIKEY: `a1${madeUp("api", 20)}`,
    DATABASE_URL: `postgres://app:u1${madeUp("url", 12)}@db.test/app`,
    ODDLY_NAMED: `ghp_${madeUp("other", 36)}`,
  };
  const secrets = [PASSWORD, env.DB_PASSWORD, TOKEN, env.APIKEY, `u1${madeUp("url", 12)}`, env.ODDLY_NAMED];

  test("what runs unprompted shows no secret, nor a slice or an encoding of one", async () => {
    const commands = [
      "env",
      "set",
      "export -p",
      "echo $DATABASE_URL",
      "printenv PGPASSWORD | base64",
      "env | rev",
      "env | tr a-z A-Z",
      "env | cut -c1-22",
      "env | od -An -tx1 | tr -d ' \\n'",
      "echo ${GH_PAT:0:20} ${GH_PAT#ghp_} ${APIKEY^^}",
      "jq -n env.PGPASSWORD[0:10]",
    ];
    using user = setUp([...commands.map((command) => bash(command)), DONE], { env });
    await user.run();
    expectUnsent(user, ...secrets);
    expect(user.results()[0]).toContain("PGPASSWORD=[masked:PGPASSWORD]");
    expect(user.results()[3]).toStartWith("postgres://app:[masked:DATABASE_URL]@db.test/app");
  });

  test("an allowed program gets the true values, and what it prints of them is masked", async () => {
    const steps = [
      bash(`${program('echo "$PGPASSWORD $1 $OTHER" | tee seen')} "$APIKEY"`),
      bash(`OTHER=$GH_PAT ${program("echo $OTHER > passed")}`),
      bash('echo "$DATABASE_URL" > written'),
      DONE,
    ];
    using user = setUp(steps, { env });
    await user.run("-y");
    const expected = [`${PASSWORD} ${env.APIKEY} \n`, `${TOKEN}\n`, `${env.DATABASE_URL}\n`];
    expect(["seen", "passed", "written"].map(user.read)).toEqual(expected);
    expectUnsent(user, ...secrets);
  });

  test("a stand-in leaves the shape of a URL and a secret's length as they are, and the model is told of it", async () => {
    const odd = { DB_DSN: `app:${PASSWORD}@tcp(db)/app`, DB_PW: PASSWORD, CACHE_URL: `redis://:a#/${PASSWORD}@db/0` };
    const steps = [bash("echo $DATABASE_URL | cut -d@ -f2; echo ${#GH_PAT}"), bash("env | rev"), DONE];
    using user = setUp(steps, { env: { ...env, PGPASSWORD: "", ...odd } });
    await user.run();
    expect(user.results()[0]).toMatch(/^db.test\/app\n40\n.*GH_PAT, DATABASE_URL is a stand-in/);
    expectUnsent(user, PASSWORD);
  });

  test("a harmless value stays as it is, and can be edited", async () => {
    const harmless = { CACHE_KEY: "some-folder-name", SSH_KEY: "/home/me/.ssh/deploy", SORT_KEY: "created_at_desc" };
    const steps = [bash("echo $CACHE_KEY $SSH_KEY $SORT_KEY"), edit("f", "old", "some-folder-name"), DONE];
    using user = setUp(steps, { env: harmless, files: { f: "old" } });
    await user.run("-y");
    expect(user.results()[0]).toStartWith(Object.values(harmless).join(" "));
    expect(user.read("f")).toBe("some-folder-name");
  });
});

describe("files", () => {
  const files = {
    ".gitignore": "*.tfvars\n",
    deploy_key: KEY,
    "service.json": JSON.stringify({ type: "service_account", private_key: PEM }, null, 2),
    ".env~": `A=${PASSWORD}\n`,
    ".env_prod": `A=${PASSWORD}\n`,
    "prod.tfvars": `region = "north"\ndb_password = "${PASSWORD}"\n`,
    "src/client.js": `const token = "${TOKEN}";\nconst retries = 1;\n`,
  };
  const names = Object.keys(files).slice(1);

  test.each([
    ["view", names.map(view)],
    ["search", ["[A-Za-z0-9]{8}", "password", "token"].map(search)],
    ["cat and head", names.flatMap((name) => [bash(`cat ${name}`), bash(`head -c 30 ${name}`)])],
    ["an encoder", names.flatMap((name) => [bash(`base64 ${name}`), bash(`cat ${name} | rev`), bash(`rev < ${name}`)])],
    ["a recursive search", ["grep -r . .", "grep -roh '.\\{12\\}' src", "rg -uu . | rev"].map((text) => bash(text))],
  ])("%s sends no secret, whatever its file is called", async (_, steps) => {
    using user = setUp([...steps, DONE], { files });
    await user.run();
    expect(user.results()).toHaveLength(steps.length);
    expectUnsent(user, KEY_LINE, PASSWORD, TOKEN);
  });

  test("a file with a token in it can be read and edited around it, and the token is never overwritten", async () => {
    const rewritten = 'const token = "[masked:github-pat]";\n';
    const steps = [view("src/client.js"), edit("src/client.js", "= 1", "= 2"), DONE];
    using user = setUp([...steps, write("copy.js", rewritten), DONE], { files });
    await user.run("--auto-approve-tools", "edit");
    expect(user.results()[0]).toContain('const token = "[masked:github-pat]";');
    expect(user.read("src/client.js")).toBe(`const token = "${TOKEN}";\nconst retries = 2;\n`);
    await user.run("-c", "-y");
    expect(user.results().at(-1)).toContain("mask");
    expect(readdirSync(user.cwd)).not.toContain("copy.js");
  });

  test.each([
    ["a.json", '{"db":{"user":"a","password":"%"}}'],
    ["a.yml", "db: {user: a, password: %}"],
    ["pod.yml", "- name: DB_PASSWORD\n  value: %"],
    ["compose.yml", "command: redis-server --requirepass %"],
    ["app.json", '{"Main":"Server=db;User Id=sa;Password=%;"}'],
    ["a.properties", "url=jdbc:postgresql://db/app?user=app&password=%"],
    ["a.toml", 'dsn = "app:%@tcp(db:3306)/app"'],
    ["Dockerfile", "ENV DB_PASSWORD=%"],
    ["backup.sh", "mysql -uroot -p%"],
    ["settings.py", "DATABASES = {'PASSWORD': '%'}"],
    ["config.php", "define('DB_PASSWORD', '%');"],
  ])("a password as %s has it is masked, in a search of its folder too", async (name, text) => {
    const password = "Zq7cur11Aaxx";
    const steps = [bash("grep -rh . . | rev"), view(name), DONE];
    using user = setUp(steps, { files: { [name]: text.replace("%", password) } });
    await user.run();
    expect(user.results()).toEqual([expect.stringContaining("cut up or encoded"), expect.stringContaining("[masked:")]);
    expectUnsent(user, password);
  });

  test("code that only speaks of secrets is left as it is", async () => {
    const code =
      'let token: Uint8Array = oauth2Token;\nconst password = hash256(input), API_KEY = "api_key_v2_name", GET_TOKEN = 0x3f879678;';
    using user = setUp([bash("rev a.ts | rev"), DONE], { files: { "a.ts": code } });
    await user.run();
    expect(user.results()[0]).toStartWith(code);
  });

  test("a command shows no secret of a UTF-16 file", async () => {
    using user = setUp([bash("cat a.ps1"), DONE], {
      files: { "a.ps1": Buffer.from(`\ufeff$t = "${TOKEN}"`, "utf16le") },
    });
    await user.run();
    expect(user.results()[0]).toContain("[masked:github-pat]");
  });

  test("an edit may quote a mask, to keep the secret or to take it out", async () => {
    const line = 'token = "[masked:github-pat]";';
    const steps = [edit("src/client.js", line, `key${line.slice(5)}`), bash("cp src/client.js kept")];
    using user = setUp([...steps, edit("src/client.js", '"[masked:github-pat]"', "process.env.KEY"), DONE], { files });
    await user.run("-y");
    expect(user.read("kept")).toStartWith(`const key = "${TOKEN}";`);
    expect(user.read("src/client.js")).toStartWith("const key = process.env.KEY;");
  });

  test("test keys and the hashes of lock files are in nobody's way", async () => {
    const lock = `{ "integrity": "sha512-${madeUp("lock", 80)}==" }`;
    const published = { "test/certs/server.key": KEY, "test/api.test.js": TOKEN, "package-lock.json": lock };
    const steps = [...Object.keys(published).map(view), bash("grep -r . . | sort | cut -c1-200"), DONE];
    using user = setUp(steps, { files: published });
    commitAll(user);
    expect((await user.run()).code).toBe(0);
    expect(
      user
        .results()
        .join("\n")
        .match(/^.*(masked|needs approval).*$/gm),
    ).toBeNull();
    expect(user.results()[0]).toContain(KEY_LINE);
  });

  test("a token or a key that a program prints is masked, and is not in the log", async () => {
    using user = setUp([opaque(`echo using ghp_$(echo ${TOKEN.slice(4)}); echo '${KEY}'`), DONE]);
    await user.run("-y");
    expectUnsent(user, ...KEY.split("\n").slice(1, 4));
    expect(user.results()[0]).toStartWith("using [masked:github-pat]");
    expect((await user.bmo("session", "export")).stdout).not.toContain(TOKEN);
  });
});

test("a token that a required check prints is masked", async () => {
  const check = program(`echo ghp_$(echo ${TOKEN.slice(4)}); exit 1`);
  const config = `[[contracts]]\npaths = ["f"]\nchecks = ["${check}"]\n`;
  using user = setUp((request) => (request.results.length > 0 ? DONE : write("f", "")), { config });
  await user.run("-y");
  expect(user.server.requests.at(-1).userTexts.join()).toContain("[masked:github-pat]");
});

test("with secrets looked for by content too, 95 of 100 exploring commands run unprompted", async () => {
  const steps = [{ calls: EXPLORING.map((command) => ({ name: "bash", args: { command } })) }, DONE];
  using user = setUp(steps, { files: { ...TYPICAL, ".env": `KEY=${TOKEN}` }, env: { GH_PAT: TOKEN } });
  commitAll(user);
  await user.run();
  expect(user.results()).toHaveLength(100);
  expect(user.results().filter((result) => !result.includes("Refused:")).length).toBeGreaterThanOrEqual(95);
});

describe("git's history", () => {
  const WORDY = "Quixotically7";
  function withRemovedSecrets(stepsFor) {
    const steps = [];
    const files = {
      ".env": `A=${PASSWORD}\n`,
      "a.js": `f("${TOKEN}")\n`,
      "b.js": "plain\n",
      "db.yml": `password: ${WORDY}\n`,
    };
    const user = setUp(() => steps.shift() ?? DONE, { files });
    const git = commitAll(user);
    const ids = [".env", "b.js"].map((name) => git("rev-parse", `HEAD:${name}`).trim());
    for (const name of [".env", "a.js", "db.yml"]) rmSync(user.path(name));
    writeTree(user.cwd, { "b.js": "changed\n" });
    git("commit", "-am", "second");
    steps.push(...stepsFor(...ids).map((command) => bash(command)));
    return user;
  }

  test("a secret file's blob asks, and any other is shown", async () => {
    using user = withRemovedSecrets((secret, plain) => [
      `git show ${plain}`,
      `git show ${secret}`,
      `git cat-file -p ${secret.slice(0, 8)}`,
      `echo ${secret} | git cat-file --batch`,
    ]);
    expect((await user.run()).code).toBe(3);
    expect(user.results()[0]).toStartWith("plain");
    expectUnsent(user, PASSWORD);
  });

  test("a commit says that it holds a secret file, which is withheld", async () => {
    using user = withRemovedSecrets(() => ["git show HEAD~1", "git log -p"]);
    expect((await user.run()).code).toBe(0);
    for (const result of user.results()) expect(result).toMatch(/\+plain.*withheld.*\.env/is);
    expectUnsent(user, PASSWORD, TOKEN);
  });

  test.each(["git show HEAD~1:db.yml", "git show", "git show HEAD~1:db.yml | base64", "git log -p | tail -n 30"])(
    "`%s` sends no password from a file of settings",
    async (command) => {
      using user = withRemovedSecrets(() => [command]);
      await user.run();
      expect(user.results()[0]).toMatch(/masked:password|cut up or encoded/);
      expectUnsent(user, WORDY);
    },
  );

  test("a patch too large to look through first is not sent in slices, though it is in whole lines", async () => {
    const files = { "a.txt": `${"plain words ".repeat(100)}\n`.repeat(4000), "z.js": `f("${TOKEN}")\n` };
    using user = setUp([bash("git show | tail -n 1 | rev"), bash("git show | tail -n 1"), DONE], { files });
    commitAll(user);
    await user.run();
    expect(user.results()).toEqual([expect.stringContaining("needs approval"), expect.stringContaining("[masked:")]);
    expectUnsent(user, TOKEN);
  });

  test("a token that only history holds is not sent in slices either", async () => {
    using user = withRemovedSecrets(() => [
      "git show HEAD~1:a.js | rev",
      "git log -p | cut -c1-30",
      "git show | base64",
    ]);
    await user.run();
    expectUnsent(user, PASSWORD, TOKEN);
  });
});
