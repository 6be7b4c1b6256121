// Tells which values of the environment and the config are secrets.
import type { Secret } from "../core/mask.ts";
import type { Environment } from "./dirs.ts";
import type { ConfigSchema } from "./schema.ts";
import { flatten, type Table } from "./settings.ts";

const SECRET_NAME = /(token|secret|key|password|passwd|authorization|cookie|(^|[_-])(auth|pass|pat|sig))$/i;
const PUBLIC_NAME = /(id|sha|commit)$/i;
/** This matches a long run of letters and digits together, as no word or version has. */
const RANDOM_RUN = /(?=[a-z]{0,64}\d)(?=\d{0,64}[a-z])[a-z\d]{20}/i;

const SURE_NAME =
  /(passw(or)?d|passphrase|secret|token|credentials?|(api|access|private|secret|master|license)[_-]?key(_base)?|[_.-](pwd|pat|auth)|(^|[_.-]|require)(pass|pw))\d?$/i;
/** Most things that are called a key are none, such as a cache's. */
const PLAIN_KEY = /(cache|sort|partition|public|pub|primary|foreign|routing|object|project|gpg)[_.-]?key$/i;
const WORDS = /^[a-z]+([-_./][a-z]+|[-_.]?\d{1,3}\b)*$/;
const HARMLESS_VALUE = /^(true|false|yes|no|on|off|none|null|\d{1,5}|)$/i;
const FILE_PATH = /^(~|\.{0,2}|[a-z]:)([\\/][\w.@ -]+)+$/i;

/** Says whether a variable or a setting holds a secret, going by its name. */
export function isSecretVariable(name: string, value: string): boolean {
  if (HARMLESS_VALUE.test(value.trim()) || (FILE_PATH.test(value) && !/[A-Z].*\d|\d.*[A-Z]/.test(value.slice(-20))))
    return false;
  return SURE_NAME.test(name) || (/[_.-]key$/i.test(name) && !PLAIN_KEY.test(name) && !WORDS.test(value));
}

/** Says whether a value is plainly no word or name. */
export function isDistinctive(value: string): boolean {
  return (
    value.length >= 8 &&
    !WORDS.test(value) &&
    (/\d/.test(value)
      ? /[a-z]/i.test(value)
      : /([a-z][A-Z]+){2}|([A-Z]{2}.*[a-z]|[a-z].*[A-Z]{2})/.test(value) && value.length >= 20)
  );
}

/** A password may hold an unescaped slash, but then it is no port. Go's drivers write `user:password@tcp(host)`. */
const PASSWORD_IN_URL =
  /:\/\/[^\s/:@"']{0,100}:([^\s/"']{1,200}|(?!\d+\/)[^\s"'@]{1,200})@[\w[]|\w:([^\s/"':]{1,200})@(?:tcp|unix)\(/g;

export function findUrlPasswords(text: string): string[] {
  if (!text.includes("://") && !/@(tcp|unix)\(/.test(text)) return [];
  return Array.from(text.matchAll(PASSWORD_IN_URL), ([, inUrl, inGo]) => inUrl ?? inGo ?? "");
}

/** Finds what is secret of a variable's value: all of it, or the password of a URL or a connection string. */
export function findSecretParts(name: string, value: string): string[] {
  if (isSecretVariable(name, value)) return [value];
  const inSettings = Array.from(
    value.matchAll(/(?:^|[;&? ])(?:password|pwd)=([^;& ]+)/gi),
    ([, password = ""]) => password,
  );
  return [...findUrlPasswords(value), ...inSettings];
}

/** Finds the values to mask: the secrets of the environment, and the providers' keys. */
export function findEnvSecrets(env: Environment, providerKeys: string[]): Secret[] {
  const named = Object.entries(env).flatMap(([name, value = ""]) => {
    const parts = providerKeys.includes(value.trim()) ? [value] : findSecretParts(name, value);
    return [...parts, ...parts.map(unescapeUrl)].map((part) => ({ name, value: part }));
  });
  return [...named, ...providerKeys.map((value) => ({ name: "api_key", value }))];
}

/** Says whether the key is one of a `headers` or `env` table, where people put credentials. */
export function isInValueTable(path: string[]): boolean {
  // The second key is a name of the user's choice, as in `mcp.env.command`.
  return path.slice(2, -1).some((key) => key === "headers" || key === "env");
}

/**
 * Finds the values to mask in a config: what looks like a secret in its URLs, headers, variables and servers'
 * arguments.
 */
export function findConfigSecrets(config: Table, schema: ConfigSchema): Secret[] {
  return flatten(config, "").flatMap(({ path, value }) => {
    const texts = [value].flat().filter((each) => typeof each === "string");
    const bare = secretsAt(path, texts, schema).map((text) => text.replace(/^(bearer|basic|token) +/i, ""));
    return [...bare, ...texts.flatMap(secretsInUrl)].map((each) => ({ name: path.at(-1) ?? "", value: each }));
  });
}

function secretsAt(path: string[], texts: string[], schema: ConfigSchema): string[] {
  if (schema.has(path, "secret")) return texts;
  if (schema.has(path, "arguments")) return texts.flatMap((word, index) => secretInArgument(word, texts[index - 1]));
  // Some services put the key in the path.
  if (schema.has(path, "keyInPath")) return texts.flatMap(splitUrlPath).filter((step) => RANDOM_RUN.test(step));
  return isInValueTable(path) ? texts.filter((text) => looksSecret(path.at(-1) ?? "", text)) : [];
}

function splitUrlPath(url: string): string[] {
  return URL.parse(url)?.pathname.split("/") ?? [];
}

function looksSecret(name: string, value: string): boolean {
  return SECRET_NAME.test(name) || (RANDOM_RUN.test(value) && !value.includes("/") && !PUBLIC_NAME.test(name));
}

/**
 * Finds the secret in `--token X`, `--token=X`, `API_KEY=X` or `Authorization: X`. The path of a key's file is no
 * secret.
 */
function secretInArgument(word: string, before: string = ""): string[] {
  const [, name = "", value = ""] = /^([\w-]+)[=:]\s*(.+)$/.exec(word) ?? [];
  const isFlagged = before.startsWith("-") && SECRET_NAME.test(before) && !word.startsWith("-");
  const found = isFlagged ? [word] : SECRET_NAME.test(name) ? [value] : [];
  return found.filter((each) => !/^[./~]/.test(each));
}

function secretsInUrl(text: string): string[] {
  const url = text.includes("://") ? URL.parse(text.replace(/^--[\w-]+=/, "")) : null;
  if (!url) return [];
  const inQuery = [...url.searchParams].filter(([name, value]) => looksSecret(name, value)).map(([, value]) => value);
  const password = url.password || url.username;
  return [password, unescapeUrl(password), ...inQuery, ...inQuery.map(encodeURIComponent)];
}

/** Undoes percent-encoding, and leaves a stray `%` as it is. */
export function unescapeUrl(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
}

/** There is no terminal, so nothing may page, open an editor or ask for a password. */
const UNATTENDED = { TERM: "dumb", PAGER: "cat", GIT_PAGER: "cat", GIT_EDITOR: "true", GIT_TERMINAL_PROMPT: "0" };

/**
 * Gives bmo's own environment without the providers' keys and the server's token, except those that the user passes on.
 */
export function buildCommandEnv(env: Environment, keyVariables: string[], passed: string[]): Record<string, string> {
  const withheld = [...keyVariables, "BMO_AUTH_TOKEN"];
  const kept = Object.entries(env).flatMap(([name, value]) =>
    value === undefined || (withheld.includes(name) && !passed.includes(name)) ? [] : [[name, value]],
  );
  return { ...Object.fromEntries(kept), ...UNATTENDED };
}
